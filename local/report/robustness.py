#!/usr/bin/env python3
"""Measure the robustness of the models from `phonolid train`.

The tests cover telephone channels, trial duration, recordings that switch language, and out-of-set languages.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from scipy.signal import butter, sosfilt

from phonolid import Evaluation, Identifier, evaluate
from phonolid.audio import resample_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.parallel import map_in_order
from phonolid.common.progress import track_progress
from phonolid.corpus import stream_utterance
from phonolid.corpus.task import Task
from phonolid.scoring.trials import Trials
from phonolid.training.corpus_embedding import embed_corpus
from phonolid.training.model_setup import fit_missing_transforms, make_empty_model
from phonolid.training.trainer import enrol_and_cross_validate
from phonolid_recipe.stage import Stage, write_results_atomically
from plain_tables import write_table

MIN_CONFIDENT_PROBABILITY = 0.9
MIN_TURN_SECONDS = 15
TURN_COUNT = 4  # In a two-language recording.
LONG_TRIAL_SECONDS = 45

TELEPHONE_SAMPLE_RATE = 8000
TELEPHONE_BAND_HZ = (300, 3400)
TELEPHONE_FILTER_ORDER = 6
TELEPHONE_PEAK_AMPLITUDE = 0.7

ATTENUATED_GAIN = 0.05  # −26 dB.
ATTENUATED_SAMPLE_RATE = 44100
LEADING_SILENCE_SECONDS = 5

Measurements = Iterator[tuple[str, float]]  # A value of the `measure` column, and one trial's result from 0 to 1.
Channel = Callable[[np.ndarray, Path], Path]  # Writes degraded samples to a file in a directory, and returns its path.


def write_telephone_recording(samples: np.ndarray, directory: Path, *, codec: str, output_sample_rate: int) -> Path:
    """Filter `samples` to the telephone band, encode them as the soundfile subtype `codec`, and write a WAV file."""
    band_pass = butter(TELEPHONE_FILTER_ORDER, TELEPHONE_BAND_HZ, "bandpass", fs=SAMPLE_RATE, output="sos")
    narrowband = resample_audio(sosfilt(band_pass, samples).astype(np.float32), SAMPLE_RATE, TELEPHONE_SAMPLE_RATE)
    path = directory / "telephone.wav"
    soundfile.write(
        path, TELEPHONE_PEAK_AMPLITUDE * narrowband / np.abs(narrowband).max(), TELEPHONE_SAMPLE_RATE, codec
    )
    if output_sample_rate != TELEPHONE_SAMPLE_RATE:
        decoded, _ = soundfile.read(path, dtype="float32")
        soundfile.write(path, resample_audio(decoded, TELEPHONE_SAMPLE_RATE, output_sample_rate), output_sample_rate)
    return path


def write_attenuated_recording(samples: np.ndarray, directory: Path) -> Path:
    """Write a FLAC file with a lower level, a different sample rate and leading silence."""
    attenuated = ATTENUATED_GAIN * resample_audio(samples, SAMPLE_RATE, ATTENUATED_SAMPLE_RATE)
    padded = np.pad(attenuated, (LEADING_SILENCE_SECONDS * ATTENUATED_SAMPLE_RATE, 0))
    path = directory / "attenuated.flac"
    soundfile.write(path, padded, ATTENUATED_SAMPLE_RATE)
    return path


MU_LAW_CHANNEL = partial(write_telephone_recording, codec="ULAW", output_sample_rate=TELEPHONE_SAMPLE_RATE)
GSM_CHANNEL = partial(write_telephone_recording, codec="GSM610", output_sample_rate=SAMPLE_RATE)
TELEPHONE_CHANNELS = {"μ-law at 8 kHz": MU_LAW_CHANNEL, "GSM, stored at 16 kHz": GSM_CHANNEL}


def train_split_models(task: Task, args: Namespace) -> Iterator[tuple[Identifier, np.ndarray]]:
    """Yield each split's model and test mask.

    This calls the steps of `phonolid.train` separately, so that the audio is embedded once for all splits.
    """
    empty_model, embeddings = embed_corpus(make_empty_model(neural=args.neural), task.utterances, jobs=args.jobs)
    for split in track_progress(task.splits, "splits"):
        training_rows = np.flatnonzero(split.non_test_mask[embeddings.utterance_indices])
        model, transformed_embeddings = fit_missing_transforms(empty_model, embeddings, training_rows)
        trained_model, _, _ = enrol_and_cross_validate(model, transformed_embeddings, training_rows)
        yield trained_model, split.test


def read_samples(task: Task, rows: Sequence[int]) -> np.ndarray:
    """Return the concatenated samples of the utterances with these indices."""
    return np.concatenate([block for row in rows for block in stream_utterance(task.utterances[row], SAMPLE_RATE)])


def identify_through_channel(channel: Channel, model: Identifier, samples: np.ndarray) -> str | None:
    """Return the predicted language of `samples` after they pass through `channel`."""
    with TemporaryDirectory() as directory:
        return model.identify(channel(samples, Path(directory)), jobs=1).language


def measure_channels(model: Identifier, task: Task, rows: Sequence[int]) -> Measurements:
    """Measure errors on clean and telephone audio, and whether attenuation changes a confident result."""
    samples = read_samples(task, rows)
    reference = task.utterances[rows[0]].language
    clean_result = model.identify(samples, SAMPLE_RATE, jobs=1)
    yield "utterances wrong", clean_result.language != reference
    for name, channel in TELEPHONE_CHANNELS.items():
        yield f"utterances wrong by telephone, {name}", identify_through_channel(channel, model, samples) != reference
    if max(clean_result.probabilities.values(), default=0) >= MIN_CONFIDENT_PROBABILITY:
        is_changed = identify_through_channel(write_attenuated_recording, model, samples) != clean_result.language
        yield "confident answers changed by −26 dB, FLAC at 44.1 kHz and 5 s of leading silence", is_changed


def generate_two_language_trials(task: Task, test_mask: np.ndarray) -> Iterator[list[int]]:
    """Yield the utterance indices of one recording per language, which alternates with the next language."""
    language_count = len(task.languages)
    turns_by_language = [
        task.make_trials(test_mask & (task.labels == index), MIN_TURN_SECONDS) for index in range(language_count)
    ]
    for index, first_turns in enumerate(turns_by_language):
        second_turns = turns_by_language[(index + 1) % language_count]
        turns = [turn for pair in zip(first_turns, second_turns, strict=False) for turn in pair][:TURN_COUNT]
        if len(turns) == TURN_COUNT:
            yield [row for turn in turns for row in turn]


def measure_diarisation(model: Identifier, task: Task, rows: Sequence[int]) -> Measurements:
    """Measure the fraction of the timeline's samples whose label is the language of their utterance."""
    clips = [read_samples(task, [row]) for row in rows]
    result = model.identify(np.concatenate(clips), SAMPLE_RATE, jobs=1)
    sample_languages = np.repeat([task.utterances[row].language for row in rows], [len(clip) for clip in clips])
    correct_masks = [
        sample_languages[int(segment.start * SAMPLE_RATE) : int(segment.end * SAMPLE_RATE)] == segment.language
        for segment in result.timeline
    ]
    yield "speech labelled rightly in two-language recordings", float(np.concatenate(correct_masks).mean())


