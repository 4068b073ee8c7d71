"""Inference for the two sizes of the universal recogniser. Each is a `PhoneHead` on the frames of a frozen encoder."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.nnet.network import (
    SUBSAMPLING_FACTOR,
    Affine,
    ConvolutionBlock,
    HalfRateBlock,
    Network,
    apply_rms_norm,
)
from phonolid.common.arrays import compute_slices
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import ModelError
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid.frontend.features import FRAMES_PER_SECOND

UNIVERSAL = "universal"  # the name of the CTC recogniser among a network's recognisers
FRAME_SAMPLES = SUBSAMPLING_FACTOR * SAMPLE_RATE // FRAMES_PER_SECOND  # the shift of the output frames: 30 ms
MIN_WINDOW_FRAMES = 2  # shorter audio is padded, because the front ends need a complete analysis window
MAX_WINDOW_FRAMES = 800  # longer audio is split. Whisper has positions for 30 s, and attention is quadratic.
# The frame shift of each size's encoder, in units of 10 ms.
INPUT_SHIFTS = {"embedded": SUBSAMPLING_FACTOR, "whisper": 2}
# The head's input layers, from 0 (the first) to 1 (the last): layers 3, 4 and 6 of Whisper base. Archives rely on them.
WHISPER_LAYER_DEPTHS = (0.5, 0.7, 1.0)


@register_stored_type(
    "PhoneHead",
    mean="mean",
    scale="scale",
    projection="projection",
    input_block="input_block",
    input_shift="input_shift",
    network="network",
)
@dataclass(frozen=True)
class PhoneHead:
    """A small network from an encoder's frames to phone logits every 30 ms.

    Attributes:
        mean: Subtracted from the input frames, shape (input_width,).
        scale: Multiplies them. It is not folded into `projection`, whose int8 inputs need comparable ranges.
        projection: From the input width to the hidden width.
        input_block: Runs at the encoder's frame rate.
        input_shift: The encoder's frame shift, in units of 10 ms.
        network: Runs at the output frame rate.
    """

    mean: np.ndarray
    scale: np.ndarray
    projection: Affine
    input_block: ConvolutionBlock
    input_shift: int
    network: Network

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Map frames, shape (input_frame_count, input_width), to logits, shape (frame_count, output_count)."""
        hidden = self.input_block(self.projection((frames - self.mean) * self.scale))
        if self.input_shift != SUBSAMPLING_FACTOR:
            repeated = hidden.repeat(self.input_shift, axis=0)
            padded = np.pad(repeated, ((0, -len(repeated) % SUBSAMPLING_FACTOR), (0, 0)), "edge")
            hidden = padded.reshape(-1, SUBSAMPLING_FACTOR, hidden.shape[1]).mean(axis=1)
        return self.network(hidden)


