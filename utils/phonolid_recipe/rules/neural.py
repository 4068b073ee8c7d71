"""Neural phone recognisers: steps/02_neural.smk, whose docstring explains their names."""

from importlib.util import find_spec

from phonolid_recipe.rules.jobs import Wildcards, format_output_directory, resolve_settings
from phonolid_recipe.run import get_run
from phonolid_recipe.schema import DEFAULT_SETTINGS, Settings

UNIVERSAL_RECOGNISER = "universal"
LD_RECOGNISERS = ("en", "ko", "zh-CN", "multi")
RECOGNISER_KEYS = ("acoustic_model", "posterior_scale")
# The settings that retrain or tune a GMM-HMM. A pretrained network supports only their defaults.
GMM_ONLY_KEYS = ("adapted", "start", "loop", "li.units")


def list_optional_models() -> list[str]:
    """Return the acoustic models of the corpus's `neural_rows`. Whisper is omitted without the `neural` extra."""
    has_neural_extra = find_spec("safetensors") and find_spec("huggingface_hub")
    return [name for name in get_run().corpus.get("neural_rows", ()) if name != "whisper" or has_neural_extra]


def is_neural(settings: Settings) -> bool:
    """Return whether the settings select a neural acoustic model."""
    return settings["acoustic_model"] != "gmm"


def list_unsupported_keys(settings: Settings) -> list[str]:
    """Return the settings whose values the acoustic model does not support."""
    if not is_neural(settings):
        return []
    return [key for key in GMM_ONLY_KEYS if settings[key] != DEFAULT_SETTINGS[key]]


def get_source_name(wildcards: Wildcards) -> str:
    """Return the name, within the network, of the recogniser that gives the job's recogniser its scores."""
    name = resolve_settings(wildcards)["recogniser"]
    return UNIVERSAL_RECOGNISER if "." in name else name


def get_inventory_data(wildcards: Wildcards) -> list[str]:
    """Return the phone transcripts of a recogniser named TASK.LANGUAGE, or [] for any other."""
    if "." not in resolve_settings(wildcards)["recogniser"]:
        return []
    return [format_output_directory("data/{recogniser}.phones", wildcards)]
