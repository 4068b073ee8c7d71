"""GMM-HMM phone recognisers: steps/02_hmm.smk, whose docstring explains their names."""

from collections.abc import Iterable
from typing import NamedTuple

from phonolid.acoustic.schedule import make_training_schedule
from phonolid_recipe.rules import neural
from phonolid_recipe.rules.datasets import get_data_directory, get_features, get_language_phones, get_tasks, languages
from phonolid_recipe.rules.jobs import (
    Wildcards,
    format_output_directory,
    list_shards,
    repeat_option,
    require_choices,
    resolve_settings,
)
from phonolid_recipe.run import abort_run, get_run
from phonolid_recipe.schema import Settings

LI_RECOGNISER = "LI"
HMM_KEYS = ("features", "hmm")
LI_KEYS = ("recognisers", "li.units")
# The further settings that an adapted recogniser depends on, by the last component of its name.
ADAPTATION_KEYS = {
    "map": ("adaptation", "languages"),
    "adapted": ("adaptation.relevance", "adaptation.passes", "languages", "decoding.frame_step"),
}


class TrainedRecogniser(NamedTuple):
    """The arguments of a stage's `--recogniser` option."""

    name: str
    model_directory: str
    data_directory: str


def get_hmm_keys(settings: Settings) -> list[str]:
    """Return the settings that the job's recogniser depends on."""
    if neural.is_neural(settings):
        return list(neural.RECOGNISER_KEYS)
    name_components = settings["recogniser"].split(".")
    keys = [*HMM_KEYS, *ADAPTATION_KEYS.get(name_components[-1], ())]
    if name_components[0] == LI_RECOGNISER:
        keys += LI_KEYS
    return keys


def get_model(wildcards: Wildcards) -> str:
    """Return the directory of the job's recogniser."""
    settings = resolve_settings(wildcards)
    pattern = "02_neural/{recogniser}" if neural.is_neural(settings) else "02_hmm/{recogniser}"
    return format_output_directory(pattern, settings, get_hmm_keys(settings))


def get_li_units(wildcards: Wildcards) -> str:
    """Return the directory of the language-independent units and of the data that is labelled with them."""
    return format_output_directory("02_hmm/LI.units", wildcards, [*HMM_KEYS, *LI_KEYS])


def list_available_ld_names(settings: Settings) -> list[str]:
    """Return the names of the language-dependent recognisers of the network, or else of the corpus."""
    return list(neural.LD_RECOGNISERS if neural.is_neural(settings) else get_run().corpus.get("recognisers", ()))


def get_ld_names(wildcards: Wildcards) -> list[str]:
    """Return the names of the language-dependent recognisers: the `recognisers` setting, or all available ones."""
    settings = resolve_settings(wildcards)
    available_names = list_available_ld_names(settings)
    if not available_names:
        abort_run(f"conf/{get_run().corpus_name}.yaml has no `recognisers`. Add the sources of their training data.")
    require_choices("recognisers", settings["recognisers"], available_names)
    return list(settings["recognisers"]) or available_names


def list_in_task_settings(wildcards: Wildcards) -> list[Settings]:
    """Return settings for each of the task's languages, with the recogniser trained on the task's data in it."""
    settings = resolve_settings(wildcards)
    is_adapted = settings["start"] == "adapted"
    if settings["start"] == "corpus":
        is_adapted = get_run().corpus.get("little_speech", False)
    suffix = ".map" if is_adapted and not neural.is_neural(settings) else ""
    return [
        settings | {"language": language, "recogniser": f"{settings['task']}.{language}{suffix}"}
        for language in languages(settings)
    ]


def get_training_data(wildcards: Wildcards) -> str:
    """Return the directory with the phone transcripts that the job's recogniser is trained on."""
    dataset, *qualifiers = resolve_settings(wildcards)["recogniser"].split(".")
    if dataset == LI_RECOGNISER:
        return get_li_units(wildcards)
    if dataset in get_tasks():
        return get_data_directory(f"{dataset}.{qualifiers[0]}.phones")
    return get_data_directory(f"{dataset}.phones")


