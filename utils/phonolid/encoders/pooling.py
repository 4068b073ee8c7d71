"""Statistics pooling: from frame-level features to one embedding for each window."""

from collections.abc import Sequence

import numpy as np


def pool_statistics(frames: np.ndarray, windows: Sequence[slice], weights: np.ndarray) -> np.ndarray:
    """Return each window's weighted mean and standard deviation, concatenated.

    Args:
        frames: Shape (frame_count, dimension).
        windows: Slices of the frames.
        weights: The weight of each frame, shape (frame_count,).

    Returns:
        Shape (len(windows), 2 * dimension).
    """
    pooling_matrix = np.zeros((len(windows), len(frames)), np.float32)
    for row, window in zip(pooling_matrix, windows, strict=True):
        row[window] = weights[window] / weights[window].sum()
    means = pooling_matrix @ frames
    reference = means[0]  # subtracted to avoid cancellation in float32
    variances = pooling_matrix @ np.square(frames - reference) - np.square(means - reference)
    return np.hstack([means, np.sqrt(np.maximum(variances, 0))])