def measure_false_alarms(model: Identifier, task: Task, rows: Sequence[int]) -> Measurements:
    """Measure false language switches and false out-of-set decisions on a long recording in one enrolled language."""
    samples = read_samples(task, rows)
    result = model.identify(samples, SAMPLE_RATE, jobs=1)
    yield "45 s one-language recordings with a switch", result.mixed
    yield "45 s recordings taken for unknown", result.language is None
    telephone_language = identify_through_channel(GSM_CHANNEL, model, samples)
    yield "45 s recordings taken for unknown, by GSM telephone", telephone_language is None


def measure_rejection(model: Identifier, task: Task, rows: Sequence[int]) -> Measurements:
    """Measure whether a long recording is rejected as out-of-set. `task` has either all enrolled languages or none."""
    language_set = "its own" if set(task.languages) == set(model.languages) else "other"
    is_rejected = model.identify(read_samples(task, rows), SAMPLE_RATE, jobs=1).language is None
    model_name = "-".join(model.languages)
    yield f"{model_name} model: 45 s recordings in {language_set} languages that are unknown", is_rejected


def make_open_set_tasks(main_task: Task, pair_task: Task, third_language: str) -> tuple[Task, Task]:
    """Return a task of `pair_task`'s languages plus `third_language`, and a task of `main_task`'s other languages."""
    third_mask = main_task.labels == main_task.languages.index(third_language)
    in_set_task = Task(
        pair_task.utterances + main_task.select_utterances(third_mask),
        np.append(pair_task.durations_seconds, main_task.durations_seconds[third_mask]),
        (*pair_task.languages, third_language),
    )
    out_of_set_languages = tuple(sorted(set(main_task.languages) - set(in_set_task.languages)))
    return in_set_task, Task(main_task.utterances, main_task.durations_seconds, out_of_set_languages)


