"""The distillation dataset: clean speech and its teacher's targets on disk, served as batches of augmented clips."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.nnet.network import SUBSAMPLING_FACTOR
from phonolid.acoustic.recogniser import SILENCE
from phonolid.augmentation.distillation_policy import ClipAugmenter
from phonolid.augmentation.effects import change_speed
from phonolid.common.constants import SAMPLE_RATE
from phonolid.frontend.features import FRAMES_PER_SECOND
from phonolid.frontend.filterbank import Filterbank

TEACHER_HOP_SAMPLES = 320
FEATURE_HOP_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND
OUTPUT_HOP_SAMPLES = SUBSAMPLING_FACTOR * FEATURE_HOP_SAMPLES
METADATA_FILE_NAME = "metadata.json"
# Raw arrays with one row per teacher frame: the audio, the phone posteriors and the frame embeddings.
DATASET_FILE_DTYPES = {"samples": np.int16, "posteriors": np.float16, "description": np.float16}
PRIOR_SAMPLE_FRAMES = 200_000
MAX_SYNTHETIC_CLIPS_PER_GENERATOR = 160


@dataclass(frozen=True)
class SamplingOptions:
    """How `DistillationDataset` draws clips.

    Attributes:
        clip_frame_counts: The clip length of consecutive batches, in output frames of the network. The cycle repeats.
        batch_frames: The total output frames of a batch.
        non_speech_fraction: The probability that a clip has no speech.
        language_balancing_exponent: A language with n times as much speech is drawn n ** (1 − this) times as often.
        min_clip_coverage: An utterance is drawn only for clips of which its speech fills at least this fraction.
        short_utterance_boost: One that is too short for the longest clips gets this weight in the shorter clips.
        min_silence_posterior: Leading and trailing frames whose silence posterior exceeds this are trimmed.
        trim_padding_frames: The teacher frames of silence that trimming leaves at each end.
        babble_utterance_count: The number of utterances that are summed to make babble noise.
    """

    clip_frame_counts: tuple[int, ...] = (128, 64, 128, 32, 128, 64, 128)
    batch_frames: int = 4096
    non_speech_fraction: float = 0.08
    language_balancing_exponent: float = 0.2
    min_clip_coverage: float = 0.85
    short_utterance_boost: float = 6
    min_silence_posterior: float = 0.3
    trim_padding_frames: int = 12
    babble_utterance_count: int = 5


DEFAULT_SAMPLING_OPTIONS = SamplingOptions()


class Batch(NamedTuple):
    """The input and targets of one training step. A single clip has the same fields without the first axis."""

    features: np.ndarray  # (batch_size, SUBSAMPLING_FACTOR * frame_count, dimension)
    phone_posteriors: np.ndarray  # (batch_size, frame_count, phones of all recognisers)
    frame_embeddings: np.ndarray  # (batch_size, frame_count, embedding_dimension)
    speech_labels: np.ndarray  # (batch_size, frame_count): 1 throughout a speech clip, including its pauses


class DistillationDataset:
    """An unbounded sequence of batches. `dataset[n]` depends only on n and `seed`, so training can resume at any step.

    Args:
        directory: Holds METADATA_FILE_NAME and the files of DATASET_FILE_DTYPES.
        impulse_responses: Room impulse responses at SAMPLE_RATE.
        noises: Noise recordings at SAMPLE_RATE.
        seed: Seeds all random draws.
        options: The clip lengths and sampling weights.

    Attributes:
        names: The name of each recogniser.
        phones: The inventory of each recogniser.
        priors: The mean posterior of each phone of all recognisers.
        output_count: The outputs that the network needs: the phones, one for speech, and the frame embedding.
        batches_per_epoch: The number of batches that together are as long as the corpus.
    """

    def __init__(
        self,
        directory: Path,
        impulse_responses: Sequence[np.ndarray],
        noises: Sequence[np.ndarray],
        seed: int = 0,
        *,
        options: SamplingOptions = DEFAULT_SAMPLING_OPTIONS,
    ) -> None:
        metadata = json.loads((directory / METADATA_FILE_NAME).read_bytes())
        self._seed = seed
        self._options = options
        self._front_end = Filterbank()
        self._frame_counts = np.array(metadata["frames"])  # of each utterance, in teacher frames
        self._first_rows = np.cumsum(self._frame_counts) - self._frame_counts
        row_count = self._frame_counts.sum()
        self._samples, self._phone_posteriors, self._frame_embeddings = (
            np.asarray(np.memmap(directory / name, dtype, "r")).reshape(row_count, -1)
            for name, dtype in DATASET_FILE_DTYPES.items()
        )

        self.names = tuple(metadata["names"])
        self.phones = tuple(map(tuple, metadata["phones"]))
        prior_stride = 1 + row_count // PRIOR_SAMPLE_FRAMES
        self.priors = self._phone_posteriors[::prior_stride].mean(axis=0, dtype=np.float32) + 1e-5
        self.output_count = self._phone_posteriors.shape[1] + 1 + self._frame_embeddings.shape[1]
        batch_samples = options.batch_frames * OUTPUT_HOP_SAMPLES
        self.batches_per_epoch = max(1, round(row_count * TEACHER_HOP_SAMPLES / batch_samples))

        self._silence_columns = np.cumsum([0, *map(len, self.phones)])[:-1] + SILENCE
        is_speech = self._phone_posteriors[:, self._silence_columns[-1]] <= options.min_silence_posterior
        speech_masks = np.split(is_speech, self._first_rows[1:])
        self._speech_spans = np.array([_find_speech_span(mask, options.trim_padding_frames) for mask in speech_masks])
        speech_lengths = np.where([mask.any() for mask in speech_masks], np.diff(self._speech_spans)[:, 0], 0)
        self._cumulative_weights = _compute_cumulative_weights(speech_lengths, metadata["languages"], options)
        clips_per_generator = min(MAX_SYNTHETIC_CLIPS_PER_GENERATOR, self.batches_per_epoch)
        self._augmenter = ClipAugmenter(impulse_responses, noises, clips_per_generator)

    def __getitem__(self, batch_index: int) -> Batch:
        options = self._options
        rng = np.random.default_rng([batch_index, self._seed])
        frame_count = options.clip_frame_counts[batch_index % len(options.clip_frame_counts)]
        clips = []
        for _ in range(options.batch_frames // frame_count):
            if rng.random() < options.non_speech_fraction:
                clips.append(self._make_non_speech_clip(frame_count, rng))
            else:
                clips.append(self._make_speech_clip(frame_count, rng))
        return Batch(*map(np.stack, zip(*clips, strict=True)))

    def _make_speech_clip(self, frame_count: int, rng: np.random.Generator) -> Batch:
        cumulative_weights = self._cumulative_weights[frame_count]
        utterance_index = int(np.searchsorted(cumulative_weights, rng.random() * cumulative_weights[-1]))
        utterance_frames = self._frame_counts[utterance_index]
        clip_teacher_frames = frame_count * OUTPUT_HOP_SAMPLES / TEACHER_HOP_SAMPLES

        # Speed perturbation changes both the voice and the tempo. The feature hop then sets the tempo independently,
        # though never so fast that the clip would need more audio than the utterance has.
        speed = self._augmenter.draw_speed(rng)
        requested_tempo = min(self._augmenter.draw_tempo(rng), utterance_frames / clip_teacher_frames)
        hop_samples = max(1, int(FEATURE_HOP_SAMPLES * requested_tempo / speed))
        tempo = hop_samples * speed / FEATURE_HOP_SAMPLES
        source_frames = int(clip_teacher_frames * tempo)

        # The excerpt lies within the speech, or contains it if the speech is shorter.
        speech_start, speech_end = self._speech_spans[utterance_index]
        earliest_start, latest_start = sorted((speech_start, speech_end - source_frames))
        drawn_start = rng.integers(earliest_start, latest_start + 1)
        start_frame = int(np.clip(drawn_start, 0, max(0, utterance_frames - source_frames)))
        # The five extra frames cover the last analysis window.
        samples = self._read_samples(utterance_index, start_frame, (source_frames + 5) * TEACHER_HOP_SAMPLES)
        samples = self._augmenter.augment_speech(change_speed(samples, speed), self._draw_babble, rng)
        features = self._compute_features(samples, frame_count, rng, hop_samples)

        # Each output frame takes its targets from the teacher frame that is nearest to its centre.
        middle_feature_frames = SUBSAMPLING_FACTOR * np.arange(frame_count) + 1
        centre_samples = middle_feature_frames * hop_samples + self._front_end.window_seconds * SAMPLE_RATE / 2
        teacher_frames = start_frame + np.rint(centre_samples * speed / TEACHER_HOP_SAMPLES)
        rows = self._first_rows[utterance_index] + np.minimum(teacher_frames, utterance_frames - 1).astype(int)
        return Batch(
            features,
            self._phone_posteriors[rows].astype(np.float32),
            self._frame_embeddings[rows].astype(np.float32),
            np.ones(frame_count, np.float32),
        )

    def _make_non_speech_clip(self, frame_count: int, rng: np.random.Generator) -> Batch:
        # The four extra hops cover the last analysis window.
        samples = self._augmenter.generate_non_speech(frame_count * OUTPUT_HOP_SAMPLES + 4 * FEATURE_HOP_SAMPLES, rng)
        phone_posteriors = np.zeros((frame_count, self._phone_posteriors.shape[1]), np.float32)
        phone_posteriors[:, self._silence_columns] = 1
        return Batch(
            self._compute_features(samples, frame_count, rng),
            phone_posteriors,
            np.zeros((frame_count, self._frame_embeddings.shape[1]), np.float32),
            np.zeros(frame_count, np.float32),
        )

    def _compute_features(
        self, samples: np.ndarray, frame_count: int, rng: np.random.Generator, hop_samples: int = FEATURE_HOP_SAMPLES
    ) -> np.ndarray:
        """Return the augmented features for `frame_count` output frames."""
        features = self._front_end(samples, hop_samples)[: SUBSAMPLING_FACTOR * frame_count]
        self._augmenter.augment_features(features, self._front_end.band_count, rng)
        return features

    def _read_samples(self, utterance_index: int, start_frame: int, sample_count: int) -> np.ndarray:
        """Read audio from teacher frame `start_frame`, with reflection padding past the end of the utterance."""
        utterance_rows = self._samples[self._first_rows[utterance_index] :][: self._frame_counts[utterance_index]]
        samples = utterance_rows[start_frame:].ravel()[:sample_count]
        return np.pad(samples, (0, sample_count - len(samples)), "symmetric").astype(np.float32)

    def _draw_babble(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        utterance_indices = rng.choice(len(self._frame_counts), self._options.babble_utterance_count)
        excerpts = [
            self._read_samples(index, self._speech_spans[index, 0], sample_count) for index in utterance_indices
        ]
        return np.sum(excerpts, axis=0)


def _find_speech_span(speech_mask: np.ndarray, padding_frames: int) -> tuple[int, int]:
    """Return the padded span from the first to the last speech frame, or the whole utterance if it has none."""
    start = int(speech_mask.argmax())
    end = len(speech_mask) - int(speech_mask[::-1].argmax())
    return max(0, start - padding_frames), min(len(speech_mask), end + padding_frames)


def _compute_cumulative_weights(
    speech_lengths: np.ndarray, languages: Sequence[str], options: SamplingOptions
) -> dict[int, np.ndarray]:
    """Return, for each clip length, the cumulative sum of the utterances' sampling weights.

    Args:
        speech_lengths: The trimmed length of each utterance, in teacher frames.
        languages: The language of each utterance.
        options: The clip lengths and weights.
    """
    _, language_indices = np.unique(languages, return_inverse=True)
    language_lengths = np.bincount(language_indices, speech_lengths)[language_indices]
    weights = speech_lengths * (language_lengths + 1.0) ** -options.language_balancing_exponent
    eligible_masks = {
        frame_count: speech_lengths
        >= options.min_clip_coverage * frame_count * OUTPUT_HOP_SAMPLES / TEACHER_HOP_SAMPLES
        for frame_count in options.clip_frame_counts
    }
    weights *= np.where(eligible_masks[max(eligible_masks)], 1, options.short_utterance_boost)
    # The 1e-9 lets a corpus in which no utterance is eligible still be sampled.
    return {frame_count: np.cumsum(weights * (mask + 1e-9)) for frame_count, mask in eligible_masks.items()}
