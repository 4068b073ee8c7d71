#!/usr/bin/env python3
"""Pool the trials of several pairs of languages into one Table 1, and run paired tests on the pooled utterances.

A cell that some pairs lack, such as one that needs text, is pooled over the pairs that have it.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from figures import plot_results
from layouts import Results, format_table1
from phonolid.common.tables import format_markdown_table, write_tsv
from phonolid.scoring.pooling import apply_holm_correction, format_pair_name, pool_pair_trials
from phonolid.scoring.trials import UTTERANCE_DURATION, Trials, read_trials, write_trials
from phonolid_recipe.stage import DIRECTORY_LIST, Stage, write_results_atomically

type Cell = tuple[str, str, str]  # The system, the condition and the duration.

SIGNIFICANCE_LEVEL = 0.05
TEST_NOTE = (
    "`change` is the error rate of the cell that is predicted to be better minus that of the other, on utterances, in "
    "percentage points. The permutation test swaps all trials of a speaker together, across pairs. `p_holm` is "
    "corrected for the number of tests. `pairs_for` and `pairs_against` count the pairs by the sign of their change."
)


def run_comparison(worse: Sequence[Trials], better: Sequence[Trials]) -> dict[str, float] | None:
    """Test two cells, given as the trials of each pair. Returns None if they have no pair in common."""
    worse_error_rates = {format_pair_name(trials): trials.error_mask.mean() for trials in worse}
    changes = [
        trials.error_mask.mean() - worse_error_rates[format_pair_name(trials)]
        for trials in better
        if format_pair_name(trials) in worse_error_rates
    ]
    comparison = pool_pair_trials(worse).compare_with(pool_pair_trials(better)) if changes else None
    if comparison is None:
        return None
    trial_count, change, p_value = comparison
    return {
        "trials": trial_count,
        "change": round(change.value, 1),
        "ci_low": round(change.low, 1),
        "ci_high": round(change.high, 1),
        "pairs_for": sum(pair_change < 0 for pair_change in changes),
        "pairs_against": sum(pair_change > 0 for pair_change in changes),
        "p": p_value,
    }


def run_comparisons(
    comparisons: Sequence[Sequence[str]], trials_by_cell: Mapping[Cell, Sequence[Trials]]
) -> list[dict[str, object]]:
    """Return a row with a verdict for each `--comparison` option whose two cells have trials."""
    results = {}
    for hypothesis, worse_system, worse_condition, better_system, better_condition in comparisons:
        worse = trials_by_cell.get((worse_system, worse_condition, UTTERANCE_DURATION), ())
        better = trials_by_cell.get((better_system, better_condition, UTTERANCE_DURATION), ())
        result = run_comparison(worse, better)
        if result is not None:
            results[hypothesis] = result
    adjusted_p_values = apply_holm_correction([result["p"] for result in results.values()])
    rows = []
    for (hypothesis, result), adjusted_p_value in zip(results.items(), adjusted_p_values, strict=True):
        verdict = "inconclusive"
        if adjusted_p_value < SIGNIFICANCE_LEVEL:
            verdict = "holds" if result["change"] < 0 else "fails"
        p_values = {"p": round(result["p"], 4), "p_holm": round(adjusted_p_value, 4)}
        rows.append({"hypothesis": hypothesis, **result, **p_values, "verdict": verdict})
    return rows


def main(args: Namespace, output_directory: Path) -> None:
    pair_trials = [trials for directory in args.trials for trials in read_trials(directory / "trials.tsv")]
    trials_by_cell = defaultdict(list)
    for trials in pair_trials:
        trials_by_cell[trials.system, trials.condition, trials.duration].append(trials)
    pooled_trials = [pool_pair_trials(cell_trials) for cell_trials in trials_by_cell.values()]

    def summarise_trials(trials: Trials) -> dict[str, object]:
        method = "published" if trials.system in args.published else "ours"
        return trials.compute_summary() | {"speech": args.speech, "method": method}

    write_trials(output_directory / "table.trials.tsv", pooled_trials)
    write_tsv(output_directory / "table.tsv", [summarise_trials(trials) for trials in pooled_trials])
    pair_rows = [{"pair": format_pair_name(trials), **summarise_trials(trials)} for trials in pair_trials]
    write_tsv(output_directory / "table.pairs.tsv", pair_rows)
    test_rows = run_comparisons(args.comparison or (), trials_by_cell)
    write_tsv(output_directory / "table.tests.tsv", test_rows)

    results = Results.read(output_directory / "table.tsv")
    title = f"Table 1, pooled over {len(args.trials)} pairs of languages"
    pair_names = ", ".join(dict.fromkeys(map(format_pair_name, pair_trials)))
    blocks = [f"## {title} ({args.speech})\n", f"The pairs are {pair_names}.\n", format_table1(results)]
    if test_rows:
        blocks += [f"{TEST_NOTE}\n", format_markdown_table(list(test_rows[0]), [[*row.values()] for row in test_rows])]
    (output_directory / "table.md").write_text("\n".join(blocks), encoding="utf-8")
    trials_path = output_directory / "table.trials.tsv"
    plot_results("table1", results, f"{title}\n{args.speech}", trials_path, output_directory / "table.png")


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech --published")
    stage.add_argument(
        "--trials", **DIRECTORY_LIST, required=True, help="Read each pair from its output directory of 05_calibrate.py."
    )
    stage.add_argument(
        "--comparison",
        nargs=5,
        action="append",
        metavar=("HYPOTHESIS", "WORSE_SYSTEM", "WORSE_CONDITION", "BETTER_SYSTEM", "BETTER_CONDITION"),
        help="Test the hypothesis that the second cell has a lower error rate than the first. Repeat the option for "
        "each hypothesis.",
    )
    stage.run(main, write_results_atomically)
