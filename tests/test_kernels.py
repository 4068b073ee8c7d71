"""The linear layer and the self-attention kernel, compared with NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import erf, softmax

from phonolid.kernels.attention import compute_self_attention
from phonolid.kernels.int_gemm import HAS_INT8_MULTIPLY
from phonolid.kernels.linear import GELU, LINEAR, RELU, QuantisedLinear

REFERENCE_ACTIVATIONS = {
    LINEAR: lambda x: x,
    RELU: lambda x: np.maximum(x, 0),
    GELU: lambda x: x * (1 + erf(x / 2**0.5)) / 2,
}


@pytest.mark.parametrize("activation", REFERENCE_ACTIVATIONS)
@pytest.mark.parametrize(("row_count", "input_dimension", "output_dimension"), [(1, 3, 1), (9, 70, 33), (40, 256, 64)])
def test_linear_layer_matches_numpy_at_every_row_and_column_scale(
    activation, row_count, input_dimension, output_dimension
):
    rng = np.random.default_rng(0)
    row_scales = np.geomspace(0.01, 100, row_count)[:, None]
    column_scales = np.geomspace(0.01, 1, output_dimension)
    inputs = (rng.normal(size=(row_count, input_dimension)) * row_scales).astype(np.float32)
    weights = rng.normal(size=(input_dimension, output_dimension)) * column_scales / input_dimension**0.5
    bias = rng.normal(size=output_dimension)
    expected = REFERENCE_ACTIVATIONS[activation](inputs @ weights + bias)

    float32_outputs = QuantisedLinear(weights, bias, use_float32=True)(inputs, activation)
    assert_allclose(float32_outputs, expected, rtol=2e-4, atol=1e-4)
    int8_outputs = QuantisedLinear(weights, bias)(inputs, activation)
    assert (np.abs(int8_outputs - expected) < 0.08 * row_scales * column_scales + 1e-4).all()


def test_extreme_quantised_values_do_not_overflow_and_zero_is_exact():
    inputs = np.array([[1], [-1], [0]], np.float32).repeat(4096, axis=1)
    actual = QuantisedLinear(np.ones((4096, 2)) * [1, -1], np.zeros(2))(inputs)
    assert_allclose(actual, [[4096, -4096], [-4096, 4096], [0, 0]], rtol=0.005)


def test_weight_quantisation_levels_match_pretrained_model():
    """The pretrained back end was fitted with 63 levels on each side of zero."""
    weights = np.random.default_rng(0).normal(size=(70, 33))
    scales = np.abs(weights).max(axis=0) / 63
    actual = QuantisedLinear(weights, np.zeros(33))(np.eye(70))
    assert_allclose(actual, np.rint(weights / scales) * scales, atol=1e-5)


@pytest.mark.parametrize(("frame_count", "head_count", "head_dimension"), [(1, 1, 2), (7, 4, 5), (70, 2, 32)])
def test_self_attention_matches_numpy(frame_count, head_count, head_dimension):
    rng = np.random.default_rng(0)
    projected = rng.normal(0, 2, (frame_count, 3 * head_count * head_dimension)).astype(np.float32)
    heads = zip(*(np.hsplit(matrix, head_count) for matrix in np.hsplit(projected, 3)), strict=True)
    expected = np.hstack(
        [softmax(queries @ keys.T / head_dimension**0.5, axis=1) @ values for queries, keys, values in heads]
    )
    assert_allclose(compute_self_attention(projected, head_count), expected, atol=1e-3)


@pytest.mark.skipif(not HAS_INT8_MULTIPLY or "NUMBA_CPU_NAME" in os.environ, reason="needs x86 with AVX2")
@pytest.mark.parametrize("cpu_features", ["+avx2,+fma", "+sse2"])
def test_this_module_passes_with_older_instruction_sets(cpu_features):
    environment = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": cpu_features}
    subprocess.run([sys.executable, "-m", "pytest", "-qp", "no:cacheprovider", __file__], env=environment, check=True)
