"""From a table's rows to their scores, decisions and error rates: steps/05_calibrate.smk and steps/06_score.smk.

The job's table is the one in the `table` wildcard, or else the `export` section of the `study` wildcard.
"""

import re
from collections.abc import Iterable
from itertools import combinations

from phonolid_recipe.configuration import PUBLIC_SAMPLE_TASK
from phonolid_recipe.rows import Row, Table, expand_rows
from phonolid_recipe.rules import datasets, neural
from phonolid_recipe.rules.decoding import decoders
from phonolid_recipe.rules.hmm import get_ld_names
from phonolid_recipe.rules.jobs import Wildcards, repeat_option
from phonolid_recipe.rules.methods import list_subsystem_scores
from phonolid_recipe.run import abort_run, get_run
from phonolid_recipe.schema import Settings, apply_defaults

RESULT_SUFFIXES = (".tsv", ".md", ".png", ".trials.tsv")
SEED_PREFIX = "+seed="


def get_table(wildcards: Wildcards) -> Table:
    """Return the job's table. Ends the run if the run is restricted to another study."""
    run = get_run()
    wildcard_values = dict(wildcards.items())
    if "table" in wildcard_values:
        name = wildcard_values["table"]
        table = (run.tables | run.pair_tables)[name]
    else:
        name = f"the export of {wildcard_values['study']}"
        study = run.studies[wildcard_values["study"]]
        table = Table(study, study["export"])
    if run.selected_study not in (None, table.study["study"]):
        valid_names = ", ".join(key for key, other in run.tables.items() if other.study["study"] == run.selected_study)
        abort_run(f"{run.experiment_file or run.selected_study} does not define {name}. Choose from: {valid_names}.")
    return table


def get_table_settings(wildcards: Wildcards) -> Settings:
    """Return the settings that all rows of the job's table share, by dotted key."""
    return apply_defaults(*get_table(wildcards))


def resolve_ngram_source(settings: Settings) -> str | None:
    """Return the `source` setting with `best` resolved, or None if the corpus lacks the text or the style labels."""
    source = settings["source"]
    if source in ("specific", "best"):
        has_text = set(datasets.languages(settings)) <= datasets.get_files_by_language("text").keys()
        if source == "specific" and not has_text:
            return None
        source = "specific" if has_text else "generic"
    if settings["style"] != "all" and not get_run().corpus.get("styles"):
        return None
    return source


def list_rows(wildcards: Wildcards) -> list[Row]:
    """Return the rows of the job's table that the corpus has data for, under their final names."""
    seed_suffix = dict(wildcards.items()).get("seed_suffix")
    rows = []
    for system, condition, settings in _list_supported_rows(wildcards):
        source = resolve_ngram_source(settings)
        if source is None:
            continue
        settings["source"] = source
        if seed_suffix:
            settings["hmm.seed"] = int(seed_suffix.removeprefix(SEED_PREFIX))
        condition = condition.replace("{source}", source)
        condition = condition.replace("{adapt_from}", get_run().corpus.get("adapt_from", ""))
        if settings["subsets"]:
            rows += _list_subset_rows(condition, settings)
        else:
            rows.append(Row(format_system_name(system, settings), condition, settings))
    if not rows:
        abort_run(f"The corpus {get_run().corpus_name} has the data for none of the table's rows. Add a row or data.")
    return rows


def _list_supported_rows(wildcards: Wildcards) -> list[Row]:
    """Return the table's rows, without unrequested optional ones and those that their acoustic model cannot run."""
    is_gmm_table = not neural.is_neural(get_table_settings(wildcards))
    optional_models = neural.list_optional_models() if is_gmm_table else ()
    rows = [
        row
        for row in expand_rows(get_table(wildcards))
        if not row.settings["optional"] or row.settings["acoustic_model"] in optional_models
    ]
    supported_rows = [row for row in rows if not neural.list_unsupported_keys(row.settings)]
    if rows and not supported_rows:
        settings = rows[0].settings
        key = neural.list_unsupported_keys(settings)[0]
        abort_run(f"{key}={settings[key]} needs acoustic_model=gmm, got {settings['acoustic_model']}. Change one.")
    return supported_rows


def _list_subset_rows(condition: str, settings: Settings) -> list[Row]:
    """Return a row for each non-empty subset of a system's recognisers."""
    names = [recogniser_settings["recogniser"].partition(".")[0] for recogniser_settings in decoders(settings)]
    subsets = [subset for size in range(1, len(names) + 1) for subset in combinations(names, size)]
    return [
        Row(_label_acoustic_model("+".join(subset), settings), condition, settings | {"decoders": subset})
        for subset in subsets
    ]


