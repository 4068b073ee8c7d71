"""The vector system of `phonolid train`, as an experiment: local/identifier.smk."""

from pathlib import Path
from typing import Any

from phonolid_recipe.digests import digest_files
from phonolid_recipe.rules.datasets import task_data
from phonolid_recipe.rules.jobs import Wildcards, get_study_settings, require_choices, require_file, resolve_settings
from phonolid_recipe.run import abort_run, get_run

# The values of the `neural` setting that are not a directory.
WEIGHTS_NAMES = ("none", "tiny", "base", "small")


def get_section_setting(section: str, key: str) -> Any:
    """Return a setting from the `network`, `universal` or `ready` section of conf/identifier.yaml, or end the run."""
    section_settings = get_run().studies["identifier"][section]
    if key not in section_settings:
        abort_run(f'conf/identifier.yaml: the required key "{section}.{key}" is missing. Add it.')
    return section_settings[key]


def resolve_weights(setting_name: str, value: str) -> list[str]:
    """Return the arguments of an option that selects Whisper's weights: a name, an absolute directory, or none."""
    directory = Path(value).expanduser().absolute()
    if value not in WEIGHTS_NAMES and directory.is_dir():
        return [str(directory)]
    require_choices(f"{setting_name}, which is not a directory of weights,", [value], WEIGHTS_NAMES)
    return [] if value == "none" else [value]


def digest_weights(weights: list[str]) -> str:
    """Return the digest of the result of `resolve_weights`: of its files if it is a directory."""
    return digest_files(name for name in weights if name not in WEIGHTS_NAMES)


# Rule train_vector


def get_recogniser_files(wildcards: Wildcards) -> list[str]:
    """Return the absolute paths in the `recognisers` setting. With none, the stage uses the package's."""
    paths = [Path(path).expanduser().absolute() for path in resolve_settings(wildcards)["recognisers"]]
    return [require_file("recognisers", str(path)) for path in paths]


def get_weights(wildcards: Wildcards) -> list[str]:
    """Return the arguments of the job's `--neural` option."""
    return resolve_weights("neural", resolve_settings(wildcards)["neural"])


def digest_model_files(wildcards: Wildcards) -> list[str]:
    """Return the digests of the user's recognisers and weights."""
    return [digest_files(get_recogniser_files(wildcards)), digest_weights(get_weights(wildcards))]


# Rule robustness, which has no variants and uses the study's settings


def get_study_data(wildcards: Wildcards) -> str:
    """Return the data directory of the study's task."""
    return task_data(get_study_settings("identifier"))


def get_study_weights(wildcards: Wildcards) -> list[str]:
    """Return the arguments of the study's `--neural` option."""
    return get_weights(get_study_settings("identifier"))


def digest_study_weights(wildcards: Wildcards) -> str:
    """Return the digest of the study's weights."""
    return digest_weights(get_study_weights(wildcards))
