"""The eleven-language study's targets that are not tables of error rates: local/eleven_languages.smk."""

from phonolid_recipe.rules import datasets, hmm, neural
from phonolid_recipe.rules.decoding import decoders, decodings
from phonolid_recipe.rules.jobs import Wildcards, get_study_settings, repeat_option
from phonolid_recipe.run import abort_run
from phonolid_recipe.schema import Settings


def get_settings() -> Settings:
    """Return the study's top-level settings by dotted key. Ends the run unless they select GMM recognisers."""
    settings = get_study_settings("eleven_languages")
    if neural.is_neural(settings):
        abort_run(
            "The targets phone_error, data_table and li_phones need acoustic_model=gmm, "
            f"got {settings['acoustic_model']}. Remove that setting."
        )
    return settings


def get_task_data(wildcards: Wildcards) -> str:
    """Return the data directory of the study's task."""
    return datasets.task_data(get_settings())


def get_languages(wildcards: Wildcards) -> list[str]:
    """Return the study's languages."""
    return datasets.languages(get_settings())


def get_li_units(wildcards: Wildcards) -> str:
    """Return the directory of the study's language-independent units."""
    return hmm.get_li_units(get_settings())


def get_all_decodings(wildcards: Wildcards) -> list[str]:
    """Return the shards of the decodings by the language-dependent and language-independent recognisers."""
    return [shard for settings in _list_recogniser_settings() for shard in decodings(settings)]


def format_recogniser_options(wildcards: Wildcards) -> list[str]:
    """Return a `--recogniser` option with each recogniser's name and the shards of its decoding."""
    argument_groups = [(settings["recogniser"], *decodings(settings)) for settings in _list_recogniser_settings()]
    return repeat_option("--recogniser", argument_groups)


def _list_recogniser_settings() -> list[Settings]:
    return decoders(get_settings() | {"decoders": ["LD", "LI"]})