@dataclass(frozen=True)
class PhoneNetwork(ABC):
    """Computes the logits of several phone recognisers in one pass.

    Attributes:
        names: The recognisers' names. The first is UNIVERSAL, and the last is the language-independent recogniser.
        inventories: The phones of each recogniser, with silence first. For UNIVERSAL, that output is the CTC blank.
        training_voices: The espeak-ng voice of each language that `head` was trained on.
        head: The trained layers.
    """

    rate: ClassVar[int] = SAMPLE_RATE

    names: tuple[str, ...]
    inventories: tuple[tuple[str, ...], ...]
    training_voices: tuple[str, ...]
    head: PhoneHead

    @cached_property
    def output_slices(self) -> dict[str, slice]:
        """The columns of the logits that belong to each recogniser, by name."""
        return dict(zip(self.names, compute_slices(list(map(len, self.inventories))), strict=True))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return the logits for mono `samples` at SAMPLE_RATE, shape (⌈sample_count / FRAME_SAMPLES⌉, output_count)."""
        frame_count = -(-len(samples) // FRAME_SAMPLES)
        logits = np.empty((frame_count, sum(map(len, self.inventories))), np.float32)
        window_count = -(-frame_count // MAX_WINDOW_FRAMES)
        for index in range(window_count):
            start = frame_count * index // window_count
            end = frame_count * (index + 1) // window_count
            window = samples[start * FRAME_SAMPLES : end * FRAME_SAMPLES].astype(np.float32, copy=False)
            padded = np.pad(window, (0, max(0, MIN_WINDOW_FRAMES * FRAME_SAMPLES - len(window))))
            window_logits = self._compute_window_logits(padded)
            # An encoder omits the incomplete frames at the end, so its last frame is repeated.
            logits[start:end] = window_logits.take(np.arange(end - start), axis=0, mode="clip")
        return logits

    @abstractmethod
    def _compute_window_logits(self, samples: np.ndarray) -> np.ndarray:
        """Return the logits for MIN_WINDOW_FRAMES to MAX_WINDOW_FRAMES frames of audio."""


_NETWORK_KEYS = {"names": "names", "inventories": "inventories", "training_voices": "training_voices", "head": "head"}


@register_stored_type("EmbeddedPhoneNetwork", **_NETWORK_KEYS, encoder_digest="encoder_digest")
@dataclass(frozen=True)
class EmbeddedPhoneNetwork(PhoneNetwork):
    """The package's embedded network with a head for UNIVERSAL. The other recognisers are that network's own.

    Attributes:
        encoder_digest: The result of `compute_network_digest` for the network that the head was trained on.
    """

    encoder_digest: str

    def compute_logits(self, acoustic_model: AcousticModel, samples: np.ndarray) -> np.ndarray:
        """Return the logits for one chunk, with an `acoustic_model` whose digest is `encoder_digest`."""
        frames = compute_embedded_frames(acoustic_model, samples)
        return np.hstack([self.head(frames), compute_embedded_logits(acoustic_model, frames)])

    def _compute_window_logits(self, samples: np.ndarray) -> np.ndarray:
        return self.compute_logits(_load_shipped_network(self.encoder_digest), samples)


@register_stored_type("WhisperPhoneNetwork", **_NETWORK_KEYS, encoder="encoder")
@dataclass(frozen=True)
class WhisperPhoneNetwork(PhoneNetwork):
    """Whisper's encoder with a head for all the recognisers. It requires the `neural` extra.

    Attributes:
        encoder: Identifies the weights that the head was trained on.
    """

    encoder: WhisperEncoder

    def compute_logits(self, layer_outputs: Sequence[np.ndarray]) -> np.ndarray:
        """Return the logits for one chunk from `encoder.compute_layer_outputs`, whose pass other systems may share."""
        return self.head(select_whisper_layers(layer_outputs))

    def _compute_window_logits(self, samples: np.ndarray) -> np.ndarray:
        return self.compute_logits(self.encoder.compute_layer_outputs(samples))


@register_stored_type("UniversalModel", embedded="embedded", whisper="whisper")
@dataclass(frozen=True)
class UniversalModel:
    """The contents of a universal recogniser's archive: both sizes, with the same recognisers and inventories."""

    embedded: EmbeddedPhoneNetwork
    whisper: WhisperPhoneNetwork


def compute_embedded_frames(acoustic_model: AcousticModel, samples: np.ndarray) -> np.ndarray:
    """Return the normalised outputs of the half-rate block and of the last layer, shape (frame_count, 2 * width)."""
    hidden = acoustic_model.front_end(samples)
    selected_outputs = []
    for layer in acoustic_model.network.layers:
        hidden = layer(hidden)
        if isinstance(layer, HalfRateBlock):
            selected_outputs.append(apply_rms_norm(hidden))
    return np.hstack([*selected_outputs, apply_rms_norm(hidden)])


def compute_embedded_logits(acoustic_model: AcousticModel, frames: np.ndarray) -> np.ndarray:
    """Return the logits of `acoustic_model`'s own recognisers from the result of `compute_embedded_frames`."""
    output_layer = acoustic_model.network.output
    last_layer_output = np.ascontiguousarray(frames[:, -len(output_layer.weights) :], np.float32)
    return output_layer(last_layer_output, use_float32=True)[:, : len(acoustic_model.log_priors)]


def select_whisper_layers(layer_outputs: Sequence[np.ndarray]) -> np.ndarray:
    """Return three of the encoder's layers, concatenated, shape (frame_count, 3 * width)."""
    return np.hstack([layer_outputs[int(depth * (len(layer_outputs) - 1))] for depth in WHISPER_LAYER_DEPTHS])


def compute_network_digest(acoustic_model: AcousticModel) -> str:
    """Return a digest of the output layer's weights, which any training of the network changes."""
    return hashlib.sha256(acoustic_model.network.output.weights.tobytes()).hexdigest()


@cache
def _load_shipped_network(expected_digest: str) -> AcousticModel:
    acoustic_model = AcousticModel.load_shipped()
    actual_digest = compute_network_digest(acoustic_model)
    if actual_digest != expected_digest:
        raise ModelError(
            f"The universal recogniser was trained on the embedded network {expected_digest[:12]}, but this package "
            f"has {actual_digest[:12]}. Train the universal recogniser again."
        )
    return acoustic_model
