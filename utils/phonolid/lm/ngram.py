"""Back-off n-gram models of any order over integer word ids. All log probabilities are natural logarithms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phonolid.common.stored_types import register_stored_type

TokenSequences = Sequence[np.ndarray]  # Each array holds the word ids of one sentence, without boundary symbols.

START_SYMBOL = "<s>"
END_SYMBOL = "</s>"
NOT_FOUND = -1  # The index of an n-gram that a model does not list.
_START_LOG_PROB = -99 * np.log(10)  # By ARPA convention, since the sentence start is never predicted.
_MIN_BACKOFF_MASS = 1e-12


@register_stored_type("NGram", words="words", keys="keys", log_probs="log_probs", backoffs="backoffs")
@dataclass(frozen=True)
class NGram:
    """A back-off n-gram model. Every attribute but `words` has one array per order, starting with the unigrams.

    Attributes:
        words: The vocabulary. The sentence start and end symbols have the two ids after it.
        keys: The sorted keys of the listed n-grams. A key is history_index × vocabulary_size + last_word_id, where
            history_index is the index of the history among the keys of the next lower order.
        log_probs: log P(last word | history) for each key.
        backoffs: The log back-off weight of each key, when that n-gram is a history.
    """

    words: tuple[str, ...]
    keys: tuple[np.ndarray, ...]
    log_probs: tuple[np.ndarray, ...]
    backoffs: tuple[np.ndarray, ...]

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self.keys)

    @property
    def start_id(self) -> int:
        """The word id of the sentence start."""
        return len(self.words)

    @property
    def end_id(self) -> int:
        """The word id of the sentence end."""
        return len(self.words) + 1

    @property
    def vocabulary_size(self) -> int:
        """The number of word ids, including the sentence start and end."""
        return len(self.words) + 2

    @cached_property
    def suffix_indices(self) -> list[np.ndarray]:
        """For each order, the index in the next lower order of each n-gram without its first word."""
        size = self.vocabulary_size
        indices = [np.zeros(size, np.int64)]
        for lower_order_keys, keys in zip(self.keys, self.keys[1:], strict=False):
            suffix_keys = indices[-1][keys // size] * size + keys % size
            indices.append(find_keys(lower_order_keys, suffix_keys))
        return indices

    def score_sequences(self, sequences: TokenSequences) -> np.ndarray:
        """Return the log probability of each of `sequences`, including its sentence end. Shape (len(sequences),)."""
        tokens, sequence_indices = _concatenate_sequences(sequences, self.start_id)
        ngram_indices = tokens
        scores = self.log_probs[0][tokens]
        for history_length in range(1, self.order):
            history_indices = _get_history_indices(ngram_indices, tokens, self.start_id)
            ngram_indices = find_keys(self.keys[history_length], history_indices * self.vocabulary_size + tokens)
            backoff_scores = scores + _take_or_zero(self.backoffs[history_length - 1], history_indices)
            listed_scores = _take_or_zero(self.log_probs[history_length], ngram_indices)
            scores = np.where(ngram_indices != NOT_FOUND, listed_scores, backoff_scores)
        return np.bincount(sequence_indices, np.where(tokens == self.start_id, 0, scores), len(sequences))

    def format_ngrams(self) -> Iterator[list[str]]:
        """Yield the n-grams of each order as space-separated words, in the order of `keys`."""
        size = self.vocabulary_size
        symbols = [*self.words, START_SYMBOL, END_SYMBOL]
        texts = symbols
        yield texts
        for keys in self.keys[1:]:
            texts = [f"{texts[key // size]} {symbols[key % size]}" for key in keys.tolist()]
            yield texts


def find_keys(sorted_keys: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index in `sorted_keys` of each of `queries`, or NOT_FOUND."""
    if not len(sorted_keys):
        return np.full(len(queries), NOT_FOUND)
    indices = np.searchsorted(sorted_keys, queries)
    return np.where(sorted_keys.take(indices, mode="clip") == queries, indices, NOT_FOUND)


def _concatenate_sequences(sequences: TokenSequences, start_id: int) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate `sequences`, each between a start and an end token. Also return each token's sequence index."""
    lengths = np.array([len(sequence) + 2 for sequence in sequences], np.int64)
    end_offsets = lengths.cumsum()
    tokens = np.zeros(lengths.sum(), np.int64)
    tokens[end_offsets - lengths] = start_id
    tokens[end_offsets - 1] = start_id + 1
    tokens[tokens < start_id] = np.concatenate([np.empty(0, np.int64), *sequences])
    return tokens, np.repeat(np.arange(len(sequences)), lengths)


def _get_history_indices(ngram_indices: np.ndarray, tokens: np.ndarray, start_id: int) -> np.ndarray:
    """Return the index of the n-gram that ends just before each token. A sentence start has no history."""
    return np.where(tokens == start_id, NOT_FOUND, np.roll(ngram_indices, 1))


