"""Training and testing the universal phone recogniser: local/universal.smk."""

from pathlib import Path

from phonolid.common.packaged_models import SHIPPED_NETWORK_PATH, UNIVERSAL_MODEL_PATH
from phonolid_recipe.digests import digest_files
from phonolid_recipe.rules.datasets import UNIVERSAL_DATASET, get_data_directory
from phonolid_recipe.rules.identifier import digest_weights, get_section_setting, resolve_weights
from phonolid_recipe.rules.jobs import Wildcards
from phonolid_recipe.run import abort_run, get_run


def get_training_data(wildcards: Wildcards) -> str:
    """Return the data directory of the corpus's `transcribed_speech`."""
    if UNIVERSAL_DATASET not in get_run().corpus:
        abort_run(f"conf/{get_run().corpus_name}.yaml has no `{UNIVERSAL_DATASET}`. Add the sources to train on.")
    return get_data_directory(UNIVERSAL_DATASET)


def list_task_directories(wildcards: Wildcards) -> list[str]:
    """Return the data directory of each of the corpus's tasks."""
    return [get_data_directory(task) for task in get_run().corpus["tasks"]]


def get_weights(wildcards: Wildcards) -> list[str]:
    """Return the arguments of the `--weights` option."""
    return resolve_weights("universal.weights", get_section_setting("universal", "weights"))


def digest_encoders(wildcards: Wildcards) -> list[str]:
    """Return the digests of the embedded network and of Whisper's weights."""
    return [digest_files([str(SHIPPED_NETWORK_PATH)]), digest_weights(get_weights(wildcards))]


def get_max_minutes(wildcards: Wildcards) -> float:
    """Return the limit on each language's training speech."""
    return get_section_setting("universal", "max_minutes")


def format_training_options(wildcards: Wildcards) -> list[str]:
    """Return the options of 02_train_phone_heads.py."""
    keys = ("embedded_width", "embedded_epochs", "whisper_width", "whisper_epochs")
    return [f"--{key.replace('_', '-')}={get_section_setting('universal', key)}" for key in keys]


def get_tested_model(wildcards: Wildcards) -> str:
    """Return the path of the archive that `universal_phone_error` tests."""
    model = get_section_setting("universal", "tested_model")
    return str(UNIVERSAL_MODEL_PATH if model == "package" else Path(model).expanduser().absolute())
