"""The target `identify`: local/identify.smk."""

import shlex
from functools import cache
from pathlib import Path

from phonolid_recipe.digests import digest_files, digest_values
from phonolid_recipe.rules.datasets import digest_audio, task_data
from phonolid_recipe.rules.jobs import Wildcards, get_study_settings, list_shards
from phonolid_recipe.run import abort_on_error, abort_run, get_run
lazy from phonolid.corpus.inputs import list_input_files

DEFAULT_THREAD_COUNT = 4
NAME_DIGEST_LENGTH = 8


def get_output_directory() -> str:
    """Return the directory of the results. Its name depends on the input, the model and the options."""
    audio = _get_audio_path()
    name = "".join(character if character.isalnum() else "_" for character in audio.name)
    return f"exp/identify/{name}-{digest_values([format_arguments()])[:NAME_DIGEST_LENGTH]}"


def get_thread_count() -> int:
    """Return the number of cores of each shard's job."""
    return get_run().identify_settings.get("threads", DEFAULT_THREAD_COUNT)


def list_prepared_inputs(wildcards: Wildcards) -> list[str]:
    """Return the data directory that the recipe must prepare, unless the user names the audio."""
    return [] if "audio" in get_run().identify_settings else [_get_task_directory()]


def list_shard_directories(wildcards: Wildcards) -> list[str]:
    """Return the output directory of every shard."""
    return list_shards(f"{get_output_directory()}/shard")


def format_arguments(wildcards: Wildcards | None = None) -> str:
    """Return the arguments of `phonolid identify` that all shards share, quoted as for a shell."""
    settings = get_run().identify_settings
    arguments = [str(_get_audio_path())]
    if "model" in settings:
        arguments.append(f"--model={_get_absolute_path(settings['model'])}")
    if settings.get("languages"):
        arguments.append(f"--languages={','.join(settings['languages'])}")
    for key in ("max_seconds", "min_confidence"):
        if key in settings:
            arguments.append(f"--{key.replace('_', '-')}={settings[key]}")
    arguments += [f"--{key}" for key in ("neural", "timeline") if settings.get(key)]
    if get_run().allow_commands:
        arguments.append("--allow-commands")
    return shlex.join(arguments)


def digest_inputs(wildcards: Wildcards) -> str:
    """Return a digest that changes with the audio or the model. It also names the checkpoints."""
    return _compute_input_digest()


@cache
def _compute_input_digest() -> str:
    settings = get_run().identify_settings
    for key in ("audio", "model"):
        if key in settings and not _get_absolute_path(settings[key]).exists():
            abort_run(f'--config: identify.{key} is "{settings[key]}", which does not exist. Check the path.')
    model_paths = [_get_absolute_path(settings["model"])] if "model" in settings else []
    if "audio" not in settings:
        task_name = get_study_settings("identifier")["task"]
        return digest_values([digest_audio({"dataset": task_name}), digest_files(model_paths)])
    with abort_on_error():
        audio_states = [_get_file_state(path) for path in list_input_files([str(_get_audio_path())])]
    return digest_values([audio_states, digest_files(model_paths)])


def _get_file_state(path: Path) -> tuple[object, ...]:
    try:
        status = path.stat()
    except OSError:  # the job reports it
        return (str(path),)
    return str(path), status.st_size, status.st_mtime_ns


def _get_audio_path() -> Path:
    return _get_absolute_path(get_run().identify_settings.get("audio") or _get_task_directory())


def _get_task_directory() -> str:
    return task_data(get_study_settings("identifier"))


def _get_absolute_path(path: str) -> Path:
    return Path(path).expanduser().absolute()
