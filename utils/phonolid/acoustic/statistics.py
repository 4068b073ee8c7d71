"""Accumulation of the sufficient statistics from which a GMM-HMM is re-estimated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.alignment import align_uniformly, align_utterance
from phonolid.acoustic.gmm import DiagonalGmmSet, PackedGmms, Scratch, fill_tile, score_state
from phonolid.acoustic.recogniser import SILENCE, Recogniser
from phonolid.common.errors import TrainingError
from phonolid.kernels.jit import kernel
from phonolid.kernels.simd import LANE_COUNT

# Moments are accumulated as integer multiples of this step. Such sums are exact, so the division of the data into
# shards cannot change the model.
FIXED_POINT_STEP = 2.0**-14
MIN_RELATIVE_LIKELIHOOD = 0.02  # relative to the state's best Gaussian: a less likely one gets the posterior 0
MAX_SAMPLED_FRAMES = 1_000_000


class TranscribedUtterance(NamedTuple):
    """An utterance for acoustic training.

    Attributes:
        id: The key of its features.
        phones: The phone ids of its transcript, with optional silences.
        frame_count: The length of its features.
    """

    id: str
    phones: np.ndarray
    frame_count: int

    @property
    def non_silence_phones(self) -> np.ndarray:
        """The phone ids without the silences."""
        return self.phones[self.phones != SILENCE]


@dataclass(frozen=True)
class SufficientStatistics:
    """The statistics of a set of aligned utterances. Those of disjoint sets can be added.

    Attributes:
        moments: The posterior-weighted sums of x, x² and 1, shape (gaussian_count, 2 * dimension + 1).
        state_frame_counts: The frames aligned to each state, shape (state_count,).
        state_entry_counts: The number of times that each state was entered, shape (state_count,).
        score: The total log-likelihood of the alignments.
        unaligned_ids: The utterances that could not be aligned.
    """

    moments: np.ndarray
    state_frame_counts: np.ndarray
    state_entry_counts: np.ndarray
    score: float
    unaligned_ids: tuple[str, ...]

    def __add__(self, other: SufficientStatistics) -> SufficientStatistics:
        return SufficientStatistics(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def write(self, path: Path) -> None:
        """Write a NumPy .npz file. Its keys are a file format, and do not follow the attribute names."""
        np.savez(
            path,
            moments=self.moments,
            frames=self.state_frame_counts,
            visits=self.state_entry_counts,
            score=self.score,
            skipped=self.unaligned_ids,
        )

    @classmethod
    def read(cls, path: Path) -> SufficientStatistics:
        """Read the output of `write`."""
        with np.load(path) as file:
            return cls(file["moments"], file["frames"], file["visits"], float(file["score"]), tuple(file["skipped"]))

    @property
    def occupancies(self) -> np.ndarray:
        """The zeroth-order statistics, shape (gaussian_count, 1)."""
        return self.moments[:, -1:]

    @property
    def first_order_sums(self) -> np.ndarray:
        """The sums of x, shape (gaussian_count, dimension)."""
        return self.moments[:, : self.moments.shape[1] // 2]

    @property
    def second_order_sums(self) -> np.ndarray:
        """The sums of x², shape (gaussian_count, dimension)."""
        return self.moments[:, self.moments.shape[1] // 2 : -1]


def accumulate_statistics(
    recogniser: Recogniser,
    utterances: Iterable[TranscribedUtterance],
    features: Mapping[str, np.ndarray],
    *,
    uniform_alignment: bool = False,
) -> SufficientStatistics:
    """Align each utterance, and accumulate its frames into the Gaussians of their states.

    Args:
        recogniser: The current model.
        utterances: The training data.
        features: The front end's output for each utterance id.
        uniform_alignment: Whether to use `align_uniformly`, as the first pass of a flat start does.
    """
    scratch = recogniser.gmms.allocate_scratch()
    scores = []
    unaligned_ids = []

    def generate_alignments() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for utterance in utterances:
            frames = recogniser.transform_features(features[utterance.id])
            if uniform_alignment:
                alignment = align_uniformly(recogniser, frames, utterance.phones)
            else:
                alignment = align_utterance(recogniser, frames, utterance.phones, scratch)
            if alignment is None:
                unaligned_ids.append(utterance.id)
            else:
                scores.append(alignment.score)
                yield frames, alignment.states

    statistics = accumulate_aligned_frames(recogniser.gmms, generate_alignments())
    return replace(statistics, score=sum(scores), unaligned_ids=tuple(unaligned_ids))


def accumulate_aligned_frames(
    gmms: DiagonalGmmSet, alignments: Iterable[tuple[np.ndarray, np.ndarray]]
) -> SufficientStatistics:
    """Accumulate statistics from frames whose states are known. The result's score is 0.

    Args:
        gmms: Gives the posteriors of the Gaussians within a state.
        alignments: Pairs of features, shape (frame_count, dimension), and state indices, shape (frame_count,).
    """
    gaussian_count, dimension = gmms.means.shape
    moments = np.zeros((gaussian_count, 2 * dimension + 1))
    frame_counts = np.zeros(len(gmms.sizes), np.int64)
    entry_counts = np.zeros(len(gmms.sizes), np.int64)
    scratch = gmms.allocate_scratch()
    for frames, states in alignments:
        _accumulate_frames(
            frames, states, gmms.packed, gmms.state_offsets, scratch, moments, frame_counts, entry_counts
        )
    return SufficientStatistics(moments * FIXED_POINT_STEP, frame_counts, entry_counts, 0.0, ())


def sample_aligned_frames(
    recogniser: Recogniser, utterances: Sequence[TranscribedUtterance], features: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Align an evenly spaced subset of `utterances` that has up to about MAX_SAMPLED_FRAMES, so that it fits in memory.

    Returns:
        The features without the semi-tied transform, shape (frame_count, dimension), and each frame's state index.

    Raises:
        TrainingError: No utterance of the subset can be aligned.
    """
    stride = 1 + sum(utterance.frame_count for utterance in utterances) // MAX_SAMPLED_FRAMES
    scratch = recogniser.gmms.allocate_scratch()
    aligned_frames = []
    aligned_states = []
    for utterance in utterances[::stride]:
        frames = features[utterance.id]
        alignment = align_utterance(recogniser, recogniser.transform_features(frames), utterance.phones, scratch)
        if alignment is not None:
            aligned_frames.append(frames)
            aligned_states.append(alignment.states)
    if not aligned_frames:
        raise TrainingError(
            f"None of {len(utterances[::stride])} utterances can be aligned. Check that the transcripts match the "
            "audio and use the recogniser's phones."
        )
    return np.concatenate(aligned_frames), np.concatenate(aligned_states)


