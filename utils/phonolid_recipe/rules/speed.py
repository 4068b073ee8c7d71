"""The speed benchmark: local/benchmark.smk."""

import shlex
from pathlib import Path

from phonolid_recipe.rules import datasets, decoding, eleven_languages
from phonolid_recipe.rules.hmm import get_ld_names
from phonolid_recipe.rules.jobs import Wildcards, get_study_settings, repeat_option
from phonolid_recipe.rules.tables import resolve_ngram_source
from phonolid_recipe.schema import Settings


def get_training_data(wildcards: Wildcards) -> str:
    """Return the phone transcripts of the first recogniser's training data."""
    return datasets.get_data_directory(f"{_get_first_recogniser()}.phones")


def get_test_data(wildcards: Wildcards) -> str:
    """Return the phone transcripts of the task's language that the first recogniser is named after."""
    return datasets.get_language_phones(eleven_languages.get_settings() | {"language": _get_first_recogniser()})


def get_sentence_data(wildcards: Wildcards) -> list[str]:
    """Return the data directory of the corpus's `sentences`, or [] if it has none."""
    return [datasets.get_data_directory("sentences")] if "sentences" in datasets.get_datasets() else []


def get_frame_step(wildcards: Wildcards) -> int:
    """Return the frame step of the eleven-language study."""
    return eleven_languages.get_settings()["decoding.frame_step"]


def get_beam(wildcards: Wildcards) -> float:
    """Return the beam of the Basque–Spanish study."""
    return get_study_settings("basque_spanish")["decoding.beam"]


def get_pdphm_inputs(wildcards: Wildcards) -> list[str]:
    """Return the inputs of the timed PDPhM decoding, or [] if the corpus lacks the data for it."""
    settings = _find_pdphm_settings()
    if settings is None:
        return []
    decoder_directories = decoding.get_language_decoder_directories(settings)
    return [datasets.task_data(settings), *datasets.get_task_features(settings), *decoder_directories]


def format_pdphm_arguments(wildcards: Wildcards) -> str:
    """Return the arguments of 03_decode_constrained.py with absolute paths, or "" if the corpus lacks the data."""
    settings = _find_pdphm_settings()
    if settings is None:
        return ""
    language_arguments = [
        (decoder.language, _make_absolute(decoder.recogniser_directory), _make_absolute(decoder.ngram_directory))
        for decoder in decoding.list_language_decoders(settings)
    ]
    arguments = ["--features", *map(_make_absolute, datasets.get_task_features(settings))]
    arguments += repeat_option("--language", language_arguments)
    arguments += decoding.format_search_options(settings)
    return shlex.join([*arguments, _make_absolute(datasets.task_data(settings))])


def _get_first_recogniser() -> str:
    return get_ld_names(eleven_languages.get_settings())[0]


def _find_pdphm_settings() -> Settings | None:
    settings = get_study_settings("basque_spanish") | {"source": "specific", "units": "sequence"}
    has_data = settings["task"] in datasets.get_tasks() and resolve_ngram_source(settings) is not None
    return settings if has_data else None


def _make_absolute(path: str) -> str:
    return str(Path(path).absolute())
