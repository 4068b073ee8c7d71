"""Whisper's encoder for any number of frames, and the first step of its decoder, from the published weights."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from phonolid.common.probability import softmax
from phonolid.kernels.attention import compute_self_attention
from phonolid.kernels.jit import kernel
from phonolid.kernels.linear import GELU, QuantisedLinear

LAYER_NORM_EPSILON = 1e-5
CONVOLUTION_TAP_COUNT = 3
MASKED_LOGIT = -1e4


@kernel
def _apply_layer_norm(hidden: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> np.ndarray:
    normalised = np.empty_like(hidden)
    width = np.float32(hidden.shape[1])
    for t in range(len(hidden)):
        mean = np.float32(0)
        sum_of_squares = np.float32(0)
        for c in range(hidden.shape[1]):
            mean += hidden[t, c] / width
        for c in range(hidden.shape[1]):
            sum_of_squares += (hidden[t, c] - mean) * (hidden[t, c] - mean)
        inverse_std = np.float32(1 / np.sqrt(sum_of_squares / width + LAYER_NORM_EPSILON))
        for c in range(hidden.shape[1]):
            normalised[t, c] = (hidden[t, c] - mean) * inverse_std * scale[c] + bias[c]
    return normalised


@dataclass(frozen=True)
class _LayerNorm:
    scale: np.ndarray
    bias: np.ndarray

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        return _apply_layer_norm(hidden, self.scale, self.bias)


@dataclass(frozen=True)
class Weights:
    """The tensors of Whisper's encoder or decoder, from which layers are built by their Hugging Face module names.

    Attributes:
        arrays: The float32 tensors, by their names without the leading "encoder." or "decoder.".
        use_float32: Whether the linear layers compute in float32, and not in int8.
        prefix: Prepended to every module name.
    """

    arrays: Mapping[str, np.ndarray]
    use_float32: bool = False
    prefix: str = ""

    def __getitem__(self, module_name: str) -> np.ndarray:
        """Return the weight tensor of a module."""
        return self.arrays[f"{self.prefix}{module_name}.weight"]

    def _get_bias(self, module_name: str) -> np.ndarray:
        """Return the bias of a module, or zeros if it has none, as the key projections do not."""
        return self.arrays.get(f"{self.prefix}{module_name}.bias", np.zeros(len(self[module_name]), np.float32))

    def iterate_layers(self, layer_count: int) -> Iterator[Weights]:
        """Yield the weights of each of the first `layer_count` transformer layers."""
        for index in range(layer_count):
            yield Weights(self.arrays, self.use_float32, f"layers.{index}.")

    def build_layer_norm(self, module_name: str) -> _LayerNorm:
        """Build the layer normalisation that is stored under `module_name`."""
        return _LayerNorm(self[module_name], self._get_bias(module_name))

    def build_linear(self, *module_names: str) -> QuantisedLinear:
        """Build one linear layer whose output concatenates those of the modules.

        A convolution becomes a linear layer whose input concatenates the frames under its taps.
        """
        matrix = np.hstack([self[name].T.reshape(-1, len(self[name])) for name in module_names])
        bias = np.hstack([self._get_bias(name) for name in module_names])
        return QuantisedLinear(matrix, bias, use_float32=self.use_float32)


class _FeedForwardBlock:
    def __init__(self, weights: Weights) -> None:
        self._norm = weights.build_layer_norm("final_layer_norm")
        self._up_projection = weights.build_linear("fc1")
        self._down_projection = weights.build_linear("fc2")

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        return hidden + self._down_projection(self._up_projection(self._norm(hidden), GELU))


class _EncoderLayer:
    def __init__(self, weights: Weights, head_count: int) -> None:
        self._head_count = head_count
        self._norm = weights.build_layer_norm("self_attn_layer_norm")
        self._qkv_projection = weights.build_linear("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
        self._output_projection = weights.build_linear("self_attn.out_proj")
        self._feed_forward = _FeedForwardBlock(weights)

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        context = compute_self_attention(self._qkv_projection(self._norm(hidden)), self._head_count)
        return self._feed_forward(hidden + self._output_projection(context))


class Encoder:
    """Whisper's encoder, run on the input's own length without padding to 30 s.

    Args:
        weights: The encoder's tensors.
        layer_count: The number of transformer layers.
        head_count: The number of attention heads.
    """

    def __init__(self, weights: Weights, layer_count: int, head_count: int) -> None:
        self._convolutions = [(weights.build_linear("conv1"), 1), (weights.build_linear("conv2"), 2)]  # with strides
        self._position_embeddings = weights["embed_positions"]
        self._layers = [_EncoderLayer(layer, head_count) for layer in weights.iterate_layers(layer_count)]
        self._final_norm = weights.build_layer_norm("layer_norm")

    def __call__(self, log_mel: np.ndarray) -> list[np.ndarray]:
        """Encode a log mel spectrogram of shape (frame_count, band_count), of at most 30 s.

        Returns:
            The output of each layer after the final layer normalisation, shape (⌈frame_count / 2⌉, width).
        """
        hidden = log_mel
        for linear, stride in self._convolutions:
            padded = np.zeros((len(hidden) + 2, hidden.shape[1]), np.float32)
            padded[1:-1] = hidden
            spliced = np.hstack([padded[tap : tap + len(hidden) : stride] for tap in range(CONVOLUTION_TAP_COUNT)])
            hidden = linear(spliced, GELU)
        hidden = hidden + self._position_embeddings[: len(hidden)]
        layer_outputs = []
        for layer in self._layers:
            hidden = layer(hidden)
            layer_outputs.append(self._final_norm(hidden))
        return layer_outputs


class _DecoderLayer:
    """A decoder layer for the first token only. Each row of its input is an independent query."""

    def __init__(self, weights: Weights, head_count: int) -> None:
        self._self_attention_norm = weights.build_layer_norm("self_attn_layer_norm")
        self._self_value_projection = weights.build_linear("self_attn.v_proj")
        self._self_output_projection = weights.build_linear("self_attn.out_proj")
        self._cross_attention_norm = weights.build_layer_norm("encoder_attn_layer_norm")
        self._query_projection = weights.build_linear("encoder_attn.q_proj")
        self._value_projection = weights.build_linear("encoder_attn.v_proj")
        self._output_projection = weights.build_linear("encoder_attn.out_proj")
        key_weights = weights["encoder_attn.k_proj"]
        width = len(key_weights)
        self._transposed_key_projection = QuantisedLinear(key_weights * (width / head_count) ** -0.5, np.zeros(width))
        self._head_masks = np.eye(head_count, dtype=np.float32).repeat(width // head_count, axis=1)  # (heads, width)
        self._feed_forward = _FeedForwardBlock(weights)

    def __call__(self, hidden: np.ndarray, encoder_output: np.ndarray, attention_mask: np.ndarray) -> np.ndarray:
        # The first token attends only to itself, so self-attention reduces to its value and output projections.
        hidden = hidden + self._self_output_projection(self._self_value_projection(self._self_attention_norm(hidden)))
        # There are far fewer queries than frames. So the key projection is applied to the queries, transposed, and the
        # value projection after the weighted sum. No frame's key or value is ever computed.
        queries = self._query_projection(self._cross_attention_norm(hidden))[:, None] * self._head_masks
        logits = self._transposed_key_projection(queries.reshape(-1, hidden.shape[1])) @ encoder_output.T
        attention_weights = softmax(logits + attention_mask.repeat(len(self._head_masks), axis=0))
        values = self._value_projection(attention_weights @ encoder_output)
        context = (values.reshape(queries.shape) * self._head_masks).sum(axis=1)
        return self._feed_forward(hidden + self._output_projection(context))


class Decoder:
    """The first step of Whisper's decoder, which predicts the language token.

    Args:
        weights: The decoder's tensors. "embed_tokens" must hold only the start token and then the language tokens.
        layer_count: The number of transformer layers.
        head_count: The number of attention heads.

    Attributes:
        language_embeddings: Shape (language_count, width). Their products with a decoder state are the logits.
    """

    def __init__(self, weights: Weights, layer_count: int, head_count: int) -> None:
        self._start_embedding = weights["embed_tokens"][:1] + weights["embed_positions"][0]
        self._layers = [_DecoderLayer(layer, head_count) for layer in weights.iterate_layers(layer_count)]
        self._final_norm = weights.build_layer_norm("layer_norm")
        self.language_embeddings = weights["embed_tokens"][1:]

    def __call__(self, encoder_output: np.ndarray, windows: list[slice]) -> np.ndarray:
        """Compute the final decoder state once for each window, attending only to that window's frames.

        Args:
            encoder_output: The encoder's last layer, shape (frame_count, width).
            windows: Ranges of those frames.

        Returns:
            Shape (window_count, width).
        """
        attention_mask = np.full((len(windows), len(encoder_output)), MASKED_LOGIT, np.float32)
        for row, window in enumerate(windows):
            attention_mask[row, window] = 0
        hidden = self._start_embedding.repeat(len(windows), axis=0)
        for layer in self._layers:
            hidden = layer(hidden, encoder_output, attention_mask)
        return self._final_norm(hidden)