@kernel
def _accumulate_frames(
    features: np.ndarray,
    states: np.ndarray,
    packed: PackedGmms,
    state_offsets: np.ndarray,
    scratch: Scratch,
    moments: np.ndarray,
    frame_counts: np.ndarray,
    entry_counts: np.ndarray,
) -> None:
    """Add one utterance to `moments`, in units of FIXED_POINT_STEP, and to `frame_counts` and `entry_counts`."""
    likelihoods = scratch.component_likelihoods
    dimension = features.shape[1]
    frame_moments = np.ones(2 * dimension + 1, np.float32)
    for t in range(len(features)):
        state = states[t]
        lane = t % LANE_COUNT
        is_entry = t == 0 or state != states[t - 1]
        frame_counts[state] += 1
        entry_counts[state] += is_entry
        if lane == 0:
            fill_tile(features, t, packed, scratch)
        if lane == 0 or is_entry:
            score_state(state, packed, scratch)
        for d in range(dimension):
            value = features[t, d]
            frame_moments[d] = value
            frame_moments[dimension + d] = value * value
        component_count = state_offsets[state + 1] - state_offsets[state]
        total_likelihood = 0.0
        for component in range(component_count):
            if likelihoods[component, lane] > MIN_RELATIVE_LIKELIHOOD:
                total_likelihood += likelihoods[component, lane]
        for component in range(component_count):
            if likelihoods[component, lane] > MIN_RELATIVE_LIKELIHOOD:
                weight = np.float32(likelihoods[component, lane] / total_likelihood / FIXED_POINT_STEP)
                row = moments[state_offsets[state] + component]
                for column in range(len(frame_moments)):
                    row[column] += np.rint(weight * frame_moments[column])
