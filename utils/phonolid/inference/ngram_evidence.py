"""The phone n-grams that a model's scores depend on, with their times and their terms in a difference of two LLRs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from phonolid.acoustic.nnet.acoustic_model import FRAME_SECONDS
from phonolid.backend.wccn import WccnTransform
from phonolid.common.arrays import compute_weighted_mean
from phonolid.decoding.posteriors import compute_expected_bigram_counts
from phonolid.encoders.embedded import EmbeddedEncoder
from phonolid.encoders.phone_bigrams import LIKELIHOOD_FLOOR, PHONE_BIGRAMS
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.extractor import qualify_output_name
from phonolid.inference.identifier import Identifier

EMBEDDING_SOURCE_NAME = "embedding"

# A bigram's boundary posterior is summed over this many frames on each side, which are also its reported interval.
OCCURRENCE_RADIUS_FRAMES = 2
MIN_OCCURRENCE_POSTERIOR = 0.02
MIN_RELATIVE_OCCURRENCE_POSTERIOR = 0.5  # relative to the bigram's most probable occurrence in the recording


class Occurrence(NamedTuple):
    """The start and end of one occurrence of an n-gram in the recording, in seconds."""

    start: float
    end: float


@dataclass(frozen=True)
class NgramEvidence:
    """An n-gram that favours one language over another.

    Attributes:
        phones: Its phones. "sil" is a pause.
        source: "embedding" for a bigram feature of the embedding, or "text" for a term of the n-gram models of text.
        contribution: Its term in the difference of the two languages' scores, in nats.
        occurrences: Where it occurs, in time order.
    """

    phones: tuple[str, ...]
    source: str
    contribution: float
    occurrences: tuple[Occurrence, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, with rounded numbers."""
        return {
            "phones": list(self.phones),
            "source": self.source,
            "contribution": round(self.contribution, 4),
            "occurrences": [occurrence._asdict() for occurrence in self.occurrences],
        }


class SourceEvidence(NamedTuple):
    """The sum in nats of all n-gram terms of one source, and the n-grams that occur and have a positive term."""

    total_contribution: float
    ngrams: list[NgramEvidence]


class ChunkBigrams(NamedTuple):
    """The phone bigrams of one chunk. A column is an index into the bigrams that the transform keeps.

    Attributes:
        sqrt_frequencies: The features that the transform receives, shape (column_count,).
        columns: The column of each local maximum of a bigram's posterior, shape (peak_count,).
        posteriors: The posterior at each maximum, shape (peak_count,).
        times: The interval of each maximum in the recording, in seconds, shape (peak_count, 2).
    """

    sqrt_frequencies: np.ndarray
    columns: np.ndarray
    posteriors: np.ndarray
    times: np.ndarray


def get_frame_interval(chunk: SpeechChunk, start_frame: int, end_frame: int) -> Occurrence:
    """Return the interval in the recording of the network frames from `start_frame` up to `end_frame`."""
    start = chunk.audio.get_source_time(max(0, start_frame) * FRAME_SECONDS)
    end = chunk.audio.get_source_time(end_frame * FRAME_SECONDS, is_end=True)
    return Occurrence(round(start, 2), round(end, 2))