def _take_or_zero(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `values[indices]`, with 0 where an index is NOT_FOUND."""
    if not len(values):
        return np.zeros(len(indices))
    return np.where(indices != NOT_FOUND, values.take(indices, mode="clip"), 0)


class NGramCounts:
    """The n-gram occurrences in a pool of sequences, from which models of any weighted subset can be estimated.

    Args:
        sequences: The pool.
        words: The vocabulary, which the ids in `sequences` index.
        order: The length of the longest n-grams.
    """

    def __init__(self, sequences: TokenSequences, words: Sequence[str], order: int) -> None:
        start_id = len(words)
        vocabulary_size = len(words) + 2
        tokens, sequence_indices = _concatenate_sequences(sequences, start_id)
        ngram_indices = tokens
        keys = [np.arange(vocabulary_size)]
        # For each order, the n-gram index and the sequence index of every occurrence.
        is_predicted = tokens != start_id
        self._occurrences = [(tokens[is_predicted], sequence_indices[is_predicted])]
        for _ in range(1, order):
            history_indices = _get_history_indices(ngram_indices, tokens, start_id)
            has_history = history_indices != NOT_FOUND
            occurrence_keys = (history_indices * vocabulary_size + tokens)[has_history]
            distinct_keys, occurrence_indices = np.unique(occurrence_keys, return_inverse=True)
            ngram_indices = np.full(len(tokens), NOT_FOUND)
            ngram_indices[has_history] = occurrence_indices
            keys.append(distinct_keys)
            self._occurrences.append((occurrence_indices, sequence_indices[has_history]))
        self._template = NGram(tuple(words), tuple(keys), log_probs=(), backoffs=())
        self._sequence_count = len(sequences)

    @cached_property
    def pooled_model(self) -> NGram:
        """The Witten–Bell model of the whole pool."""
        return self.estimate_model(np.ones(self._sequence_count))

    def estimate_model(self, sequence_weights: np.ndarray, pool_weight: float = 0.0) -> NGram:
        """Estimate P(w | h) = (c(h, w) + τ prior(w | h)) / (c(h) + τ).

        Args:
            sequence_weights: The weight of each sequence of the pool in the counts c, or a boolean mask.
            pool_weight: If 0, the smoothing is Witten–Bell: the prior is the next lower order, and τ is the number of
                distinct words after h. Otherwise τ is `pool_weight` for bigrams and above, and that prior is
                multiplied by the pooled model's ratio P(w | h) / P(w | h without its first word). The ratio captures
                the recogniser's effects that all languages share.

        Returns:
            A model that lists every n-gram of the pool.
        """
        template = self._template
        log_probs = []
        backoffs = []
        probs = np.array([1 / (template.vocabulary_size - 1)])  # Uniform over all ids but the sentence start.
        for history_length, keys in enumerate(template.keys):
            histories = keys // template.vocabulary_size
            history_count = len(probs)
            counts = self._sum_counts(history_length, sequence_weights)
            priors = probs[template.suffix_indices[history_length]]
            if pool_weight and history_length > 0:
                prior_weights = np.full(history_count, pool_weight)
                priors, prior_backoffs = self._adapt_priors_to_pool(priors, histories, history_length)
            else:
                prior_weights = np.maximum(np.bincount(histories, self._count_types(counts), history_count), 1)
                prior_backoffs = np.ones(history_count)
            totals = np.bincount(histories, counts, history_count) + prior_weights
            probs = (counts + prior_weights[histories] * priors) / totals[histories]
            log_probs.append(np.log(probs))
            backoffs.append(np.log(prior_weights / totals * prior_backoffs))
        log_probs[0][template.start_id] = _START_LOG_PROB
        # Each iteration computed the back-off weights of the next lower order. The highest order has none.
        return replace(template, log_probs=tuple(log_probs), backoffs=(*backoffs[1:], np.zeros(len(probs))))

    def _sum_counts(self, history_length: int, sequence_weights: np.ndarray) -> np.ndarray:
        """Return the weighted count of each listed n-gram whose history has `history_length` words."""
        ngram_indices, sequence_indices = self._occurrences[history_length]
        return np.bincount(ngram_indices, sequence_weights[sequence_indices], len(self._template.keys[history_length]))

    def _count_types(self, counts: np.ndarray) -> np.ndarray:
        """Return each n-gram's contribution to the number of distinct words after its history."""
        return counts > 0

    def _adapt_priors_to_pool(
        self, priors: np.ndarray, histories: np.ndarray, history_length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Multiply the lower-order `priors` by the pooled model's probability ratios, and renormalise each history.

        Returns:
            The prior of each listed n-gram, and for each history the factor of the lower order for unlisted words.
        """
        pool = self.pooled_model
        pool_backoffs = np.exp(pool.backoffs[history_length - 1])
        history_count = len(pool_backoffs)
        normalisers = pool_backoffs * np.maximum(1 - np.bincount(histories, priors, history_count), 0)
        lower_order_log_probs = pool.log_probs[history_length - 1][self._template.suffix_indices[history_length]]
        priors = priors * np.exp(pool.log_probs[history_length] - lower_order_log_probs)
        normalisers += np.bincount(histories, priors, history_count)
        return priors / normalisers[histories], pool_backoffs / normalisers


def interpolate_models(first: NGram, second: NGram) -> NGram:
    """Interpolate two models with equal weights.

    Args:
        first: A model from `NGramCounts.estimate_model`.
        second: Another model from the same `NGramCounts`, so that both list the same n-grams.

    Returns:
        A model with the mean probability for each listed n-gram, and back-off weights that renormalise each history.
    """
    log_probs = [
        np.logaddexp(first_log_probs, second_log_probs) - np.log(2)
        for first_log_probs, second_log_probs in zip(first.log_probs, second.log_probs, strict=True)
    ]
    backoffs = []
    for history_length in range(1, first.order):
        histories = first.keys[history_length] // first.vocabulary_size
        history_count = len(first.keys[history_length - 1])
        lower_order_log_probs = log_probs[history_length - 1][first.suffix_indices[history_length]]
        unlisted_mass = 1 - np.bincount(histories, np.exp(log_probs[history_length]), history_count)
        lower_order_mass = 1 - np.bincount(histories, np.exp(lower_order_log_probs), history_count)
        backoffs.append(
            np.log(np.maximum(unlisted_mass, _MIN_BACKOFF_MASS) / np.maximum(lower_order_mass, _MIN_BACKOFF_MASS))
        )
    return replace(first, log_probs=tuple(log_probs), backoffs=(*backoffs, first.backoffs[-1]))
