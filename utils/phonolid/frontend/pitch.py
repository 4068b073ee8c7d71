"""Pitch tracking by harmonic comb correlation with the low FFT bins, smoothed by a Viterbi search."""

from functools import cache

import numpy as np

from phonolid.common.constants import SAMPLE_RATE
from phonolid.frontend.spectrum import PRE_EMPHASIS
from phonolid.kernels.jit import kernel

PITCH_BIN_COUNT = 52  # the FFT bins up to 1,600 Hz
PITCH_FEATURE_COUNT = 3
CANDIDATE_PITCHES_HZ = np.geomspace(65, 650, 64)
# Element n is the cost of a jump of n candidates between consecutive frames.
TRANSITION_COSTS = np.arange(len(CANDIDATE_PITCHES_HZ), dtype=np.float32) * np.float32(0.04)


def compute_pitch_features(low_bin_power: np.ndarray, bin_width_hz: float) -> np.ndarray:
    """Compute the voicing, the log pitch relative to the chunk's mean, and the slope of the log pitch.

    Args:
        low_bin_power: The pre-emphasised power spectrum, shape (frame_count, PITCH_BIN_COUNT).
        bin_width_hz: The spacing of its bins.

    Returns:
        Shape (frame_count, PITCH_FEATURE_COUNT). The last two columns tend to 0 in unvoiced frames.
    """
    de_emphasis, combs = _make_harmonic_combs(bin_width_hz)
    compressed_spectra = np.sqrt(np.sqrt(low_bin_power)) * de_emphasis
    norms = np.sqrt(np.einsum("tb,tb->t", compressed_spectra, compressed_spectra))[:, None]
    salience = compressed_spectra @ combs / (norms + np.float32(0.3 * norms.mean() + 1e-20))
    log_pitch, voicing = _track_pitch(salience, TRANSITION_COSTS)
    mean_log_pitch = np.average(log_pitch, weights=voicing**2 + np.float32(1e-6))
    relative_pitch = np.clip((log_pitch - mean_log_pitch) / 5, -3, 3)
    pitch_slope = np.clip(np.diff(log_pitch, prepend=log_pitch[0]), -2, 2)
    voicing_gate = np.minimum(1.5 * voicing, 1)
    return np.column_stack([2 * voicing - 1, voicing_gate * relative_pitch, voicing_gate * pitch_slope])


@cache
def _make_harmonic_combs(bin_width_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Return weights that undo the pre-emphasis, and a comb per pitch, shape (PITCH_BIN_COUNT, candidate_count)."""
    frequencies_hz = np.arange(PITCH_BIN_COUNT) * bin_width_hz
    harmonic_numbers = frequencies_hz[:, None] / CANDIDATE_PITCHES_HZ
    combs = np.cos(2 * np.pi * harmonic_numbers) * (harmonic_numbers > 0.25)
    combs /= np.sqrt(np.maximum(harmonic_numbers, 0.75))
    combs *= np.sqrt(np.hanning(2 * PITCH_BIN_COUNT)[PITCH_BIN_COUNT:, None])
    combs -= combs.mean(axis=0)
    de_emphasis = np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * frequencies_hz / SAMPLE_RATE)) ** -0.5
    return de_emphasis.astype(np.float32), (3 * combs / np.linalg.norm(combs, axis=0)).astype(np.float32)


@kernel
def _track_pitch(salience: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Find the Viterbi path through `salience`, shape (frame_count, candidate_count).

    Returns:
        Shape (2, frame_count): the candidate index, refined by parabolic interpolation, and its salience.
    """
    frame_count, candidate_count = salience.shape
    scores = salience.copy()
    # The cost is linear in the jump, so two running maxima give every candidate's best predecessor score.
    best_below = np.empty(candidate_count, np.float32)
    best_above = np.empty(candidate_count, np.float32)
    for t in range(1, frame_count):
        prefix_max = np.float32(-np.inf)
        suffix_max = np.float32(-np.inf)
        for p in range(candidate_count):
            q = candidate_count - 1 - p
            prefix_max = max(prefix_max, scores[t - 1, p] + costs[p])
            best_below[p] = prefix_max
            suffix_max = max(suffix_max, scores[t - 1, q] - costs[q])
            best_above[q] = suffix_max
        for p in range(candidate_count):
            scores[t, p] += max(best_below[p] - costs[p], best_above[p] + costs[p])

    track = np.empty((2, frame_count), np.float32)
    p = scores[-1].argmax()
    for t in range(frame_count - 1, -1, -1):
        below = salience[t, max(p - 1, 0)]
        peak = salience[t, p]
        above = salience[t, min(p + 1, candidate_count - 1)]
        track[0, t] = p + min(max((above - below) / (2 * max(2 * peak - below - above, 1e-3)), -0.5), 0.5)
        track[1, t] = max(peak, 0)
        current_cost = costs[p]
        best_score = scores[t - 1, p]
        for q in range(candidate_count):
            score = scores[t - 1, q] - np.abs(costs[q] - current_cost)
            if score > best_score:
                p = q
                best_score = score
    return track
