"""What every rule needs: a job's settings, output directory names, shards and command-line options."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from phonolid_recipe.run import abort_run, get_run
from phonolid_recipe.schema import DEFAULT_SETTINGS, Settings, apply_defaults
from phonolid_recipe.variants import format_variant, split_variant


class Wildcards(Protocol):
    """Snakemake's wildcards of a job, or a dictionary of settings and wildcard values."""

    def items(self) -> Iterable[tuple[str, Any]]: ...


def make_wildcard_constraints() -> dict[str, str]:
    """Return the regular expression of every wildcard that several rules share."""
    run = get_run()
    simple_name = r"[^/+@.]+"
    return {
        "corpus": re.escape(run.corpus_name),
        "dataset": simple_name,
        "task": simple_name,
        "language": simple_name,
        "recogniser": r"[^/+@]+",
        "table": "|".join(map(re.escape, run.tables | run.pair_tables)),
        "variant": r"(\+[\w.]+=[\w.-]*)*",
        "shard": r"(@\d+of\d+)?",
        "pass_suffix": r"(@pass\d+)?",
    }


def resolve_settings(wildcards: Wildcards, **overrides: Any) -> Settings:
    """Return a job's settings by dotted key, together with its wildcard values.

    The labels in the `variant` wildcard give the settings that differ from the defaults. The result can be passed to
    any function that takes wildcards, so one function can ask another about a related job by changing a value.

    Args:
        wildcards: The job's wildcards, or an earlier result.
        overrides: Values to replace, such as `recogniser="en"`.
    """
    wildcard_values = dict(wildcards.items())
    variant_labels = get_run().variant_labels
    settings = dict(DEFAULT_SETTINGS)
    for label in split_variant(wildcard_values.pop("variant", "")):
        if label not in variant_labels:
            abort_run(f"No row of any study has the setting {label}. Also give that setting with --config.")
        key, value = variant_labels[label]
        settings[key] = value
    return settings | wildcard_values | overrides


def get_study_settings(study_name: str) -> Settings:
    """Return a study's top-level settings by dotted key."""
    return apply_defaults(get_run().studies[study_name])


def bind_setting(key: str) -> Callable[[Wildcards], Any]:
    """Make a params function that returns the job's value of the setting with a dotted key."""
    return lambda wildcards: resolve_settings(wildcards)[key]


def format_output_directory(pattern: str, wildcards: Wildcards, keys: Collection[str] = ()) -> str:
    """Return the output directory of a stage.

    Args:
        pattern: The path under the work directory, without the variant, such as "02_hmm/{recogniser}".
        wildcards: The values for `pattern`, and the settings.
        keys: The settings, or groups of settings, that the output depends on.
    """
    settings = resolve_settings(wildcards)
    return f"{get_run().work_directory}/{pattern.format_map(settings)}{format_variant(settings, keys)}"


def folder(
    pattern: str, keys: Collection[str] | Callable[[Settings], Collection[str]] = (), sharded: bool = False
) -> Callable[[Wildcards], str | list[str]]:
    """Make an input function that returns the output directory of a stage.

    Args:
        pattern: As for `format_output_directory`.
        keys: As for `format_output_directory`, or a function from a job's settings to those keys.
        sharded: Return the list of the directory's shards instead.
    """

    def get_output_directory(wildcards: Wildcards) -> str | list[str]:
        settings = resolve_settings(wildcards)
        directory = format_output_directory(pattern, settings, keys(settings) if callable(keys) else keys)
        return list_shards(directory) if sharded else directory

    return get_output_directory


def list_shards(directory: str) -> list[str]:
    """Return the directories of a sharded output. With one shard, that is `directory` itself."""
    shard_count = get_run().shard_count
    if shard_count == 1:
        return [directory]
    return [f"{directory}@{shard_number}of{shard_count}" for shard_number in range(1, shard_count + 1)]


def format_shard_option(wildcards: Wildcards) -> str:
    """Convert the `shard` wildcard, which counts from 1, to the `--shard` option, which counts from 0."""
    shard_number, shard_count = map(int, re.findall(r"\d+", resolve_settings(wildcards)["shard"]) or (1, 1))
    return f"--shard {shard_number - 1} {shard_count}" if shard_count > 1 else ""


def repeat_option(option: str, argument_groups: Iterable[Iterable[object]]) -> list[str]:
    """Return command-line words that give `option` once for each group of arguments."""
    return [str(word) for arguments in argument_groups for word in (option, *arguments)]


def require_file(setting_name: str, path: str) -> str:
    """Return the path of one of the user's files, or end the run if it does not exist.

    Rules take such a file as a param, with its digest. In an input, Snakemake would read braces as a wildcard.
    """
    if not Path(path).exists():
        abort_run(f'{setting_name} names "{path}", which does not exist. Correct the path.')
    return path


def require_choices(setting_name: str, values: Iterable[str], choices: Sequence[str]) -> None:
    """End the run if one of a setting's values is not among `choices`."""
    invalid_values = [value for value in values if value not in choices]
    if invalid_values:
        abort_run(f'{setting_name} has the invalid value "{invalid_values[0]}". Choose from: {", ".join(choices)}.')
