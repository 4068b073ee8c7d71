"""Building the pretrained model: local/pretrained.smk."""

from phonolid_recipe.rules.datasets import get_data_directory, get_datasets
from phonolid_recipe.rules.identifier import digest_weights, get_section_setting, resolve_weights
from phonolid_recipe.rules.jobs import Wildcards, repeat_option, resolve_settings
from phonolid_recipe.run import get_run


def get_weights(wildcards: Wildcards) -> list[str]:
    """Return the arguments of the `--neural` option."""
    return resolve_weights("ready.weights", get_section_setting("ready", "weights"))


def digest_weight_files(wildcards: Wildcards) -> str:
    """Return the digest of those weights."""
    return digest_weights(get_weights(wildcards))


def format_enrolment_only_option(wildcards: Wildcards) -> str:
    """Return the option for a dataset that is only enrolled, or "" for one that also trains the background model."""
    return "" if resolve_settings(wildcards)["dataset"] in _list_background_datasets() else "--to-enrol"


def get_background_inputs(wildcards: Wildcards) -> list[str]:
    """Return the data and embedding directories that the background model is trained on."""
    return [directory for pair in _pair_directories(_list_background_datasets()) for directory in pair]


def format_background_options(wildcards: Wildcards) -> list[str]:
    """Return a `--set` option for each dataset that the background model is trained on."""
    return repeat_option("--set", _pair_directories(_list_background_datasets()))


def get_enrolment_inputs(wildcards: Wildcards) -> list[str]:
    """Return the data and embedding directories of the enrolled datasets."""
    return [directory for pair in _pair_directories(_list_enrolled_datasets()) for directory in pair]


def format_enrolment_options(wildcards: Wildcards) -> list[str]:
    """Return a `--set` option for each enrolled dataset."""
    return repeat_option("--set", _pair_directories(_list_enrolled_datasets()))


def _list_background_datasets() -> list[str]:
    """Return the calibration dataset, which the stage expects first, and then the other background datasets."""
    return [get_section_setting("ready", "unheard"), *get_section_setting("ready", "background")]


def _list_enrolled_datasets() -> list[str]:
    background_datasets = _list_background_datasets()
    return [*background_datasets, "ready"] if "ready" in get_datasets() else background_datasets


def _pair_directories(datasets: list[str]) -> list[tuple[str, str]]:
    """Return each dataset's data directory and embedding directory."""
    run = get_run()
    embedding_prefix = f"{run.work_directory}/04_embed/{run.experiment_prefix}"
    return [(get_data_directory(dataset), embedding_prefix + dataset) for dataset in datasets]
