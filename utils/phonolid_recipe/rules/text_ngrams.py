"""The settings that n-grams depend on, and the n-grams that are trained on text."""

from phonolid_recipe.rules.jobs import Wildcards, format_output_directory, resolve_settings
from phonolid_recipe.schema import Settings


def get_ngram_keys(settings: Settings) -> list[str]:
    """Return the settings that every n-gram depends on, whether it is trained on text or on decoded speech."""
    keys = ["source", "ngram.order"]
    if settings["units"] == "sequence":
        keys += ["units", "sequences.longest", _get_min_count_key(settings)]
    return keys


def get_text_ngram(wildcards: Wildcards) -> str:
    """Return the directory of the n-gram trained on text in the job's language."""
    settings = resolve_settings(wildcards)
    return format_output_directory("04_ngram/{task}.{language}.text", settings, get_ngram_keys(settings))


def format_sequence_options(wildcards: Wildcards) -> str:
    """Return the options that select sequence units, or "" for phone units."""
    settings = resolve_settings(wildcards)
    if settings["units"] != "sequence":
        return ""
    return f"--longest {settings['sequences.longest']} --fewest {settings[_get_min_count_key(settings)]}"


def _get_min_count_key(settings: Settings) -> str:
    """Return the key of the minimum count of a sequence unit, which depends on the n-gram's training data."""
    source = "decoded" if settings["source"] == "held_out" else settings["source"]
    return f"sequences.fewest.{source}"
