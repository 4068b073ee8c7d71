"""Training the embedded network, whose recognisers the package ships: local/network.smk."""

from glob import glob

from phonolid_recipe.digests import digest_files
from phonolid_recipe.rules import eleven_languages, hmm
from phonolid_recipe.rules.datasets import get_data_directory, resolve_corpus_path
from phonolid_recipe.rules.identifier import digest_weights, get_section_setting, resolve_weights
from phonolid_recipe.rules.jobs import Wildcards, resolve_settings
from phonolid_recipe.run import abort_run, get_run

# Rule make_distillation_targets


def get_ld_directories(wildcards: Wildcards) -> list[str]:
    """Return the model and data directories of the GMM-HMM recognisers that align the transcripts."""
    return hmm.get_ld_directories(eleven_languages.get_settings())


def format_ld_options(wildcards: Wildcards) -> list[str]:
    """Return a `--recogniser` option for each of those recognisers."""
    return hmm.format_ld_options(eleven_languages.get_settings())


def get_ld_features(wildcards: Wildcards) -> list[str]:
    """Return the shards of the features of all those recognisers' training data."""
    return hmm.get_training_features(eleven_languages.get_settings() | {"recogniser": hmm.LI_RECOGNISER})


def get_untranscribed_data(wildcards: Wildcards) -> list[str]:
    """Return the data directories of the corpus's `more_speech`."""
    return [get_data_directory(dataset) for dataset in get_run().corpus.get("more_speech", ())]


def get_teacher_weights(wildcards: Wildcards) -> list[str]:
    """Return the arguments of the `--teacher` option."""
    return resolve_weights("network.teacher", get_section_setting("network", "teacher"))


def digest_teacher_weights(wildcards: Wildcards) -> str:
    """Return the digest of the teacher's weights."""
    return digest_weights(get_teacher_weights(wildcards))


# Rule make_rir_noise_bank


def get_room_count(wildcards: Wildcards) -> int:
    """Return the number of room impulse responses to simulate."""
    return get_section_setting("network", "rooms")


def find_noise_files(wildcards: Wildcards) -> list[str]:
    """Return the files that match the corpus's `noises` pattern, or [] if it has none."""
    pattern = get_run().corpus.get("noises")
    if pattern is None:
        return []
    matches = sorted(glob(pattern, root_dir=resolve_corpus_path(".")))  # noqa: PTH207 (the pattern may be absolute)
    if not matches:
        abort_run(f"No file matches `noises: {pattern}` in conf/{get_run().corpus_name}.yaml. Correct or remove it.")
    return [resolve_corpus_path(path) for path in matches]


def digest_noise_files(wildcards: Wildcards) -> str:
    """Return the digest of the noise recordings."""
    return digest_files(find_noise_files(wildcards))


# Rules train_network and recognisers


def get_round_directory(round_index: int | str) -> str:
    """Return the output directory of one round of training."""
    run = get_run()
    return f"{run.work_directory}/02_network/{run.experiment_prefix}round{round_index}"


def get_previous_round(wildcards: Wildcards) -> list[str]:
    """Return the directory of the round that the job's round starts from, or [] for the first."""
    round_index = int(resolve_settings(wildcards)["round_index"])
    return [get_round_directory(round_index - 1)] if round_index > 0 else []


def get_last_round(wildcards: Wildcards) -> str:
    """Return the directory of the final round."""
    return get_round_directory(len(_list_epoch_counts()) - 1)


def get_width(wildcards: Wildcards) -> int:
    """Return the network's hidden width."""
    return get_section_setting("network", "width")


def get_epoch_count(wildcards: Wildcards) -> int:
    """Return the number of epochs of the job's round."""
    return _list_epoch_counts()[int(resolve_settings(wildcards)["round_index"])]


def _list_epoch_counts() -> list[int]:
    epochs = get_section_setting("network", "epochs")
    return epochs if isinstance(epochs, list) else [epochs]
