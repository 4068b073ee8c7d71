"""Expected phone bigram counts from the forward–backward algorithm on the free phone loop."""

from collections.abc import Sequence

import numpy as np

from phonolid.kernels.jit import kernel


def compute_expected_bigram_counts(
    likelihoods: np.ndarray, self_loop_probs: np.ndarray, windows: Sequence[slice]
) -> np.ndarray:
    """Compute the expected count of each phone bigram in each window, under the posterior over all paths.

    In a free phone loop, the paths before and after a phone boundary are conditionally independent, so the counts of
    a window are one matrix product.

    Args:
        likelihoods: Linear likelihoods, shape (frame_count, states_per_phone, phone_count).
        self_loop_probs: Shape (states_per_phone, phone_count).
        windows: Ranges of frames.

    Returns:
        float32 counts, shape (window_count, phone_count, phone_count). Element [w, a, b] is the expected number of
        times that phone b follows phone a within window w.
    """
    frame_count, _, phone_count = likelihoods.shape
    exit_probs, entry_probs = np.empty((2, frame_count, phone_count), np.float32)
    likelihoods = np.require(likelihoods, np.float32, ["C", "W"])
    self_loop_probs = np.require(self_loop_probs, np.float32, ["C", "W"])
    _run_forward_backward(likelihoods, self_loop_probs, exit_probs, entry_probs)
    counts = np.empty((len(windows), phone_count, phone_count), np.float32)
    for window_counts, window in zip(counts, windows, strict=True):
        np.matmul(exit_probs[window][:-1].T, entry_probs[window][1:], out=window_counts)
    return counts


@kernel
def _run_forward_backward(
    likelihoods: np.ndarray, self_loop_probs: np.ndarray, exit_probs: np.ndarray, entry_probs: np.ndarray
) -> None:
    """Fill `exit_probs` and `entry_probs`, shape (frame_count, phone_count), with scaled α and β at phone boundaries.

    exit_probs[t, a] × entry_probs[t + 1, b] is the posterior that phone a ends in frame t and phone b follows it.
    A path may end in any state.
    """
    frame_count, states_per_phone, phone_count = likelihoods.shape
    # The first row of `alpha` and the last row of `beta` are a non-emitting boundary state, which removes all
    # branches from the inner loops. `forward_probs` has the same rows as `alpha`.
    alpha = np.zeros((states_per_phone + 1, phone_count))
    beta = np.ones((states_per_phone + 1, phone_count))
    forward_probs = np.ones((states_per_phone + 1, phone_count))
    scales = np.empty(frame_count)
    # An array assignment would add two seconds to numba's compile time.
    for state, phone in np.ndindex(states_per_phone, phone_count):
        forward_probs[state + 1, phone] -= self_loop_probs[state, phone]

    boundary_prob = 1.0
    scale = 1.0
    for frame in range(frame_count):
        alpha[0] = boundary_prob / phone_count
        alpha_sum = 0.0
        for row in range(states_per_phone, 0, -1):
            for phone in range(phone_count):
                incoming_prob = (
                    alpha[row, phone] * self_loop_probs[row - 1, phone]
                    + alpha[row - 1, phone] * forward_probs[row - 1, phone]
                )
                alpha[row, phone] = incoming_prob * likelihoods[frame, row - 1, phone] * scale
                alpha_sum += alpha[row, phone]
        scale = 1 / alpha_sum
        scales[frame] = scale
        boundary_prob = 0.0
        for phone in range(phone_count):
            boundary_prob += alpha[states_per_phone, phone] * forward_probs[states_per_phone, phone]
            exit_probs[frame, phone] = alpha[states_per_phone, phone] * forward_probs[states_per_phone, phone] * scale

    for frame in range(frame_count - 1, -1, -1):
        for state in range(states_per_phone):
            for phone in range(phone_count):
                beta[state, phone] *= likelihoods[frame, state, phone] * scales[frame]
        boundary_prob = 0.0
        for phone in range(phone_count):
            entry_probs[frame, phone] = beta[0, phone] / phone_count
            boundary_prob += beta[0, phone] / phone_count
        beta[states_per_phone] = boundary_prob
        for state in range(states_per_phone):
            for phone in range(phone_count):
                beta[state, phone] = (
                    self_loop_probs[state, phone] * beta[state, phone]
                    + forward_probs[state + 1, phone] * beta[state + 1, phone]
                )
