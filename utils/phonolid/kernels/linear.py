"""A linear layer with an activation, in int8 arithmetic on processors that have fast instructions for it.

Each input row and each weight column is quantised with a separate scale, for a relative error of about 1%.
The quantisation error of the weights is the same in every frame. It therefore adds a constant offset to a network's
embeddings, about half as large as the offset between languages, and a trained back end depends on that offset.
For this reason all processors use the same quantisation, including those that then multiply in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from phonolid.kernels.int_gemm import HAS_INT8_MULTIPLY, TILE_ROW_COUNT, multiply_tile
from phonolid.kernels.jit import kernel
from phonolid.kernels.simd import (
    ALIGNMENT_PADDING,
    LANE_COUNT,
    align_to_cache_line,
    allocate_aligned_zeros,
    broadcast,
    exp,
    load,
    maximum,
    minimum,
    store,
)

# The activation functions.
LINEAR = 0
RELU = 1
GELU = 2

_MAX_QUANTISED_WEIGHT = 63  # With larger weights, the sum of two products would overflow AVX2's int16 accumulator.
_INPUT_STEP_COUNT = 254  # Rounding the zero point upwards uses the remaining step of a uint8's 255.
_MIN_SCALE = 1e-30  # This avoids a division by zero for a row or column of zeros.
_INT8_PER_WORD = 4


class _QuantisedWeights(NamedTuple):
    """A weight matrix in the layout of `multiply_tile`. A block is LANE_COUNT consecutive columns."""

    values: np.ndarray  # int8, shape (block_count, word_count, LANE_COUNT, _INT8_PER_WORD)
    scales: np.ndarray  # the quantisation step of each column
    column_sums: np.ndarray  # the sum of each dequantised column


class QuantisedLinear:
    """Computes activation(inputs @ weights + bias).

    Args:
        weights: Shape (input_dimension, output_dimension).
        bias: Shape (output_dimension,).
        use_float32: If true, neither the weights nor the inputs are quantised.
    """

    def __init__(self, weights: np.ndarray, bias: np.ndarray, *, use_float32: bool = False) -> None:
        self._output_dimension = len(bias)
        self._use_float32 = use_float32
        padding = -len(bias) % LANE_COUNT
        self._bias = np.pad(bias.astype(np.float32), (0, padding))
        padded_weights = np.zeros((len(weights), len(self._bias)), np.float32)
        padded_weights[:, : len(bias)] = weights
        self._weights: Any
        if use_float32:
            self._weights = padded_weights
        elif HAS_INT8_MULTIPLY:
            self._weights = _quantise_weights(padded_weights)
        else:
            self._weights = _dequantise_weights(_quantise_weights(padded_weights), len(weights))

    def __call__(self, inputs: np.ndarray, activation: int = LINEAR) -> np.ndarray:
        """Apply the layer.

        Args:
            inputs: Shape (row_count, input_dimension).
            activation: LINEAR, RELU or GELU.

        Returns:
            A contiguous float32 array of shape (row_count, output_dimension).
        """
        inputs = np.ascontiguousarray(inputs, np.float32)
        if HAS_INT8_MULTIPLY and not self._use_float32:
            outputs = _apply_int8_layer(inputs, self._weights, self._bias, activation)
        else:  # Without int8 instructions, a float32 BLAS product is faster than an integer kernel.
            if not self._use_float32:
                inputs = _simulate_input_quantisation(inputs)
            outputs = inputs @ self._weights
            _add_bias_and_activate(outputs, self._bias, activation)
        return np.ascontiguousarray(outputs[:, : self._output_dimension])


def _dequantise_weights(weights: _QuantisedWeights, input_dimension: int) -> np.ndarray:
    """Return the float32 matrix that `weights` represents, shape (input_dimension, padded_output_dimension)."""
    matrix = weights.values.transpose(1, 3, 0, 2).reshape(-1, len(weights.scales))
    return matrix[:input_dimension] * weights.scales


def _simulate_input_quantisation(inputs: np.ndarray) -> np.ndarray:
    """Quantise `inputs`, and convert the result back to float32."""
    row_count, dimension = inputs.shape
    quantised, scales, offsets = _quantise_inputs(inputs, dimension)
    return quantised[:row_count] * scales[:row_count, None] + offsets[:row_count, None]


@kernel
def _apply_activation(x: Any, activation: int) -> Any:
    if activation == GELU:
        # x Φ(x), where Φ is approximated by the sigmoid of an odd polynomial. The absolute error is below 1e-4.
        square = minimum(x * x, broadcast(36.0))
        logit = x * (broadcast(1.5950158) + square * (broadcast(0.0740113) - square * broadcast(0.00070303)))
        return x / (broadcast(1.0) + exp(minimum(broadcast(0.0) - logit, broadcast(60.0))))
    return maximum(x, broadcast(0.0)) if activation == RELU else x


@kernel
def _add_bias_and_activate(outputs: np.ndarray, bias: np.ndarray, activation: int) -> None:
    """Replace `outputs`, shape (row_count, len(bias)), with activation(outputs + bias)."""
    block_count = len(bias) // LANE_COUNT
    for row in range(len(outputs)):
        for block in range(block_count):
            index = row * block_count + block
            store(outputs, index, _apply_activation(load(outputs, index) + load(bias, block), activation))


@kernel
def _quantise_weights(weights: np.ndarray) -> _QuantisedWeights:
    """Quantise each column of `weights` symmetrically. The column count must be a multiple of LANE_COUNT."""
    row_count, column_count = weights.shape
    scales = np.full(column_count, _MIN_SCALE, np.float32)
    column_sums = np.zeros(column_count, np.float32)
    for row in range(row_count):
        for block in range(column_count // LANE_COUNT):
            scaled = load(weights, row * column_count // LANE_COUNT + block) * broadcast(1 / _MAX_QUANTISED_WEIGHT)
            store(scales, block, maximum(load(scales, block), maximum(scaled, broadcast(0.0) - scaled)))

    word_count = (row_count + _INT8_PER_WORD - 1) // _INT8_PER_WORD
    buffer = allocate_aligned_zeros(column_count // LANE_COUNT * word_count)
    values = buffer.view(np.int8).reshape(-1, word_count, LANE_COUNT, _INT8_PER_WORD)
    quantised_row = np.empty(column_count, np.int8)
    for row in range(row_count):
        for column in range(column_count):
            quantised_row[column] = np.rint(weights[row, column] / scales[column])
            column_sums[column] += quantised_row[column] * scales[column]
        for column in range(column_count):
            block = column // LANE_COUNT
            values[block, row // _INT8_PER_WORD, column % LANE_COUNT, row % _INT8_PER_WORD] = quantised_row[column]
    return _QuantisedWeights(values, scales, column_sums)


@kernel
def _quantise_inputs(inputs: np.ndarray, padded_dimension: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Quantise each row of `inputs` to uint8, so that inputs[i] ≈ quantised[i] × scales[i] + offsets[i].

    Returns:
        `quantised`, shape (padded_row_count, padded_dimension), and `scales` and `offsets`, shape
        (padded_row_count,). The row count is padded to a multiple of TILE_ROW_COUNT.
    """
    padded_row_count = len(inputs) + -len(inputs) % TILE_ROW_COUNT
    quantised = np.zeros((padded_row_count, padded_dimension), np.uint8)
    scales = np.zeros(padded_row_count, np.float32)
    offsets = np.zeros(padded_row_count, np.float32)
    bits = inputs.view(np.int32)
    sign_bit = np.int32(-(2**31))
    for row in range(len(inputs)):
        # LLVM vectorises only integer maxima. Non-negative floats have the same order as their bit patterns.
        max_positive_bits = np.int32(0)
        max_negated_bits = np.int32(0)
        for column in range(inputs.shape[1]):
            max_positive_bits = max(max_positive_bits, bits[row, column])
            max_negated_bits = max(max_negated_bits, np.int32(bits[row, column] ^ sign_bit))
        positive_range = np.int32(max_positive_bits).view(np.float32)
        negative_range = np.int32(max_negated_bits).view(np.float32)
        scale = (positive_range + negative_range) / np.float32(_INPUT_STEP_COUNT) + np.float32(_MIN_SCALE)
        zero_point = np.ceil(negative_range / scale)  # An integer zero point represents 0.0 exactly.
        inverse_scale = np.float32(1) / scale
        rounding_offset = zero_point + np.float32(0.5)
        for column in range(inputs.shape[1]):
            quantised[row, column] = np.int32(inputs[row, column] * inverse_scale + rounding_offset)
        scales[row] = scale
        offsets[row] = -zero_point * scale
    return quantised, scales, offsets


@kernel
def _apply_int8_layer(inputs: np.ndarray, weights: _QuantisedWeights, bias: np.ndarray, activation: int) -> np.ndarray:
    """Return activation(inputs @ weights + bias), shape (len(inputs), len(bias))."""
    weight_blocks, column_scales, column_sums = weights
    quantised, row_scales, row_offsets = _quantise_inputs(inputs, _INT8_PER_WORD * weight_blocks.shape[1])
    block_count = len(weight_blocks)
    output_size = len(quantised) * len(bias)
    buffer = np.empty(output_size + ALIGNMENT_PADDING, np.float32)
    outputs = align_to_cache_line(buffer, output_size).reshape(len(quantised), len(bias))
    for block, columns in enumerate(weight_blocks):
        for first_row in range(0, len(quantised), TILE_ROW_COUNT):
            tile = multiply_tile(quantised, first_row, columns)
            for row in range(first_row, first_row + TILE_ROW_COUNT):
                product = tile[row - first_row] * (load(column_scales, block) * broadcast(row_scales[row]))
                total = product + (load(column_sums, block) * broadcast(row_offsets[row]) + load(bias, block))
                store(outputs, row * block_count + block, _apply_activation(total, activation))
    return outputs[: len(inputs)]
