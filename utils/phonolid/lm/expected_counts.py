"""Bigram models from expected counts, such as those of a lattice. Sentence boundaries have no counts."""

from collections.abc import Sequence

import numpy as np

from phonolid.lm.ngram import NGram, NGramCounts


class ExpectedBigramCounts(NGramCounts):
    """The expected bigram counts of a pool of utterances. Its models list every bigram of two words.

    Args:
        bigram_counts: Shape (utterance_count, word_count, word_count). Element [u, a, b] counts word b after word a.
        words: The vocabulary.
    """

    def __init__(self, bigram_counts: np.ndarray, words: Sequence[str]) -> None:
        word_ids = np.arange(len(words))
        vocabulary_size = len(words) + 2
        bigram_keys = (word_ids[:, None] * vocabulary_size + word_ids).ravel()
        self._template = NGram(tuple(words), (np.arange(vocabulary_size), bigram_keys), log_probs=(), backoffs=())
        self._sequence_count = len(bigram_counts)
        unigram_counts = np.pad(bigram_counts.sum(axis=1), [(0, 0), (0, 2)])
        self._counts = (unigram_counts, bigram_counts.reshape(len(bigram_counts), len(bigram_keys)))

    def _sum_counts(self, history_length: int, sequence_weights: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(sequence_weights)
        counts = self._counts[history_length]
        return (sequence_weights[rows].astype(counts.dtype) @ counts[rows]).astype(float)

    def _count_types(self, counts: np.ndarray) -> np.ndarray:
        # Every expected count is positive, so one below 1 is taken as the probability that the n-gram occurred.
        return np.minimum(counts, 1)


def score_expected_counts(models: Sequence[NGram], bigram_counts: np.ndarray) -> np.ndarray:
    """Return the expected log probability of each utterance under each model, shape (utterance_count, model_count).

    Args:
        models: Bigrams from `ExpectedBigramCounts`.
        bigram_counts: Shape (utterance_count, word_count, word_count).
    """
    log_probs = np.column_stack([model.log_probs[1] for model in models])
    return bigram_counts.reshape(len(bigram_counts), len(log_probs)) @ log_probs