def format_system_name(system: str, settings: Settings) -> str:
    """Prefix LD with the number of recognisers, as in 4LD, and mark a system that uses a network."""
    if re.match(r"LD\b", system):
        system = f"{len(get_ld_names(settings))}{system}"
    if settings["method"] == "vector" and settings["neural"] != "none":
        system += "+neural"
    return _label_acoustic_model(system, settings)


def _label_acoustic_model(system: str, settings: Settings) -> str:
    """Append the name of a neural acoustic model, unless the system's name has it or the system does not use it."""
    if not neural.is_neural(settings) or settings["method"] == "vector" or settings["acoustic_model"] in system.lower():
        return system
    return f"{system}, {settings['acoustic_model']}"


# Rules calibrate and export_models


def get_row_scores(wildcards: Wildcards) -> list[str]:
    """Return every score directory that the table's rows use."""
    subsystems = [shards for row in list_rows(wildcards) for shards in list_subsystem_scores(row.settings)]
    return sorted({shard for shards in subsystems for shard in shards})


def format_row_options(wildcards: Wildcards) -> list[str]:
    """Return a `--row` option for each row: its names, its back end, and each subsystem's comma-separated shards."""
    argument_groups = [
        (row.system, row.condition, row.settings["back_end"], *map(",".join, list_subsystem_scores(row.settings)))
        for row in list_rows(wildcards)
    ]
    return repeat_option("--row", argument_groups)


def get_task_data(wildcards: Wildcards) -> str:
    """Return the data directory of the table's task."""
    return datasets.task_data(get_table_settings(wildcards))


def get_languages(wildcards: Wildcards) -> list[str]:
    """Return the languages that the table's systems choose from."""
    return datasets.languages(get_table_settings(wildcards))


def get_durations(wildcards: Wildcards) -> list[float]:
    """Return the table's trial durations in seconds."""
    key = "curve_durations" if get_layout(wildcards) == "by_duration" else "durations"
    return get_table_settings(wildcards)[key]


def get_trials_directory(table_name: str) -> str:
    """Return the directory of a table's decided trials."""
    run = get_run()
    return f"{run.work_directory}/05_calibrate/{run.experiment_prefix}{table_name}"


# Rules score_trials and render_table


def get_metrics_directory(table_name: str) -> str:
    """Return the directory of a table's error rates."""
    run = get_run()
    return f"{run.work_directory}/06_score/{run.experiment_prefix}{table_name}"


def get_other_seed_trials(wildcards: Wildcards) -> list[str]:
    """Return the table's decided trials for each of `seeds` other than `hmm.seed`."""
    settings = get_table_settings(wildcards)
    table_name = dict(wildcards.items())["table"]
    other_seeds = [seed for seed in settings["seeds"] if seed != settings["hmm.seed"]]
    return [get_trials_directory(f"{table_name}{SEED_PREFIX}{seed}") for seed in other_seeds]


def describe_speech(wildcards: Wildcards) -> str:
    """Return the description of the table's speech for captions."""
    if get_table_settings(wildcards)["task"] == PUBLIC_SAMPLE_TASK:
        return "the public Common Voice sample"
    return datasets.describe_speech(wildcards)


def list_published_systems(wildcards: Wildcards) -> list[str]:
    """Return the names of the table's systems that follow a paper exactly. Both papers use GMMs."""
    gmm_rows = [row for row in list_rows(wildcards) if not neural.is_neural(row.settings)]
    return sorted({row.system for row in gmm_rows if row.settings["published"]})


def get_title(wildcards: Wildcards) -> str:
    """Return the table's title, which defaults to its name."""
    return get_table(wildcards).definition.get("title", dict(wildcards.items())["table"])


def get_layout(wildcards: Wildcards) -> str:
    """Return the table's layout."""
    return get_table(wildcards).definition.get("layout", "plain")


def list_result_paths(table_names: Iterable[str]) -> list[str]:
    """Return the tables' result files and metrics directories, so that a table without its metrics is rebuilt."""
    paths = []
    for name in sorted(table_names):
        paths += [f"{get_run().results_directory}/{name}{suffix}" for suffix in RESULT_SUFFIXES]
        paths.append(get_metrics_directory(name))
    return paths