@dataclass(frozen=True)
class BigramAttribution:
    """Decomposes a difference of two PLDA LLRs, which is linear in the embedded network's phone bigram features.

    Attributes:
        model: A model whose first subsystem starts with those features.
        encoder: The model's embedded encoder.
        transform: The transform of that subsystem.
    """

    model: Identifier
    encoder: EmbeddedEncoder
    transform: WccnTransform

    @classmethod
    def from_model(cls, model: Identifier) -> BigramAttribution | None:
        """Return the attribution for `model`, or None if it does not use the embedded network's phone bigrams."""
        encoder = model.extractor.encoders[0]
        subsystem = model.extractor.subsystems[0]
        has_bigrams = subsystem.output_names[0] == qualify_output_name(EmbeddedEncoder.name, PHONE_BIGRAMS)
        if not (has_bigrams and isinstance(encoder, EmbeddedEncoder) and subsystem.transform):
            return None
        return cls(model, encoder, subsystem.transform)

    @cached_property
    def _all_bigrams(self) -> list[tuple[str, ...]]:
        return [bigram for phones in self.model.acoustic_model.phones for bigram in product(phones, repeat=2)]

    @cached_property
    def _bigram_indices(self) -> np.ndarray:
        """The indices in `_all_bigrams` of the transform's leading columns."""
        return self.transform.columns[self.transform.columns < len(self._all_bigrams)]

    def analyse_chunk(self, chunk: SpeechChunk) -> ChunkBigrams:
        """Return the bigram features of `chunk`, and the frames at which each bigram is probable."""
        sqrt_frequencies = self.encoder.encode(chunk, [chunk.full_window])[PHONE_BIGRAMS][0, self._bigram_indices]
        boundaries = [slice(frame, frame + 2) for frame in range(chunk.frame_count - 1)]
        counts = [
            compute_expected_bigram_counts(likelihoods + np.float32(LIKELIHOOD_FLOOR), self_loop_probs, boundaries)
            for likelihoods, self_loop_probs in self.encoder.compute_phone_loops(chunk)
        ]
        boundary_posteriors = np.hstack([matrix.reshape(len(boundaries), -1) for matrix in counts])
        boundary_posteriors = boundary_posteriors[:, self._bigram_indices]
        width = 2 * OCCURRENCE_RADIUS_FRAMES + 1
        posteriors = convolve1d(boundary_posteriors, np.ones(width), axis=0, mode="constant")
        is_peak = boundary_posteriors == maximum_filter1d(boundary_posteriors, width, axis=0)
        frames, columns = np.nonzero(is_peak & (posteriors >= MIN_OCCURRENCE_POSTERIOR))
        intervals = [
            get_frame_interval(chunk, frame - OCCURRENCE_RADIUS_FRAMES, frame + OCCURRENCE_RADIUS_FRAMES)
            for frame in range(1, chunk.frame_count)
        ]
        return ChunkBigrams(sqrt_frequencies, columns, posteriors[frames, columns], np.array(intervals)[frames])

    def attribute_margin(
        self, chunks: Sequence[ChunkBigrams], chunk_weights: np.ndarray, embedding_weights: np.ndarray
    ) -> SourceEvidence:
        """Return each bigram's term: its weight times the excess of its pooled feature over the background mean.

        The terms of equal bigrams of different recognisers are added. Bigrams of the unnamed, clustered units of the
        language-independent recogniser count only in the total.

        Args:
            chunks: The chunks of the trial.
            chunk_weights: The weight of each chunk in the trial's mean embedding, shape (len(chunks),).
            embedding_weights: The derivative of the margin with respect to the subsystem's embedding.
        """
        column_count = len(self._bigram_indices)
        features = np.array([chunk.sqrt_frequencies for chunk in chunks])
        excess = compute_weighted_mean(features, np.arange(len(chunks)), chunk_weights)
        excess -= self.transform.mean[:column_count]
        terms = self.transform.backpropagate_gradient(embedding_weights)[:column_count] * excess

        columns_by_bigram = defaultdict(list)
        for column, bigram_index in enumerate(self._bigram_indices.tolist()):
            bigram = self._all_bigrams[bigram_index]
            if excess[column] > 0 and not any(phone[-1].isdigit() for phone in bigram):
                columns_by_bigram[bigram].append(column)
        peak_columns = np.concatenate([chunk.columns for chunk in chunks])
        peak_posteriors = np.concatenate([chunk.posteriors for chunk in chunks])
        peak_times = np.vstack([chunk.times for chunk in chunks])
        order = np.argsort(peak_columns, kind="stable")
        peaks_by_column = np.split(order, np.searchsorted(peak_columns[order], np.arange(1, column_count)))
        ngrams = []
        for bigram, columns in columns_by_bigram.items():
            contribution = float(terms[columns].sum())
            peaks = np.concatenate([peaks_by_column[column] for column in columns])
            if contribution > 0 and len(peaks):
                occurrences = _select_occurrences(peak_times[peaks], peak_posteriors[peaks])
                ngrams.append(NgramEvidence(bigram, EMBEDDING_SOURCE_NAME, contribution, occurrences))
        return SourceEvidence(float(terms.sum()), ngrams)


def _select_occurrences(times: np.ndarray, posteriors: np.ndarray) -> tuple[Occurrence, ...]:
    """Return the probable intervals among `times`, shape (peak_count, 2), sorted and with overlapping ones merged."""
    occurrences: list[Occurrence] = []
    for start, end in sorted(times[posteriors >= MIN_RELATIVE_OCCURRENCE_POSTERIOR * posteriors.max()].tolist()):
        if occurrences and start < occurrences[-1].end:
            start = occurrences.pop().start
        occurrences.append(Occurrence(start, end))
    return tuple(occurrences)
