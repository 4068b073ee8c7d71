"""Probability and weighting functions that several layers share."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of `logits` over the last axis."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def compute_balanced_weights(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Rescale trial weights so that they sum to 1 and every class has the same total.

    Args:
        labels: The class index of each trial, shape (trial_count,).
        weights: The initial weights, shape (trial_count,). The default is uniform.
    """
    if weights is None:
        weights = np.ones(len(labels))
    return weights / (np.bincount(labels, weights)[labels] * len(np.unique(labels)))
