"""Multi-head self-attention. Each SIMD lane holds one query, so the softmax needs no horizontal reduction."""

import numpy as np

from phonolid.kernels.jit import kernel
from phonolid.kernels.simd import LANE_COUNT, allocate_aligned_zeros, broadcast, exp, load, maximum, store


@kernel
def _multiply_matrices(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """Set `product` to `left @ right`, four rows at a time. `right` and `product` have LANE_COUNT columns."""
    last_row = len(left) - 1
    for row_0 in range(0, len(left), 4):
        row_1 = min(row_0 + 1, last_row)
        row_2 = min(row_0 + 2, last_row)
        row_3 = min(row_0 + 3, last_row)
        sum_0 = broadcast(0.0)
        sum_1 = broadcast(0.0)
        sum_2 = broadcast(0.0)
        sum_3 = broadcast(0.0)
        for term in range(left.shape[1]):
            right_row = load(right, term)
            sum_0 = sum_0 + right_row * broadcast(left[row_0, term])
            sum_1 = sum_1 + right_row * broadcast(left[row_1, term])
            sum_2 = sum_2 + right_row * broadcast(left[row_2, term])
            sum_3 = sum_3 + right_row * broadcast(left[row_3, term])
        store(product, row_0, sum_0)
        store(product, row_1, sum_1)
        store(product, row_2, sum_2)
        store(product, row_3, sum_3)


@kernel
def compute_self_attention(projected: np.ndarray, head_count: int) -> np.ndarray:
    """Compute softmax(Q Kᵀ / √head_dimension) V for each head, without a mask.

    Args:
        projected: The queries, keys and values of each frame, concatenated in that order. float32, shape
            (frame_count, 3 × model_dimension).
        head_count: The number of heads, which must divide model_dimension.

    Returns:
        The concatenated outputs of the heads. float32, shape (frame_count, model_dimension).
    """
    frame_count = len(projected)
    model_dimension = projected.shape[1] // 3
    head_dimension = model_dimension // head_count
    outputs = np.empty((frame_count, model_dimension), np.float32)
    # These three arrays describe one block of LANE_COUNT queries, with one query in each column.
    queries = allocate_aligned_zeros(head_dimension)
    attention_weights = allocate_aligned_zeros(frame_count)
    block_outputs = allocate_aligned_zeros(head_dimension)
    keys = np.empty((frame_count, head_dimension), np.float32)
    values = np.empty((frame_count, head_dimension), np.float32)
    scale = np.float32(head_dimension**-0.5)
    for head in range(head_count):
        head_offset = head * head_dimension
        for frame in range(frame_count):
            key = projected[frame, model_dimension + head_offset :]
            value = projected[frame, 2 * model_dimension + head_offset :]
            for feature in range(head_dimension):
                keys[frame, feature] = key[feature] * scale
                values[frame, feature] = value[feature]

        for first_frame in range(0, frame_count, LANE_COUNT):
            query_count = min(LANE_COUNT, frame_count - first_frame)
            for lane in range(query_count):
                query = projected[first_frame + lane, head_offset:]
                for feature in range(head_dimension):
                    queries[feature, lane] = query[feature]
            _multiply_matrices(keys, queries, attention_weights)

            max_logits = load(attention_weights, 0)
            weight_sums = broadcast(0.0)
            for frame in range(frame_count):
                max_logits = maximum(max_logits, load(attention_weights, frame))
            for frame in range(frame_count):
                weights = exp(load(attention_weights, frame) - max_logits)
                store(attention_weights, frame, weights)
                weight_sums = weight_sums + weights

            _multiply_matrices(values.T, attention_weights, block_outputs)
            for feature in range(head_dimension):
                store(block_outputs, feature, load(block_outputs, feature) / weight_sums)
            for lane in range(query_count):
                output = outputs[first_frame + lane, head_offset:]
                for feature in range(head_dimension):
                    output[feature] = block_outputs[feature, lane]
    return outputs
