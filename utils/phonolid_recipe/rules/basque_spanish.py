"""The Basque–Spanish study's inventory of sequence units: local/basque_spanish.smk."""

from phonolid_recipe.rules.hmm import list_in_task_settings
from phonolid_recipe.rules.jobs import Wildcards, repeat_option
from phonolid_recipe.rules.methods import get_audio_ngrams
from phonolid_recipe.rules.tables import list_rows
from phonolid_recipe.rules.text_ngrams import get_text_ngram


def get_sequence_ngrams(wildcards: Wildcards) -> list[str]:
    """Return the directories of Table 1's n-grams over sequence units."""
    return list(_find_sequence_ngrams().values())


def format_model_options(wildcards: Wildcards) -> list[str]:
    """Return a `--model` option with each n-gram's language, source and directory."""
    return repeat_option("--model", [(*labels, directory) for labels, directory in _find_sequence_ngrams().items()])


def _find_sequence_ngrams() -> dict[tuple[str, str], str]:
    """Map the inventory's language and source columns to the directory of the first n-gram that has them."""
    directories: dict[tuple[str, str], str] = {}
    for row in list_rows({"table": "table1"}):
        if row.settings["units"] != "sequence":
            continue
        for settings in list_in_task_settings(row.settings):
            if settings["method"] == "pprlm":
                directories.setdefault((f"as decoded by {settings['language']}", "decoded"), get_audio_ngrams(settings))
            else:
                directories.setdefault((settings["language"], settings["source"]), get_text_ngram(settings))
    return directories