def pool_splits(split_trials: Sequence[Trials]) -> Trials:
    """Concatenate the trials of several splits."""
    return replace(
        split_trials[0],
        names=[name for trials in split_trials for name in trials.names],
        speakers=[speakers for trials in split_trials for speakers in trials.speakers],
        labels=np.concatenate([trials.labels for trials in split_trials]),
        scores=np.concatenate([trials.scores for trials in split_trials]),
    )


def main(args: Namespace, output_directory: Path) -> None:
    main_task = Task.read(args.data)
    pair_task = Task.read(args.pair)
    values_by_measure = defaultdict(list)
    trials_by_duration = defaultdict(list)

    def run_measurements(
        measure: Callable[[Identifier, Task, Sequence[int]], Measurements],
        model: Identifier,
        task: Task,
        trials: Iterable[Sequence[int]],
    ) -> None:
        for measurements in map_in_order(lambda rows: list(measure(model, task, rows)), trials, args.jobs, fork=True):
            for name, value in measurements:
                values_by_measure[name].append(value)

    for model, test_mask in train_split_models(main_task, args):
        for trials in evaluate(model, main_task.select_utterances(test_mask), jobs=args.jobs).trials:
            trials_by_duration[trials.duration].append(trials)
        run_measurements(measure_channels, model, main_task, [[row] for row in np.flatnonzero(test_mask).tolist()])
        run_measurements(measure_diarisation, model, main_task, generate_two_language_trials(main_task, test_mask))
        run_measurements(measure_false_alarms, model, main_task, main_task.make_trials(test_mask, LONG_TRIAL_SECONDS))

    in_set_task, out_of_set_task = make_open_set_tasks(main_task, pair_task, args.third)
    in_set_models = train_split_models(in_set_task, args)
    for (model, in_set_mask), out_of_set_split in zip(in_set_models, out_of_set_task.splits, strict=False):
        for task, test_mask in ((in_set_task, in_set_mask), (out_of_set_task, out_of_set_split.test)):
            run_measurements(measure_rejection, model, task, task.make_trials(test_mask, LONG_TRIAL_SECONDS))

    measure_rows = [
        {"measure": name, "trials": len(values), "percent": round(100 * np.mean(values), 1)}
        for name, values in values_by_measure.items()
    ]
    write_table(
        output_directory,
        measure_rows,
        title="Channels, language switches and out-of-set languages",
        corpus_description=args.speech,
        caption="The long recordings concatenate held-out utterances, so they mix speakers.",
    )
    duration_rows = Evaluation([pool_splits(split_trials) for split_trials in trials_by_duration.values()]).rows()
    write_table(
        output_directory,
        duration_rows,
        title="By duration",
        corpus_description=args.speech,
        caption="Durations of 1 to 3 s count detected speech only. Durations of 10 to 45 s include pauses.",
        stem="table.durations",
    )


if __name__ == "__main__":
    stage = Stage(__doc__, "--neural --jobs --speech data")
    stage.add_argument(
        "--pair",
        type=Path,
        required=True,
        metavar="DATA",
        help="Train the out-of-set test's model on this data directory, which has two languages that the main task "
        "does not have.",
    )
    stage.add_argument(
        "--third",
        default="fr",
        metavar="LANGUAGE",
        help="Also enrol this language of the main task in that model. The default is %(default)s.",
    )
    stage.run(main, write_results_atomically)
