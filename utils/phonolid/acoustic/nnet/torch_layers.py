"""The trainable PyTorch counterparts of the layers in `network.py`.

`export_layer` converts a module to its inference counterpart, and `import_weights` copies weights in the other
direction. Tensors have the shape (batch_size, frame_count, width). The order in which modules are constructed
determines their initial weights, and the order in which they are assigned determines the layout of a checkpoint.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu, rms_norm, scaled_dot_product_attention

from phonolid.acoustic.nnet import network
from phonolid.acoustic.nnet.network import (
    HEAD_COUNT,
    PATCH_STRIDE_BANDS,
    RMS_NORM_EPSILON,
    SPLICE_FRAMES,
    SPLICE_LEFT_PADDING,
    SUBSAMPLING_FACTOR,
)
from phonolid.frontend.filterbank import Filterbank
from phonolid.frontend.pitch import PITCH_FEATURE_COUNT

PATCH_BANDS = 8
PATCH_FILTER_COUNT = 24
DEPTHWISE_TAP_COUNT = 5
ATTENTION_BLOCK_COUNT = 3


def apply_rms_norm(hidden: Tensor) -> Tensor:
    """Divide each frame of `hidden` by its root mean square."""
    return rms_norm(hidden, hidden.shape[-1:], eps=RMS_NORM_EPSILON)


class Affine(nn.Linear):
    """See `network.Affine`."""

    def zero_weights(self) -> Affine:
        """Set the weight matrix to 0, so that a residual block starts near the identity, and return this module."""
        nn.init.zeros_(self.weight)
        return self

    def export_layer(self) -> network.Affine:
        return network.Affine(self.weight.T.half().numpy(force=True).copy(), self.bias.numpy(force=True))

    def import_weights(self, layer: network.Affine) -> None:
        self.weight.data.copy_(torch.tensor(layer.weights.T))
        self.bias.data.copy_(torch.tensor(layer.bias))


class PatchEmbedding(nn.Module):
    """See `network.PatchEmbedding`."""

    def __init__(self, width: int, band_count: int) -> None:
        super().__init__()
        patch_count = (band_count - PATCH_BANDS) // PATCH_STRIDE_BANDS + 1
        self.band_count = band_count
        self.filters = Affine(SPLICE_FRAMES * PATCH_BANDS, PATCH_FILTER_COUNT)
        self.output_projection = Affine(patch_count * PATCH_FILTER_COUNT + SPLICE_FRAMES * PITCH_FEATURE_COUNT, width)

    def forward(self, features: Tensor) -> Tensor:
        padded = pad(features, (0, 0, SPLICE_LEFT_PADDING, SPLICE_FRAMES - 1 - SPLICE_LEFT_PADDING))
        spliced = padded.unfold(1, SPLICE_FRAMES, SUBSAMPLING_FACTOR)  # (batch, frames, dimension, SPLICE_FRAMES)
        patches = spliced[:, :, : self.band_count].unfold(2, PATCH_BANDS, PATCH_STRIDE_BANDS).flatten(3)
        activations = relu(self.filters(patches)).flatten(2)
        spliced_pitch = spliced[:, :, self.band_count :].transpose(2, 3).flatten(2)
        return self.output_projection(torch.cat([activations, spliced_pitch], 2)).float()

    def export_layer(self) -> network.PatchEmbedding:
        return network.PatchEmbedding(
            self.filters.export_layer(), self.output_projection.export_layer(), self.band_count
        )

    def import_weights(self, layer: network.PatchEmbedding) -> None:
        self.filters.import_weights(layer.filters)
        self.output_projection.import_weights(layer.output_projection)


class ConvolutionBlock(nn.Module):
    """See `network.ConvolutionBlock`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        centre_tap = (torch.arange(DEPTHWISE_TAP_COUNT) == DEPTHWISE_TAP_COUNT // 2)[:, None]
        feed_forward_width = width * 5 // 2
        self.depthwise_kernel = nn.Parameter(0.2 * torch.randn(DEPTHWISE_TAP_COUNT, width) + 0.7 * centre_tap)
        self.up_projection = Affine(width, feed_forward_width)
        self.down_projection = Affine(feed_forward_width, width).zero_weights()

    def forward(self, hidden: Tensor) -> Tensor:
        radius = DEPTHWISE_TAP_COUNT // 2
        padded = pad(apply_rms_norm(hidden), (0, 0, radius, radius))
        filtered = sum(
            padded[:, tap : tap + hidden.shape[1]] * self.depthwise_kernel[tap] for tap in range(DEPTHWISE_TAP_COUNT)
        )
        return hidden + self.down_projection(relu(self.up_projection(filtered)))

    def export_layer(self) -> network.ConvolutionBlock:
        return network.ConvolutionBlock(
            self.depthwise_kernel.numpy(force=True),
            self.up_projection.export_layer(),
            self.down_projection.export_layer(),
        )

    def import_weights(self, layer: network.ConvolutionBlock) -> None:
        self.depthwise_kernel.data.copy_(torch.tensor(layer.depthwise_kernel))
        self.up_projection.import_weights(layer.up_projection)
        self.down_projection.import_weights(layer.down_projection)


class AttentionBlock(nn.Module):
    """See `network.AttentionBlock`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        attention_width = width // 2 // HEAD_COUNT * HEAD_COUNT
        self.qkv_projection = Affine(width, 3 * attention_width)
        self.output_projection = Affine(attention_width, width).zero_weights()

    def forward(self, hidden: Tensor) -> Tensor:
        qkv = self.qkv_projection(apply_rms_norm(hidden)).unflatten(-1, (3, HEAD_COUNT, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
        context = scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        return hidden + self.output_projection(context)

    def export_layer(self) -> network.AttentionBlock:
        return network.AttentionBlock(self.qkv_projection.export_layer(), self.output_projection.export_layer())

    def import_weights(self, layer: network.AttentionBlock) -> None:
        self.qkv_projection.import_weights(layer.qkv_projection)
        self.output_projection.import_weights(layer.output_projection)


class HalfRateBlock(nn.Sequential):
    """See `network.HalfRateBlock`. The frame count must be even."""

    def forward(self, hidden: Tensor) -> Tensor:
        pooled = (hidden[:, ::2] + hidden[:, 1::2]) / 2
        return hidden + (super().forward(pooled) - pooled).repeat_interleave(2, 1)

    def export_layer(self) -> network.HalfRateBlock:
        return network.HalfRateBlock(_export_layers(self))

    def import_weights(self, layer: network.HalfRateBlock) -> None:
        _import_layers(self, layer.layers)


class Network(nn.Module):
    """See `network.Network`. Its input is the output of the default `Filterbank`.

    Args:
        width: The number of hidden channels.
        output_count: The number of outputs per frame.
    """

    def __init__(self, width: int, output_count: int) -> None:
        super().__init__()
        half_rate_types = [*(AttentionBlock, ConvolutionBlock) * ATTENTION_BLOCK_COUNT, ConvolutionBlock]
        half_rate_block = HalfRateBlock(*(block_type(width) for block_type in half_rate_types))
        lower_blocks = [ConvolutionBlock(width), ConvolutionBlock(width)]
        upper_blocks = [ConvolutionBlock(width), ConvolutionBlock(width)]
        patch_embedding = PatchEmbedding(width, Filterbank().band_count)
        self.layers = nn.Sequential(patch_embedding, *lower_blocks, half_rate_block, *upper_blocks)
        self.output = Affine(width, output_count)

    def forward(self, features: Tensor) -> Tensor:
        return self.output(apply_rms_norm(self.layers(features)))

    def export_layer(self) -> network.Network:
        return network.Network(_export_layers(self.layers), self.output.export_layer())

    def import_weights(self, layer: network.Network) -> None:
        _import_layers(self.layers, layer.layers)
        self.output.import_weights(layer.output)


def _export_layers(modules: Iterable[Any]) -> tuple[network.Layer, ...]:
    return tuple(module.export_layer() for module in modules)


def _import_layers(modules: Iterable[Any], layers: Iterable[network.Layer]) -> None:
    for module, layer in zip(modules, layers, strict=True):
        module.import_weights(layer)
