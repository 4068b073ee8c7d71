"""Phonotactic embeddings: the square roots of a recogniser's expected phone bigram frequencies."""

from collections.abc import Sequence

import numpy as np

from phonolid.acoustic.recogniser import SILENCE
from phonolid.decoding.posteriors import compute_expected_bigram_counts
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.kernels.jit import kernel

PHONE_BIGRAMS = "phone_bigrams"  # the name of this output
LIKELIHOOD_FLOOR = 1e-12  # keeps at least one path through every frame


@kernel
def _convert_to_sqrt_frequencies(counts: np.ndarray) -> None:
    """Replace each row of `counts` by the square roots of its relative frequencies."""
    for row in range(len(counts)):
        total = np.float32(1e-9)
        for column in range(counts.shape[1]):
            total += counts[row, column]
        for column in range(counts.shape[1]):
            counts[row, column] = np.sqrt(counts[row, column] / total)


def embed_phone_bigrams(
    chunk: SpeechChunk, windows: Sequence[slice], likelihoods: np.ndarray, self_loop_probs: np.ndarray
) -> np.ndarray:
    """Return the square-root bigram frequencies of each window, by forward–backward over the free phone loop.

    Args:
        chunk: The chunk that `windows` refer to.
        windows: Slices of the chunk's network frames.
        likelihoods: Shape (frame_count, states_per_phone, phone_count), at any frame rate.
        self_loop_probs: Shape (states_per_phone, phone_count).

    Returns:
        Shape (len(windows), phone_count²). The silence–silence bigram is excluded.
    """
    floored = likelihoods + np.float32(LIKELIHOOD_FLOOR)
    counts = compute_expected_bigram_counts(floored, self_loop_probs, chunk.rescale_windows(windows, len(likelihoods)))
    counts[:, SILENCE, SILENCE] = 0
    embeddings = counts.reshape(len(counts), -1)
    _convert_to_sqrt_frequencies(embeddings)
    return embeddings
