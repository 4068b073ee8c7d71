"""`phonolid compare`."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.tables import format_markdown_table
from phonolid.scoring.trials import Trials, read_trials

SIGNIFICANCE_LEVEL = 0.05
TABLE_HEADER = ["first", "second", "duration", "shared trials", "change in error, points", "p", "verdict"]


def run_command(args: Namespace) -> int:
    if len(args.results) > 2 or (len(args.results) == 1 and not (args.first and args.second)):
        raise InvalidArgumentError(
            f"compare needs two results files, or one with --first and --second, but got {len(args.results)}."
        )
    first_rows = _read_selected_rows(args.results[0], args.first)
    second_rows = _read_selected_rows(args.results[-1], args.second)
    pairs = [(first, second) for first, second in product(first_rows, second_rows) if first.duration == second.duration]
    if not (args.first or args.second):
        pairs = [(first, second) for first, second in pairs if _format_name(first) == _format_name(second)] or pairs
    table_rows = list(filter(None, (_compare_rows(first, second) for first, second in pairs)))
    if not table_rows:
        raise InvalidArgumentError(
            f"{args.results[0]} and {args.results[-1]} have no trial in common. Compare runs on the same task."
        )
    print(format_markdown_table(TABLE_HEADER, table_rows), end="")
    if set(first_rows[0].languages) != set(second_rows[0].languages):
        print("\nThe runs choose among different languages, which by itself changes the error.")
    return 0


def _compare_rows(first: Trials, second: Trials) -> list[object] | None:
    """Return the cells of TABLE_HEADER, or None if `first` and `second` share no trial."""
    comparison = first.compare_with(second)
    if not comparison:
        return None
    shared_trial_count, change, p_value = comparison
    if p_value >= SIGNIFICANCE_LEVEL:
        conclusion = "within the noise"
    else:
        conclusion = "second is better" if change.value < 0 else "second is worse"
    interval = f"{change.value:+.1f} ({change.low:+.1f} to {change.high:+.1f})"
    names = [_format_name(first), _format_name(second)]
    return [*names, first.duration, shared_trial_count, interval, f"{p_value:.3f}", conclusion]


def _format_name(trials: Trials) -> str:
    return f"{trials.system}, {trials.condition}"


def _read_selected_rows(path: Path, system_and_condition: Sequence[str] | None) -> list[Trials]:
    """Read the trials of a TARGET.tsv or TARGET.trials.tsv file, optionally of one system and condition only."""
    trials_path = path.parent / f"{path.stem}.trials.tsv"
    all_rows = read_trials(trials_path if trials_path.exists() else path)
    selected_rows = [
        row for row in all_rows if not system_and_condition or [row.system, row.condition] == list(system_and_condition)
    ]
    if not selected_rows:
        available_names = "; ".join(dict.fromkeys(map(_format_name, all_rows)))
        raise InvalidArgumentError(
            f"{path}: no row {' '.join(system_and_condition or ())}. Choose from: {available_names}."
        )
    return selected_rows
