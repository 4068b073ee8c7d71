"""Semi-tied covariances (Gales, 1999): a global linear feature transform under which diagonal Gaussians fit best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.acoustic.recogniser import SILENCE, Recogniser
from phonolid.acoustic.statistics import TranscribedUtterance, sample_aligned_frames

COVARIANCE_PRIOR_FRAMES = 20  # the weight of the global covariance in each state's covariance
ITERATION_COUNT = 10


def estimate_semi_tied_transform(covariances: np.ndarray, frame_counts: np.ndarray) -> np.ndarray:
    """Estimate the maximum-likelihood transform by Gales's row-by-row update.

    Args:
        covariances: The full covariance of each state, shape (state_count, dimension, dimension).
        frame_counts: The weight of each state, shape (state_count,).

    Returns:
        Shape (dimension, dimension).
    """
    transform = np.eye(covariances.shape[1])
    for _ in range(ITERATION_COUNT):
        for row_index, row in enumerate(transform):
            variances = row @ covariances @ row
            weighted_covariance = np.tensordot(frame_counts / variances, covariances, 1)
            cofactors = np.linalg.inv(transform)[:, row_index]
            direction = np.linalg.solve(weighted_covariance, cofactors)
            transform[row_index] = direction * np.sqrt(frame_counts.sum() / (cofactors @ direction))
    return transform


def initialise_semi_tied_model(
    recogniser: Recogniser, utterances: Sequence[TranscribedUtterance], features: Mapping[str, np.ndarray]
) -> Recogniser:
    """Estimate the semi-tied transform from the non-silence states of a trained recogniser.

    Args:
        recogniser: Aligns the data.
        utterances: The training data.
        features: The front end's output for each utterance id.

    Returns:
        A recogniser with the transform and one Gaussian per state, from which training can grow the mixtures again.
    """
    frames, aligned_states = sample_aligned_frames(recogniser, utterances, features)
    frames = frames.astype(float)
    state_count = recogniser.self_loop_probs.size
    dimension = frames.shape[1]
    frame_counts = np.bincount(aligned_states, minlength=state_count)
    prior_scatter = COVARIANCE_PRIOR_FRAMES * np.cov(frames.T)
    means = np.empty((state_count, dimension))
    covariances = np.empty((state_count, dimension, dimension))
    for state, frame_count in enumerate(frame_counts):
        state_frames = frames[aligned_states == state]
        means[state] = state_frames.sum(axis=0) / max(1, frame_count)
        residuals = state_frames - means[state]
        covariances[state] = (residuals.T @ residuals + prior_scatter) / (frame_count + COVARIANCE_PRIOR_FRAMES)

    is_speech_state = np.arange(state_count) % len(recogniser.phones) != SILENCE
    transform = estimate_semi_tied_transform(covariances, frame_counts * is_speech_state)
    gmms = DiagonalGmmSet(
        sizes=np.ones(state_count, np.int64),
        weights=np.ones(state_count, np.float32),
        means=(means @ transform.T).astype(np.float32),
        variances=np.einsum("ia,sab,ib->si", transform, covariances, transform).astype(np.float32),
    )
    return replace(recogniser, gmms=gmms, semi_tied_transform=transform.astype(np.float32))
