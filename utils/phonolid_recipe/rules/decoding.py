"""Phone-loop and constrained decoding: steps/03_decode.smk."""

from typing import NamedTuple

from phonolid_recipe.configuration import DECODER_GROUPS
from phonolid_recipe.rules import hmm, neural
from phonolid_recipe.rules.datasets import task_data
from phonolid_recipe.rules.jobs import (
    Wildcards,
    format_output_directory,
    list_shards,
    repeat_option,
    require_choices,
    resolve_settings,
)
from phonolid_recipe.rules.text_ngrams import get_ngram_keys, get_text_ngram
from phonolid_recipe.run import abort_run
from phonolid_recipe.schema import Settings

# The settings of constrained decoding, and the option of 03_decode_constrained.py for each.
SEARCH_OPTIONS = {"decoding.beam": "--beam", "decoding.weight": "--weight", "decoding.phone_bonus": "--phone-bonus"}
SEQUENCE_SEARCH_THREAD_COUNT = 8


class LanguageDecoder(NamedTuple):
    """The arguments of the `--language` option of 03_decode_constrained.py.

    Attributes:
        language: The language's name.
        recogniser_directory: A phone-loop decoding, which holds the recogniser with its tuned insertion penalty.
        ngram_directory: The language's n-gram.
    """

    language: str
    recogniser_directory: str
    ngram_directory: str


def decoders(settings: Settings) -> list[Settings]:
    """Expand a system's `decoders` setting: return a copy of `settings` for each recogniser, named in `recogniser`."""
    if settings["adapted"] and ("own" in settings["decoders"] or settings["loop"] == "bigram"):
        abort_run("`adapted: true` cannot be combined with `decoders: [own]` or `loop: bigram`. Remove one of them.")
    choices = [*DECODER_GROUPS, *hmm.list_available_ld_names(settings)]
    if neural.is_neural(settings):
        choices.append(neural.UNIVERSAL_RECOGNISER)
    require_choices(f"With acoustic_model {settings['acoustic_model']}, decoders", settings["decoders"], choices)
    suffix = f".{settings['task']}.adapted" if settings["adapted"] else ""
    recogniser_settings = []
    for decoder in settings["decoders"]:
        if decoder == "own":
            recogniser_settings += hmm.list_in_task_settings(settings)
        else:
            names = hmm.get_ld_names(settings) if decoder == "LD" else [decoder]
            recogniser_settings += [resolve_settings(settings, recogniser=name + suffix) for name in names]
    return recogniser_settings


def decoding_keys(settings: Settings) -> list[str]:
    """Return the settings that the phone-loop decoding by the job's recogniser depends on."""
    if neural.is_neural(settings):
        return hmm.get_hmm_keys(settings)
    keys = [*hmm.get_hmm_keys(settings), "decoding.frame_step"]
    if settings["loop"] == "bigram":
        keys += ["loop", "decoding.bigram_beam"]
    return keys


def decodings(wildcards: Wildcards) -> list[str]:
    """Return the shards of the phone-loop decoding of the job's task by the job's recogniser."""
    settings = resolve_settings(wildcards)
    return list_shards(format_output_directory("03_decode/{recogniser}/{task}", settings, decoding_keys(settings)))


def get_unadapted_decodings(wildcards: Wildcards) -> list[str]:
    """Return the decoding that unsupervised adaptation uses as its transcripts."""
    settings = resolve_settings(wildcards)
    return decodings(settings | {"recogniser": settings["dataset"]})


# Rule decode


def get_tuning_inputs(wildcards: Wildcards) -> dict[str, list[str]]:
    """Return the data whose held-out speakers tune the insertion penalty. Adapted and neural ones keep theirs."""
    settings = resolve_settings(wildcards)
    if settings["recogniser"].endswith(".adapted") or neural.is_neural(settings):
        return {"tuning_data": [], "tuning_features": []}
    return {"tuning_data": [hmm.get_training_data(wildcards)], "tuning_features": hmm.get_training_features(wildcards)}


def get_data_to_decode(wildcards: Wildcards) -> str:
    """Return the task's data. For a recogniser trained on the task, that is the copy with its phone transcripts."""
    settings = resolve_settings(wildcards)
    is_trained_on_task = settings["recogniser"].startswith(f"{settings['task']}.")
    return hmm.get_training_data(settings) if is_trained_on_task else task_data(settings)


def format_bigram_option(wildcards: Wildcards) -> str:
    """Return the option that decodes with a phone bigram, or "" for a free phone loop."""
    settings = resolve_settings(wildcards)
    return f"--bigram-beam {settings['decoding.bigram_beam']}" if settings["loop"] == "bigram" else ""


# Rule decode_constrained


def get_constrained_scores(wildcards: Wildcards) -> list[str]:
    """Return the shards of PDPhM's scores for the job's task."""
    settings = resolve_settings(wildcards)
    recogniser_keys = decoding_keys(hmm.list_in_task_settings(settings)[0])
    keys = [*recogniser_keys, *get_ngram_keys(settings), "start", "languages", *SEARCH_OPTIONS]
    return list_shards(format_output_directory("03_decode/{task}.constrained", settings, keys))


def list_language_decoders(wildcards: Wildcards) -> list[LanguageDecoder]:
    """Return the recogniser and the n-gram of each of the task's languages."""
    return [
        LanguageDecoder(settings["language"], decodings(settings)[0], get_text_ngram(settings))
        for settings in hmm.list_in_task_settings(wildcards)
    ]


def get_language_decoder_directories(wildcards: Wildcards) -> list[str]:
    """Return the directories of `list_language_decoders`."""
    return [
        directory
        for decoder in list_language_decoders(wildcards)
        for directory in (decoder.recogniser_directory, decoder.ngram_directory)
    ]


def format_language_options(wildcards: Wildcards) -> list[str]:
    """Return a `--language` option for each of the task's languages."""
    return repeat_option("--language", list_language_decoders(wildcards))


def format_search_options(wildcards: Wildcards) -> list[str]:
    """Return the options for the beam, the n-gram weight and the phone bonus."""
    settings = resolve_settings(wildcards)
    return [f"{option}={settings[key]}" for key, option in SEARCH_OPTIONS.items()]


def get_search_thread_count(wildcards: Wildcards) -> int:
    """Return the job's thread count. Only the search over sequence units is slow enough to need several."""
    return SEQUENCE_SEARCH_THREAD_COUNT if resolve_settings(wildcards)["units"] == "sequence" else 1
