"""The targets that combine other targets, and the HTML report: the Snakefile and local/report.smk."""

import json
import sys

from phonolid_recipe.paths import LOCAL
from phonolid_recipe.rules import neural
from phonolid_recipe.rules.datasets import get_tasks
from phonolid_recipe.rules.jobs import Wildcards, get_study_settings
from phonolid_recipe.rules.tables import list_result_paths
from phonolid_recipe.run import get_run

# Each study's reported targets that are not tables of error rates.
DESCRIPTIVE_TARGETS = {"eleven_languages": ["phone_error", "data_table", "li_phones"], "basque_spanish": ["sequences"]}
# Each study's reported targets that describe how GMM recognisers are trained.
GMM_ONLY_TARGETS = {
    "eleven_languages": ["phone_error", "data_table", "li_phones", "figure5"],
    "basque_spanish": ["flat_start"],
}


def list_table_outputs(target: str) -> list[str]:
    """Return the outputs of a table's target. The target `sweep` makes the sweep of every study."""
    if target == "sweep":
        return list_result_paths(name for name in get_run().tables if name.partition("_")[0] == "sweep")
    return list_result_paths([target])


def list_reported_table_outputs(wildcards: Wildcards) -> list[str]:
    """Return the outputs of the tables in the report."""
    return list_result_paths(_get_reported_targets().keys() & get_run().tables)


def list_report_sections(wildcards: Wildcards) -> list[str]:
    """Return the Markdown file of each target in the report."""
    return [f"{get_run().results_directory}/{target}.md" for target in _get_reported_targets()]


def format_report_metadata(wildcards: Wildcards) -> str:
    """Return the report's targets and all of the run's settings, as JSON."""
    run = get_run()
    targets = _get_reported_targets()
    return json.dumps(
        {"targets": targets, "config": run.command_line_config, "corpus": run.corpus, "studies": run.studies}
    )


def list_model_directories(wildcards: Wildcards) -> list[str]:
    """Return the directory of each active study's exported models."""
    return [f"{get_run().results_directory}/models/{study}" for study in _list_active_studies()]


def print_targets_and_exit(wildcards: Wildcards | None = None) -> None:
    """Print the list of targets. As an input function, this ends Snakemake before it prints a job summary."""
    help_text = (LOCAL / "targets.txt").read_text(encoding="utf-8")
    print(help_text, end="")
    custom_tables = [name for name in get_run().tables if f"  {name} " not in help_text]
    if custom_tables:
        print(f"\nAlso defined by your settings: {', '.join(custom_tables)}")
    sys.exit()


def print_targets_if_no_arguments() -> None:
    """Handle a bare `snakemake`. A Snakefile that includes the recipe's does not inherit its `default_target`."""
    if len(sys.argv) == 1:
        print_targets_and_exit()


def _list_active_studies() -> list[str]:
    """Return the selected study, or else every study whose task the corpus has."""
    run = get_run()
    if run.selected_study:
        return [run.selected_study]
    return [name for name, study in run.studies.items() if study["task"] in get_tasks()]


def _get_reported_targets() -> dict[str, str]:
    """Map each target of `all` to the name of its study."""
    run = get_run()
    excluded_targets = {"run_sample"}  # it needs a download
    if "adapt_from" not in run.corpus:
        excluded_targets.add("flat_start")
    for study, targets in GMM_ONLY_TARGETS.items():
        if neural.is_neural(get_study_settings(study)):
            excluded_targets.update(targets)
    return {
        target: study
        for study in _list_active_studies()
        for target in [*run.studies[study]["tables"], *DESCRIPTIVE_TARGETS.get(study, ())]
        if target not in excluded_targets
    }
