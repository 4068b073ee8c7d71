"""Inference for the acoustic network, without PyTorch. `torch_layers.py` has the trainable counterpart of each layer.

A layer maps an array of shape (frame_count, width) to one of the same shape, unless stated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phonolid.common.stored_types import register_stored_type
from phonolid.kernels.attention import compute_self_attention
from phonolid.kernels.jit import kernel
from phonolid.kernels.linear import LINEAR, RELU, QuantisedLinear

SUBSAMPLING_FACTOR = 3  # input frames per output frame
SPLICE_FRAMES = 7  # the input frames that the first layer reads for one output frame
SPLICE_LEFT_PADDING = 2  # centres the spliced frames on the middle of the SUBSAMPLING_FACTOR frames
PATCH_STRIDE_BANDS = 2
HEAD_COUNT = 4
RMS_NORM_EPSILON = 1e-6

type Layer = Callable[[np.ndarray], np.ndarray]


@kernel
def apply_rms_norm(hidden: np.ndarray) -> np.ndarray:
    """Divide each frame of `hidden` by its root mean square."""
    normalised = np.empty_like(hidden)
    for t in range(len(hidden)):
        sum_of_squares = np.float32(0)
        for c in range(hidden.shape[1]):
            sum_of_squares += hidden[t, c] * hidden[t, c]
        scale = np.float32(1 / np.sqrt(sum_of_squares / hidden.shape[1] + RMS_NORM_EPSILON))
        for c in range(hidden.shape[1]):
            normalised[t, c] = hidden[t, c] * scale
    return normalised


@kernel
def _apply_depthwise_convolution(hidden: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter each channel along time with its column of `taps`, shape (tap_count, width), with zero padding."""
    filtered = np.zeros_like(hidden)
    radius = len(taps) // 2
    for t in range(len(hidden)):
        for tap in range(max(0, radius - t), min(len(taps), len(hidden) + radius - t)):
            for c in range(hidden.shape[1]):
                filtered[t, c] += taps[tap, c] * hidden[t + tap - radius, c]
    return filtered


def splice_frames(features: np.ndarray) -> np.ndarray:
    """Stack the input frames around each output frame, with zero padding.

    Args:
        features: Shape (frame_count, dimension).

    Returns:
        Shape (⌈frame_count / SUBSAMPLING_FACTOR⌉, SPLICE_FRAMES, dimension).
    """
    padded = np.zeros((len(features) + SPLICE_FRAMES - 1, features.shape[1]), np.float32)
    padded[SPLICE_LEFT_PADDING : SPLICE_LEFT_PADDING + len(features)] = features
    return padded[np.arange(0, len(features), SUBSAMPLING_FACTOR)[:, None] + np.arange(SPLICE_FRAMES)]


@register_stored_type("Affine", weights="weights", bias="bias")
@dataclass(frozen=True)
class Affine:
    """A fully connected layer.

    Attributes:
        weights: Shape (input_width, output_width), stored in float16.
        bias: Shape (output_width,).
    """

    weights: np.ndarray
    bias: np.ndarray

    @cached_property
    def _int8_linear(self) -> QuantisedLinear:
        return QuantisedLinear(self.weights, self.bias)

    @cached_property
    def _float32_linear(self) -> QuantisedLinear:
        return QuantisedLinear(self.weights, self.bias, use_float32=True)

    def __call__(self, inputs: np.ndarray, *, relu: bool = False, use_float32: bool = False) -> np.ndarray:
        """Apply the layer.

        Args:
            inputs: Any shape that flattens to (frame_count, input_width).
            relu: Whether to apply a ReLU to the output.
            use_float32: Whether to compute in float32, and not in int8.

        Returns:
            Shape (frame_count, output_width).
        """
        linear = self._float32_linear if use_float32 else self._int8_linear
        return linear(inputs.reshape(-1, len(self.weights)), RELU if relu else LINEAR)


@register_stored_type("Patches", filters="filters", output_projection="mix", band_count="bands")
@dataclass(frozen=True)
class PatchEmbedding:
    """The input layer: a convolution over time and frequency, which subsamples time by SUBSAMPLING_FACTOR.

    The filters are shared across frequency, so a higher or lower voice gives the same activations at other bands.

    Attributes:
        filters: Applied to each patch of SPLICE_FRAMES frames and a few adjacent bands.
        output_projection: From the filters' outputs and the spliced pitch features to the network's width.
        band_count: The number of leading feature columns that are mel bands. The rest are pitch features.
    """

    filters: Affine
    output_projection: Affine
    band_count: int

    @cached_property
    def _toeplitz_filters(self) -> Affine:
        """The filters at all frequency offsets as one matrix. It is mostly zeros, but faster than copying patches."""
        filters = self.filters.weights.reshape(SPLICE_FRAMES, -1, len(self.filters.bias))
        max_offset = self.band_count - filters.shape[1]
        offsets = range(0, max_offset + 1, PATCH_STRIDE_BANDS)
        shifted = [np.pad(filters, ((0, 0), (offset, max_offset - offset), (0, 0))) for offset in offsets]
        weights = np.dstack(shifted).reshape(SPLICE_FRAMES * self.band_count, -1)
        return Affine(weights, np.tile(self.filters.bias, len(offsets)))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        activations = self._toeplitz_filters(splice_frames(features[:, : self.band_count]), relu=True)
        spliced_pitch = splice_frames(features[:, self.band_count :]).reshape(len(activations), -1)
        return self.output_projection(np.hstack([activations, spliced_pitch]))


@register_stored_type("Convolution", depthwise_kernel="taps", up_projection="widen", down_projection="narrow")
@dataclass(frozen=True)
class ConvolutionBlock:
    """A residual block: RMS normalisation, a depthwise convolution along time, and a feed-forward network."""

    depthwise_kernel: np.ndarray  # (tap_count, width)
    up_projection: Affine
    down_projection: Affine

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        filtered = _apply_depthwise_convolution(apply_rms_norm(hidden), self.depthwise_kernel)
        return hidden + self.down_projection(self.up_projection(filtered, relu=True))


@register_stored_type("Attention", qkv_projection="project", output_projection="merge")
@dataclass(frozen=True)
class AttentionBlock:
    """A residual block of self-attention over the whole chunk, which lets the network adapt to speaker and room."""

    qkv_projection: Affine
    output_projection: Affine

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        context = compute_self_attention(self.qkv_projection(apply_rms_norm(hidden)), HEAD_COUNT)
        return hidden + self.output_projection(context)


@register_stored_type("HalfRate", layers="layers")
@dataclass(frozen=True)
class HalfRateBlock:
    """Layers that run on the means of pairs of frames, which halves their cost and doubles their context."""

    layers: tuple[Layer, ...]

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        padded = np.vstack([hidden, hidden[-1:]]) if len(hidden) % 2 else hidden
        pooled = (padded[::2] + padded[1::2]) / 2
        outputs = pooled
        for layer in self.layers:
            outputs = layer(outputs)
        return hidden + (outputs - pooled).repeat(2, axis=0)[: len(hidden)]


@register_stored_type("Network", layers="layers", output="output")
@dataclass(frozen=True)
class Network:
    """A stack of layers, followed by RMS normalisation and a linear output layer."""

    layers: tuple[Layer, ...]
    output: Affine

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Map features, shape (frame_count, dimension), to shape (⌈frame_count / SUBSAMPLING_FACTOR⌉, output_count)."""
        hidden = features
        for layer in self.layers:
            hidden = layer(hidden)
        # In float32, because quantisation error in this layer would bias every embedding.
        return self.output(apply_rms_norm(hidden), use_float32=True)
