"""An interpolated Witten–Bell n-gram model of one phone sequence, as a dense deterministic automaton.

Unlike `NGram`, it needs no back-off at search time, and it is small enough to build whenever a model is loaded.
"""

from typing import NamedTuple

import numpy as np

MIN_BACKOFF_MASS = 1e-6  # gives a history that ends the text the distribution of its suffix


class NgramAutomaton(NamedTuple):
    """A state is a history, and state 0 is the empty one. A label is an index into `vocabulary`.

    Attributes:
        vocabulary: The sorted phone ids that occur in the text, shape (label_count,).
        arc_weights: P(label | state), float32, shape (state_count, label_count).
        next_states: The longest history that is a suffix of the state's and the label, int32, of the same shape.
        last_labels: The last label of each history, shape (state_count,). It is 0 for state 0.
    """

    vocabulary: np.ndarray
    arc_weights: np.ndarray
    next_states: np.ndarray
    last_labels: np.ndarray


def build_ngram_automaton(
    phone_ids: np.ndarray, unigram_prior: np.ndarray, *, order: int, backoff_scale: float, min_history_count: int
) -> NgramAutomaton:
    """Estimate the model.

    Args:
        phone_ids: The text, shape (token_count,).
        unigram_prior: The distribution to which unigrams back off, indexed by phone id. Its mass on phones that are
            not in the text is lost.
        order: The length of the longest n-grams, at least 2.
        backoff_scale: The pseudo-count of the lower order for each distinct successor. It is 1 in Witten–Bell.
        min_history_count: A history of several phones needs this many occurrences to become a state.
    """
    vocabulary, labels = np.unique(phone_ids, return_inverse=True)
    label_count = len(vocabulary)

    def estimate_probs(states: np.ndarray, successors: np.ndarray, lower_order_probs: np.ndarray) -> np.ndarray:
        flat_counts = np.bincount(states * label_count + successors, minlength=lower_order_probs.size)
        counts = flat_counts.reshape(lower_order_probs.shape).astype(np.float32)
        backoff_mass = backoff_scale * (counts > 0).sum(axis=1, keepdims=True, dtype=np.float32) + MIN_BACKOFF_MASS
        return (counts + backoff_mass * lower_order_probs) / (counts.sum(axis=1, keepdims=True) + backoff_mass)

    # The lists have one block for each history length. `states` indexes the last block, for the token at `positions`.
    positions = np.arange(len(labels))
    states = np.zeros(len(labels), np.int64)
    probs = [estimate_probs(states, labels, unigram_prior[None, vocabulary].astype(np.float32))]
    next_states = [np.zeros((1, label_count), np.int32)]
    last_labels = [np.zeros(1, np.int64)]
    block_start = 0
    for history_length in range(1, order):
        arcs = states * label_count + labels[positions]
        is_state = np.bincount(arcs, minlength=probs[-1].size) >= (min_history_count if history_length > 1 else 1)
        prefixes, final_labels = np.divmod(np.flatnonzero(is_state), label_count)
        suffixes = next_states[-1][prefixes, final_labels] - block_start
        block_start += len(probs[-1])
        next_states[-1][prefixes, final_labels] = block_start + np.arange(len(prefixes))
        is_extended = is_state[arcs] & (positions + 1 < len(labels))
        states = np.cumsum(is_state)[arcs[is_extended]] - 1
        positions = positions[is_extended] + 1
        probs.append(estimate_probs(states, labels[positions], probs[-1][suffixes]))
        next_states.append(next_states[-1][suffixes])
        last_labels.append(final_labels)
    return NgramAutomaton(vocabulary, np.vstack(probs), np.vstack(next_states), np.concatenate(last_labels))