def get_training_features(wildcards: Wildcards) -> list[str]:
    """Return the shards of the features that the job's recogniser is trained on."""
    settings = resolve_settings(wildcards)
    base_name = settings["recogniser"].partition(".")[0]
    datasets = get_ld_names(settings) if base_name == LI_RECOGNISER else [base_name]
    return [shard for dataset in datasets for shard in get_features(settings | {"dataset": dataset})]


# Rules train_hmm and accumulate_statistics


def count_passes(wildcards: Wildcards) -> int:
    """Return the number of training passes behind the job's model: N for the suffix @passN, or else all of them."""
    settings = resolve_settings(wildcards)
    if settings["pass_suffix"]:
        return int(settings["pass_suffix"].removeprefix("@pass"))
    return len(make_training_schedule(settings["hmm.mixtures"]))


def get_initial_inputs(wildcards: Wildcards) -> dict[str, str | list[str]]:
    """Return the `previous` model that training continues from and its accumulated `statistics`, where they exist.

    With shards, each pass over all the data is a job, which follows one job for each shard's statistics.
    """
    settings = resolve_settings(wildcards)
    last_pass_index = count_passes(settings) - 1
    if get_run().shard_count > 1 and make_training_schedule(settings["hmm.mixtures"])[last_pass_index].uses_all_data:
        previous_model = f"{get_model(settings)}@pass{last_pass_index}"
        return {"previous": previous_model, "statistics": list_shards(previous_model)}
    dataset, _, qualifier = settings["recogniser"].partition(".")
    if qualifier == "semi_tied":
        return {"previous": get_model(settings | {"recogniser": f"{dataset}.rotation"}), "statistics": []}
    return {"previous": [], "statistics": []}


# Rule cluster_phones


def get_ld_directories(wildcards: Wildcards) -> list[str]:
    """Return the model and data directories of the language-dependent recognisers."""
    return [
        directory
        for recogniser in _list_ld_recognisers(wildcards)
        for directory in (recogniser.model_directory, recogniser.data_directory)
    ]


def format_ld_options(wildcards: Wildcards) -> list[str]:
    """Return a `--recogniser` option for each language-dependent recogniser."""
    return repeat_option("--recogniser", _list_ld_recognisers(wildcards))


def _list_ld_recognisers(wildcards: Wildcards) -> Iterable[TrainedRecogniser]:
    for name in get_ld_names(wildcards):
        settings = resolve_settings(wildcards, recogniser=name)
        yield TrainedRecogniser(name, get_model(settings), get_training_data(settings))


# Rules tie_covariances and train_mmi


def get_plain_model(wildcards: Wildcards) -> str:
    """Return the directory of the maximum-likelihood recogniser of the job's dataset."""
    settings = resolve_settings(wildcards)
    return get_model(settings | {"recogniser": settings["dataset"]})


def get_semi_tied_model(wildcards: Wildcards) -> str:
    """Return the directory of the semi-tied recogniser of the job's dataset."""
    settings = resolve_settings(wildcards)
    return get_model(settings | {"recogniser": f"{settings['dataset']}.semi_tied"})


# Rule adapt_hmm


def get_prior_model(wildcards: Wildcards) -> str:
    """Return the directory of the recogniser that MAP adaptation starts from."""
    run = get_run()
    name = run.corpus.get("adapt_from")
    if not name:
        abort_run(f"conf/{run.corpus_name}.yaml has no `adapt_from`. Set it to the recogniser to adapt.")
    require_choices("adapt_from", [name], list(run.corpus.get("recognisers", ())))
    settings = resolve_settings(wildcards)
    prior_type = settings["adaptation.prior"]
    return get_model(settings | {"recogniser": name if prior_type == "plain" else f"{name}.{prior_type}"})


def get_shared_adaptation_data(wildcards: Wildcards) -> list[str]:
    """Return the transcripts of the task's other languages if `adaptation.shared` is set, or else []."""
    settings = resolve_settings(wildcards)
    if not settings["adaptation.shared"]:
        return []
    other_languages = [language for language in languages(settings) if language != settings["language"]]
    return [get_language_phones(settings | {"language": language}) for language in other_languages]
