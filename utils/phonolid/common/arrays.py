"""Operations on embedding vectors and on groups of rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
lazy from scipy.sparse import csr_array

MEAN_BLOCK_ROW_COUNT = 256


def compute_slices(widths: Sequence[int]) -> list[slice]:
    """Return the slice of each block when blocks of `widths` are concatenated."""
    return [slice(start, stop) for start, stop in pairwise(accumulate(widths, initial=0))]


def normalise_length(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit Euclidean norm along the last axis."""
    return vectors / (np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None] + np.float32(1e-12))


def compute_group_means(vectors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each group of rows.

    Args:
        vectors: Shape (row_count, dimension).
        groups: The group index of each row, shape (row_count,).
        weights: The weight of each row, shape (row_count,).

    Returns:
        Shape (groups.max() + 1, dimension).
    """
    fractions = (weights / (np.bincount(groups, weights)[groups] + 1e-30)).astype(np.float32)
    shape = (groups.max(initial=-1) + 1, len(groups))
    return csr_array((fractions, (groups, np.arange(len(groups)))), shape) @ vectors


def compute_weighted_mean(vectors: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of `vectors[rows]`, weighted by `weights[rows]`.

    It works in blocks, because the rows may be hours of speech at half precision.
    """
    total_weight = weights[rows].sum()
    blocks = (rows[start : start + MEAN_BLOCK_ROW_COUNT] for start in range(0, len(rows), MEAN_BLOCK_ROW_COUNT))
    return np.sum([(weights[block] / total_weight).astype(np.float32) @ vectors[block] for block in blocks], axis=0)


def group_rows(rows: np.ndarray, *keys: np.ndarray) -> list[np.ndarray]:
    """Split the indices `rows` into groups that have equal values in all `keys`, sorted by those keys."""
    if not len(rows):
        return []
    rows = rows[np.lexsort([key[rows] for key in reversed(keys)])]
    is_boundary = np.any([np.diff(key[rows]) != 0 for key in keys], axis=0)
    return np.split(rows, np.flatnonzero(is_boundary) + 1)
