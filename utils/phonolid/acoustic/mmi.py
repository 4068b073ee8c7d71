"""Discriminative training of the GMM means by frame-level maximum mutual information (MMI)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.acoustic.recogniser import SILENCE, Recogniser
from phonolid.acoustic.statistics import TranscribedUtterance, accumulate_aligned_frames, sample_aligned_frames
from phonolid.common.probability import softmax

BLOCK_FRAMES = 10_000  # bounds the memory for state posteriors


@dataclass(frozen=True)
class MmiOptions:
    """Settings of `train_mmi`.

    Attributes:
        acoustic_scale: Multiplies the log-likelihoods in the state posteriors.
        ebw_smoothing_frames: The extended Baum–Welch constant D is a Gaussian's denominator occupancy plus this.
        silence_stride: Only one silence frame in this many is used.
    """

    acoustic_scale: float = 0.35
    ebw_smoothing_frames: float = 10
    silence_stride: int = 4


DEFAULT_MMI_OPTIONS = MmiOptions()


def train_mmi(
    recogniser: Recogniser,
    utterances: Sequence[TranscribedUtterance],
    features: Mapping[str, np.ndarray],
    passes: int,
    *,
    options: MmiOptions = DEFAULT_MMI_OPTIONS,
) -> Recogniser:
    """Update the means by extended Baum–Welch (EBW), on a fixed alignment of a subset of the data.

    The numerator statistics come from the aligned states. The denominator statistics come from one state per frame,
    which is sampled from the frame's state posteriors.

    Args:
        recogniser: A maximum-likelihood model.
        utterances: The training data.
        features: The front end's output for each utterance id.
        passes: The number of updates.
        options: The scales and smoothing constants.

    Returns:
        `recogniser` with the new means.
    """
    frames, reference_states = sample_aligned_frames(recogniser, utterances, features)
    is_speech = reference_states % len(recogniser.phones) != SILENCE
    selected_mask = is_speech | (np.arange(len(frames)) % options.silence_stride == 0)
    frames = recogniser.transform_features(frames[selected_mask])
    reference_states = reference_states[selected_mask]
    gmms = recogniser.gmms
    log_priors = np.log(np.bincount(reference_states, minlength=len(gmms.sizes)) + 1)
    rng = np.random.default_rng(0)
    for _ in range(passes):
        # Unselected frames consume a draw too, so that a shifted silence boundary changes no other frame's draw.
        draws = rng.random((len(selected_mask), 1))[selected_mask]
        competing_states = _sample_states(gmms, frames, log_priors, options.acoustic_scale, draws)
        numerator = accumulate_aligned_frames(gmms, [(frames, reference_states)])
        denominator = accumulate_aligned_frames(gmms, [(frames, competing_states)])
        smoothing = denominator.occupancies + options.ebw_smoothing_frames
        sums = numerator.first_order_sums - denominator.first_order_sums + smoothing * gmms.means
        occupancies = numerator.occupancies - denominator.occupancies + smoothing
        gmms = replace(gmms, means=(sums / occupancies).astype(np.float32))
    return replace(recogniser, gmms=gmms)


def _sample_states(
    gmms: DiagonalGmmSet, frames: np.ndarray, log_priors: np.ndarray, acoustic_scale: float, draws: np.ndarray
) -> np.ndarray:
    """Sample a state for each frame from its posteriors, by inverting their CDF at `draws`, shape (frame_count, 1)."""
    states = []
    for start in range(0, len(frames), BLOCK_FRAMES):
        block = slice(start, start + BLOCK_FRAMES)
        posteriors = softmax(acoustic_scale * gmms.compute_log_likelihoods(frames[block]) + log_priors)
        states.append((posteriors.cumsum(axis=1)[:, :-1] < draws[block]).sum(axis=1))
    return np.concatenate(states)
