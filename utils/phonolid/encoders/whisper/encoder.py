"""Whisper as a speech encoder. It runs on each chunk at its actual length, without padding to 30 s."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
lazy from librosa.filters import mel

from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import ModelError
from phonolid.common.probability import softmax
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.pooling import pool_statistics
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.encoders.whisper.weights import load_decoder, load_encoder, resolve_revision, resolve_weights_source

LAYER_STATISTICS = "layer_statistics"
DECODER_STATE = "decoder_state"
LANGUAGE_POSTERIORS = "language_posteriors"

WINDOW_SAMPLES = 400
HOP_SAMPLES = 160
TARGET_RMS = 0.05  # every chunk is scaled to this level
MIN_LAST_POOLED_LAYER = 4

_loading_lock = threading.Lock()  # so that concurrent threads load the weights once


@register_stored_type(
    "WhisperEncoder",
    source="source",
    revision="revision",
    encoder_digest="encoder_digest",
    mel_filters="mel_filters",
    quantised="quantised",
    use_language_head="use_language_head",
    decoder_digest="decoder_digest",
)
@dataclass(frozen=True)
class WhisperEncoder(SpeechEncoder):
    """Outputs `layer_statistics` and, with the language head, `decoder_state` and `language_posteriors`.

    The language head is confidently wrong on a language that Whisper lacks, but consistently so, and enrolment can
    learn that pattern.

    Attributes:
        source: A Hugging Face hub name, or an absolute directory.
        revision: The hub commit, or None for a directory.
        encoder_digest: The digest of the encoder's weights. Enrolled languages are valid only with these weights.
        mel_filters: Shape (bin_count, band_count). They are stored because librosa takes a second to compute them.
        quantised: Whether to use int8 matrix products and pool only the middle layers.
        use_language_head: Whether to run the decoder's first step.
        decoder_digest: The digest of the decoder's weights, or None if it is unused or was not recorded.
    """

    name: ClassVar[str] = "whisper"

    source: str
    revision: str | None
    encoder_digest: str
    mel_filters: np.ndarray
    quantised: bool = True
    use_language_head: bool = False
    decoder_digest: str | None = None

    @classmethod
    def open(cls, weights: str, *, quantised: bool = True) -> WhisperEncoder:
        """Load `weights`, which is "tiny", "base", "small", a hub name or a directory, without the language head."""
        source = resolve_weights_source(weights)
        revision = resolve_revision(source)
        loaded = load_encoder(source, revision, quantised)
        mel_filters = mel(sr=SAMPLE_RATE, n_fft=WINDOW_SAMPLES, n_mels=loaded.mel_band_count).T.copy()
        return cls(source, revision, loaded.digest, mel_filters, quantised)

    def add_language_head(self) -> WhisperEncoder:
        """Return an encoder that also runs the language head, and records the digest of its weights."""
        return replace(self, use_language_head=True, decoder_digest=load_decoder(self.source, self.revision).digest)

    @property
    def weights_digest(self) -> str:
        return f"{self.encoder_digest}+{self.decoder_digest}" if self.decoder_digest else self.encoder_digest

    @property
    def weights_source(self) -> str:
        return self.source

    def relocate_weights(self, directory: Path) -> Self:
        return replace(self, source=str(directory.absolute()), revision=None)

    def encode(self, chunk: SpeechChunk, windows: Sequence[slice]) -> dict[str, np.ndarray]:
        layer_outputs = self.get_layer_outputs(chunk)
        frame_count = len(layer_outputs[0])
        frame_windows = chunk.rescale_windows(windows, frame_count)
        first_layer = len(layer_outputs) // 3
        last_layer = max(MIN_LAST_POOLED_LAYER, len(layer_outputs) * 2 // 3) if self.quantised else None
        weights = np.ones(frame_count, np.float32)
        statistics = [
            pool_statistics(frames, frame_windows, weights) for frames in layer_outputs[first_layer:last_layer]
        ]
        outputs = {LAYER_STATISTICS: np.hstack(statistics)}
        if self.use_language_head:
            outputs |= self._run_language_head(layer_outputs[-1], frame_windows)
        return outputs

    def get_layer_outputs(self, chunk: SpeechChunk) -> list[np.ndarray]:
        """Return `compute_layer_outputs` for `chunk`, which runs once for all the users of these weights."""
        key = (self.encoder_digest, self.quantised)
        if key not in chunk.shared_outputs:
            chunk.shared_outputs[key] = self.compute_layer_outputs(chunk.get_samples(SAMPLE_RATE))
        return chunk.shared_outputs[key]

    def compute_layer_outputs(self, samples: np.ndarray) -> list[np.ndarray]:
        """Return each encoder layer's normalised output for 16 kHz `samples`, shape (frame_count, width).

        Raises:
            ModelError: If the weights at `source` are not those that the model was trained with.
        """
        with _loading_lock:
            loaded = load_encoder(self.source, self.revision, self.quantised)
        self._check_digest("encoder", self.encoder_digest, loaded.digest)
        return loaded.network(self.compute_log_mel(samples))

    def compute_log_mel(self, samples: np.ndarray) -> np.ndarray:
        """Return Whisper's input features for `samples` scaled to TARGET_RMS, shape (frame_count, band_count)."""
        scaled = samples * np.float32(TARGET_RMS / (samples.std() + 1e-12))
        padded = np.pad(scaled, WINDOW_SAMPLES // 2, "reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW_SAMPLES)[::HOP_SAMPLES][:-1]
        spectrum = np.fft.rfft(frames * np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32), norm="ortho")
        mel_power = WINDOW_SAMPLES * (spectrum.real**2 + spectrum.imag**2) @ self.mel_filters
        log_mel = np.log10(np.maximum(mel_power, 1e-10))
        return (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4

    def _run_language_head(self, frames: np.ndarray, windows: list[slice]) -> dict[str, np.ndarray]:
        with _loading_lock:
            loaded = load_decoder(self.source, self.revision)
        if self.decoder_digest:
            self._check_digest("decoder", self.decoder_digest, loaded.digest)
        states = loaded.network(frames, windows)
        posteriors = softmax(states @ loaded.network.language_embeddings.T)
        return {DECODER_STATE: states, LANGUAGE_POSTERIORS: np.sqrt(posteriors)}

    def _check_digest(self, component: str, expected: str, actual: str) -> None:
        if actual != expected:
            raise ModelError(
                f"{self.source}: not the weights that this model was trained with (the {component}'s digest is "
                f"{actual[:12]}, expected {expected[:12]}). Give the original weights, or train the model again."
            )
