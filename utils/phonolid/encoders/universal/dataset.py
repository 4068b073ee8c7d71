"""The training data of the phone heads: both encoders' frames on disk, and batches that need no padding."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.nnet.network import SUBSAMPLING_FACTOR
from phonolid.common.archive import save_archive
from phonolid.common.errors import TrainingError
from phonolid.encoders.universal.networks import (
    FRAME_SAMPLES,
    INPUT_SHIFTS,
    MAX_WINDOW_FRAMES,
    compute_embedded_frames,
    select_whisper_layers,
)
from phonolid.encoders.whisper.encoder import WhisperEncoder

METADATA_FILENAME = "dataset.json"
ENCODER_FILENAME = "whisper.phonolid"  # identifies the weights that computed the frames
MIN_SPEECH_FRAMES = 10
MARGIN_SAMPLES = 3200  # the silence that is kept before and after the speech
PHONES_PER_FRAME_RANGE = (0.06, 0.75)  # 2 to 25 phones a second. Any other rate indicates a wrong transcript.

# The utterances of a batch are resampled in time to one of these lengths, which also perturbs their tempo.
# The lengths are even, so that each is a whole number of Whisper's frames.
BUCKET_FRAME_COUNTS = 2 * np.geomspace(16, 320, 22).round().astype(int)
MAX_LOG_TEMPO = 0.12
BATCH_FRAME_COUNT = 2048
LANGUAGE_BALANCE_EXPONENT = 0.2  # a language with n times the speech is sampled n ** (1 − this) times as often


class EncodedUtterance(NamedTuple):
    """A transcribed utterance.

    Attributes:
        language: The espeak-ng voice that read the transcript.
        phone_ids: The transcript, as indices into an inventory whose index 0 is the blank.
        frames: Each encoder's frames, shape (frame_count, width), by the keys of INPUT_SHIFTS.
    """

    language: str
    phone_ids: list[int]
    frames: dict[str, np.ndarray]


class Batch(NamedTuple):
    """The input and targets of one update.

    Attributes:
        inputs: The encoder's frames, shape (batch_size, input_frame_count, input_width).
        embedded_frames: The embedded network's frames, shape (batch_size, frame_count, width), for distillation.
        phone_ids: The transcripts, concatenated.
        phone_counts: The length of each transcript.
    """

    inputs: np.ndarray
    embedded_frames: np.ndarray
    phone_ids: np.ndarray
    phone_counts: np.ndarray


def encode_speech(
    samples: np.ndarray, acoustic_model: AcousticModel, encoder: WhisperEncoder
) -> dict[str, np.ndarray] | None:
    """Trim the silence around an utterance, and run both encoders.

    Args:
        samples: The utterance at 16 kHz.
        acoustic_model: The embedded network, which also finds the speech.
        encoder: Whisper.

    Returns:
        The value of `EncodedUtterance.frames`, or None if the speech is too short or too long.
    """
    speech_frames = np.flatnonzero(acoustic_model(samples).non_silence_posteriors > 0.5)
    if not len(speech_frames):
        return None
    start_frame = speech_frames[0]
    end_frame = speech_frames[-1] + 2
    if not MIN_SPEECH_FRAMES <= end_frame - start_frame <= MAX_WINDOW_FRAMES:
        return None
    speech = samples[max(0, start_frame * FRAME_SAMPLES - MARGIN_SAMPLES) : end_frame * FRAME_SAMPLES + MARGIN_SAMPLES]
    return {
        "embedded": compute_embedded_frames(acoustic_model, speech),
        "whisper": select_whisper_layers(encoder.compute_layer_outputs(speech)),
    }


def write_dataset(
    directory: Path, phones: tuple[str, ...], encoder: WhisperEncoder, utterances: Iterable[EncodedUtterance]
) -> None:
    """Write `utterances`, their inventory `phones` and the identity of their `encoder` to `directory`.

    An utterance whose speaking rate is outside PHONES_PER_FRAME_RANGE is skipped.
    """
    min_rate, max_rate = PHONES_PER_FRAME_RANGE
    save_archive(directory / ENCODER_FILENAME, encoder)
    records = []
    with ExitStack() as stack:
        files = {size: stack.enter_context((directory / size).open("wb")) for size in INPUT_SHIFTS}
        for utterance in utterances:
            if not min_rate <= len(utterance.phone_ids) / len(utterance.frames["embedded"]) <= max_rate:
                continue
            for size, file in files.items():
                file.write(utterance.frames[size].astype(np.float16, copy=False).data)
            frame_counts = {size: len(frames) for size, frames in utterance.frames.items()}
            records.append({"language": utterance.language, "phone_ids": utterance.phone_ids, "frames": frame_counts})
    (directory / METADATA_FILENAME).write_text(json.dumps({"phones": phones, "utterances": records}), encoding="utf-8")


class HeadDataset:
    """The batches for one head. Batch n is the same on every run, so training can resume at any step.

    Args:
        directory: The output of `write_dataset`.
        size: The encoder, "embedded" or "whisper".

    Raises:
        TrainingError: If no utterance has a usable duration.
    """

    def __init__(self, directory: Path, size: str) -> None:
        metadata = json.loads((directory / METADATA_FILENAME).read_text(encoding="utf-8"))
        records = metadata["utterances"]
        frame_counts = np.array([record["frames"]["embedded"] for record in records])
        is_in_bucket = np.abs(np.log(frame_counts / BUCKET_FRAME_COUNTS[:, None])) <= MAX_LOG_TEMPO
        if not is_in_bucket.any():
            raise TrainingError(
                f"{directory}: none of the {len(records)} transcribed utterances has 1 to 20 s of speech. "
                "Add such utterances, in languages that espeak-ng can read."
            )
        self.phones: tuple[str, ...] = tuple(metadata["phones"])
        self.size = size
        self.batches_per_epoch = max(1, round(frame_counts.sum() / BATCH_FRAME_COUNT))
        self._transcripts = [record["phone_ids"] for record in records]
        self._inputs = _map_frames(directory / size, [record["frames"][size] for record in records])
        self._embedded_frames = _map_frames(directory / "embedded", frame_counts.tolist())

        voices, language_indices = np.unique([record["language"] for record in records], return_inverse=True)
        self.voices: tuple[str, ...] = tuple(voices.tolist())
        language_frame_counts = np.bincount(language_indices, frame_counts)[language_indices]
        weights = frame_counts * language_frame_counts**-LANGUAGE_BALANCE_EXPONENT
        self._sampling_weights = is_in_bucket * weights / np.maximum(is_in_bucket.sum(axis=0), 1)

    def compute_input_statistics(self, max_utterance_count: int = 150) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of the input frames of evenly spaced utterances."""
        frames = np.vstack(self._inputs[:: -(-len(self._inputs) // max_utterance_count)], dtype=np.float32)
        return frames.mean(axis=0), frames.std(axis=0)

    def __getitem__(self, batch_index: int) -> Batch:
        rng = np.random.default_rng(batch_index)
        bucket_weights = self._sampling_weights.sum(axis=1)
        bucket = rng.choice(len(bucket_weights), p=bucket_weights / bucket_weights.sum())
        frame_count = BUCKET_FRAME_COUNTS[bucket]
        input_frame_count = frame_count * SUBSAMPLING_FACTOR // INPUT_SHIFTS[self.size]
        utterance_probs = self._sampling_weights[bucket] / bucket_weights[bucket]
        indices = rng.choice(len(utterance_probs), round(BATCH_FRAME_COUNT / frame_count), p=utterance_probs)
        return Batch(
            np.stack([_resample_frames(self._inputs[index], input_frame_count) for index in indices]),
            np.stack([_resample_frames(self._embedded_frames[index], frame_count) for index in indices]),
            np.concatenate([self._transcripts[index] for index in indices]),
            np.array([len(self._transcripts[index]) for index in indices]),
        )


def _map_frames(path: Path, frame_counts: list[int]) -> list[np.ndarray]:
    """Return a memory-mapped array for each utterance."""
    frames = np.asarray(np.memmap(path, np.float16, "r")).reshape(sum(frame_counts), -1)
    return np.split(frames, np.cumsum(frame_counts)[:-1])


def _resample_frames(frames: np.ndarray, frame_count: int) -> np.ndarray:
    """Repeat or drop evenly spaced frames, so that `frame_count` remain."""
    return frames[((np.arange(frame_count) + 0.5) * len(frames) / frame_count).astype(int)]
