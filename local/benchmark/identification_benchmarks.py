"""Language identification from file to result, compared with Whisper in PyTorch and in faster-whisper."""

import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from phonolid import train
from phonolid.audio import read_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.progress import logger
from phonolid.corpus import Utterance, read_kaldi
from phonolid.corpus.task import Task, group_rows_by_duration
from timing import Measurement, TableRow, make_table_row, measure_phonolid, measure_script
from wav_data import write_wav_data_directory

LONG_FILE_SECONDS = 30  # Whisper's input window, at which padding costs it nothing.
WHISPER_PACKAGES = ("torch==2.16.0", "transformers", "ctranslate2", "av", "soundfile")
BASELINE_SCRIPTS = {"whisper": "whisper_peer.py", "faster-whisper": "faster_whisper_peer.py"}


class Comparison(NamedTuple):
    """One row of the table: phonolid's model, the test set, and the baseline's implementation and model size."""

    model: str
    test_set: str
    baseline: str
    whisper_size: str


COMPARISONS = {
    "identify_faster_whisper": Comparison("default", "clips", "faster-whisper", "tiny"),
    "identify_sentences_faster_whisper": Comparison("default", "sentences", "faster-whisper", "tiny"),
    "identify_opus_faster_whisper": Comparison("default", "opus", "faster-whisper", "tiny"),
    "identify_neural_against_base": Comparison("neural", "clips", "faster-whisper", "base"),
    "identify": Comparison("default", "opus", "whisper", "tiny"),
    "identify_30s": Comparison("default", "long", "whisper", "tiny"),
    "identify_pprlm": Comparison("pprlm", "opus", "whisper", "tiny"),
    "identify_neural": Comparison("neural", "opus", "whisper", "tiny"),
}


def install_whisper_environment(directory: Path) -> Path:
    """Create a virtual environment with the Whisper baselines, unless it is up to date, and return its interpreter."""
    python = directory / "bin/python"
    marker_path = directory / "+".join(WHISPER_PACKAGES)
    if not marker_path.exists():
        logger.info("Installing PyTorch, Transformers and faster-whisper into %s. They may take gigabytes.", directory)
        subprocess.run([sys.executable, "-m", "venv", "--clear", directory], check=True)
        install_command = [str(python), "-m", "pip", "install", "--quiet"]
        subprocess.run([*install_command, *WHISPER_PACKAGES], check=True)
        # --no-deps omits ONNX Runtime, which has no build for this Python. Only the disabled VAD filter needs it.
        subprocess.run([*install_command, "--no-deps", "faster-whisper"], check=True)
        marker_path.touch()
    return python


def write_long_files(task: Task, test_mask: np.ndarray, work_directory: Path) -> list[Utterance]:
    """Concatenate each language's test utterances into WAV files of LONG_FILE_SECONDS."""
    long_utterances: list[Utterance] = []
    for language_index in range(len(task.languages)):
        language_rows = np.flatnonzero(test_mask & (task.labels == language_index)).tolist()
        for rows in group_rows_by_duration(language_rows, task.durations_seconds, LONG_FILE_SECONDS):
            samples = np.concatenate([read_audio(task.utterances[row].audio, SAMPLE_RATE) for row in rows])
            path = work_directory / f"long{len(long_utterances)}.wav"
            soundfile.write(path, samples[: LONG_FILE_SECONDS * SAMPLE_RATE], SAMPLE_RATE)
            long_utterances.append(replace(task.utterances[rows[0]], audio=str(path)))
    return long_utterances


def write_test_sets(task: Task, sentences_directory: Path | None, work_directory: Path) -> dict[str, float]:
    """Write `<test set>.json`, which maps audio paths to languages, for each test set.

    The sets are "clips" (the first split's test utterances), "opus" (the same in their original files), "long" (the
    same, concatenated) and, if `sentences_directory` is given, "sentences". All except "opus" are 16 kHz WAV files.

    Returns:
        The duration of each set in seconds.
    """
    test_mask = task.splits[0].test
    test_utterances = task.select_utterances(test_mask)
    test_sets: dict[str, Sequence[Utterance]] = {}
    audio_seconds = {}

    audio_seconds["clips"] = write_wav_data_directory(work_directory / "clips", test_utterances)
    test_sets["clips"] = read_kaldi(work_directory / "clips")
    audio_seconds["opus"] = audio_seconds["clips"]
    test_sets["opus"] = test_utterances
    test_sets["long"] = write_long_files(task, test_mask, work_directory)
    audio_seconds["long"] = LONG_FILE_SECONDS * len(test_sets["long"])
    if sentences_directory:
        sentences = read_kaldi(sentences_directory)
        audio_seconds["sentences"] = write_wav_data_directory(work_directory / "sentences", sentences)
        test_sets["sentences"] = read_kaldi(work_directory / "sentences")

    for name, utterances in test_sets.items():
        languages_by_path = {utterance.audio: utterance.language for utterance in utterances}
        (work_directory / f"{name}.json").write_text(json.dumps(languages_by_path), encoding="utf-8")
    return audio_seconds


def train_models(task: Task, work_directory: Path, jobs: int) -> dict[str, Path]:
    """Train the default model and, if its extra is installed, the `--neural` one, and return their absolute paths."""
    training_utterances = task.select_utterances(task.splits[0].non_test_mask)
    whisper_weights: dict[str, str | None] = {"default": None}
    if find_spec("safetensors"):
        whisper_weights["neural"] = "base"
    model_paths = {}
    for name, weights in whisper_weights.items():
        model, _ = train(training_utterances, neural=weights, jobs=jobs)
        model_paths[name] = work_directory.absolute() / f"{name}.phonolid"
        model.save(model_paths[name])
    return model_paths


def benchmark_against_whisper(
    task: Task, audio_seconds: Mapping[str, float], work_directory: Path, args: Namespace
) -> Iterator[TableRow]:
    """Yield a row for each of the COMPARISONS whose model and test set (a key of `audio_seconds`) exist."""
    python = install_whisper_environment(args.peers.absolute() / "whisper")
    model_paths = train_models(task, work_directory, args.jobs)
    if args.pprlm:
        model_paths["pprlm"] = args.pprlm.absolute()

    @cache
    def measure_whisper(baseline: str, whisper_size: str, test_set: str) -> tuple[Measurement, str]:
        return measure_script(python, BASELINE_SCRIPTS[baseline], work_directory, whisper_size, f"{test_set}.json")

    for name, (model, test_set, baseline, whisper_size) in COMPARISONS.items():
        if model in model_paths and test_set in audio_seconds:
            phonolid_result = measure_phonolid(work_directory, "identify", model_paths[model], f"{test_set}.json")
            baseline_result, compute_type = measure_whisper(baseline, whisper_size, test_set)
            note = f"{baseline} {whisper_size}, {compute_type}; {test_set}"
            yield make_table_row(name, audio_seconds[test_set], phonolid_result, baseline_result, note)
