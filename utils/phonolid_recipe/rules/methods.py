"""The values of the `method` setting, and the score directories of each: steps/04_ngram.smk."""

from collections.abc import Callable, Sequence

from phonolid_recipe.rules.datasets import get_task_features
from phonolid_recipe.rules.decoding import decoders, decoding_keys, get_constrained_scores
from phonolid_recipe.rules.hmm import list_in_task_settings
from phonolid_recipe.rules.jobs import Wildcards, format_output_directory, require_choices, resolve_settings
from phonolid_recipe.rules.text_ngrams import get_ngram_keys, get_text_ngram
from phonolid_recipe.run import abort_run
from phonolid_recipe.schema import Settings

# Maps a system's settings to the scores of its subsystems. Each is a directory, or the list of a directory's shards.
type Method = Callable[[Settings], Sequence[str | list[str]]]

AUDIO_SOURCES = ("decoded", "held_out")
TEXT_SOURCES = ("generic", "specific")


def list_pprlm_scores(settings: Settings) -> list[str]:
    """Return one score directory for each recogniser in `decoders`."""
    _require_source(settings, AUDIO_SOURCES)
    return [get_audio_ngrams(recogniser_settings) for recogniser_settings in decoders(settings)]


def list_pd_phm_scores(settings: Settings) -> list[str]:
    """Return one score directory for each of the task's languages."""
    _require_source(settings, TEXT_SOURCES)
    return [
        format_output_directory("04_ngram/{recogniser}/{task}.text", language_settings, _get_keys(language_settings))
        for language_settings in list_in_task_settings(settings)
    ]


def list_pdphm_scores(settings: Settings) -> list[list[str]]:
    """Return the shards of the one score directory."""
    _require_source(settings, TEXT_SOURCES)
    return [get_constrained_scores(settings)]


def list_vector_scores(settings: Settings) -> list[str]:
    """Return the one score directory."""
    return [format_output_directory("04_vector/{task}", settings, ["languages", "recognisers", "neural"])]


# A user's Snakefile may add entries.
METHODS: dict[str, Method] = {
    "pprlm": list_pprlm_scores,
    "pd_phm": list_pd_phm_scores,
    "pdphm": list_pdphm_scores,
    "vector": list_vector_scores,
}


def list_subsystem_scores(settings: Settings) -> list[list[str]]:
    """Return, for each subsystem of a system, the shards of its score directory."""
    require_choices("method", [settings["method"]], list(METHODS))
    subsystem_scores = METHODS[settings["method"]](settings)
    return [[scores] if isinstance(scores, str) else scores for scores in subsystem_scores]


def get_audio_ngrams(settings: Settings) -> str:
    """Return the directory of the n-grams trained on one recogniser's decoding, and of their scores."""
    keys = [*_get_keys(settings), "ngram.pool_weight", "ngram.speaker_discount", "style", "speaker_share"]
    if _uses_lattices(settings):
        if (settings["ngram.order"], settings["units"], settings["loop"]) != (2, "phone", "free"):
            abort_run(
                "ngram.counts=lattice needs ngram.order=2, units=phone and loop=free, got "
                f"{settings['ngram.order']}, {settings['units']} and {settings['loop']}. Change them, or use best_path."
            )
        keys += ["ngram.counts", "ngram.lattice_scale"]
    return format_output_directory("04_ngram/{recogniser}/{task}", settings, keys)


def get_lattice_features(wildcards: Wildcards) -> list[str]:
    """Return the shards of the task's features if the n-grams use expected counts, or else []."""
    return get_task_features(wildcards) if _uses_lattices(resolve_settings(wildcards)) else []


def format_lattice_option(wildcards: Wildcards) -> str:
    """Return the option that selects expected counts, or ""."""
    settings = resolve_settings(wildcards)
    return f"--lattice-scale {settings['ngram.lattice_scale']}" if _uses_lattices(settings) else ""


def format_held_out_option(wildcards: Wildcards) -> str:
    """Return the option that trains n-grams on the held-out subset only, or ""."""
    return "--held-out" if resolve_settings(wildcards)["source"] == "held_out" else ""


def get_recogniser_language(wildcards: Wildcards) -> str:
    """Return the language of a recogniser named TASK.LANGUAGE or TASK.LANGUAGE.map."""
    return resolve_settings(wildcards)["recogniser"].split(".")[1]


def get_recogniser_text_ngram(wildcards: Wildcards) -> str:
    """Return the directory of the text n-gram of the language of the job's recogniser."""
    return get_text_ngram(resolve_settings(wildcards, language=get_recogniser_language(wildcards)))


def _uses_lattices(settings: Settings) -> bool:
    return settings["ngram.counts"] == "lattice"


def _get_keys(settings: Settings) -> list[str]:
    """Return the settings that any n-gram's scores of a phone-loop decoding depend on."""
    return [*decoding_keys(settings), *get_ngram_keys(settings), "languages"]


def _require_source(settings: Settings, valid_sources: Sequence[str]) -> None:
    require_choices(f"With method {settings['method']}, source", [settings["source"]], valid_sources)
