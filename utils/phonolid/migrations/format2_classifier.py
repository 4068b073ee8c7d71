"""The classifier of format 2, which may include linear systems on speech embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.classifier_models import ClassifierEncoder
from phonolid.systems.scores import Scores


@register_stored_type(
    "Format2LinearSystem",
    encoder="encoder",
    output_name="output",
    mean="centre",
    scale="scale",
    weights="weights",
    offsets="offsets",
)
@dataclass(frozen=True)
class LinearSystem:
    """A linear classifier of one standardised, length-normalised encoder output.

    Attributes:
        encoder: The encoder.
        output_name: The output that is classified.
        mean: Its mean, shape (dimension,).
        scale: Its standardisation factors, shape (dimension,).
        weights: Shape (dimension, subsystem_count, language_count).
        offsets: Shape (subsystem_count, language_count).
    """

    encoder: SpeechEncoder
    output_name: str
    mean: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    @property
    def sample_rate(self) -> int:
        """The encoder's sample rate."""
        return self.encoder.sample_rate

    def score_windows(self, chunk: SpeechChunk, windows: Sequence[slice], speech_seconds: np.ndarray) -> Scores:
        """Return the scores of `windows`, whose speech durations are `speech_seconds`."""
        embeddings = (self.encoder.encode(chunk, windows)[self.output_name] - self.mean) * self.scale
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + np.float32(1e-12)
        scores = np.tensordot(embeddings, self.weights, 1) + self.offsets
        lengths = np.broadcast_to(speech_seconds[:, None, None], scores.shape)
        return Scores(scores * lengths, lengths)


@register_stored_type("Format2ClassifierEncoder", systems="systems", decision_rule="decision")
@dataclass(frozen=True)
class Format2ClassifierEncoder(ClassifierEncoder):
    """A classifier whose systems may be LinearSystem instances as well as the papers' systems."""

    systems: tuple[Any, ...]

    @property
    def weights_digest(self) -> str | None:
        digests = (system.encoder.weights_digest for system in self.systems if isinstance(system, LinearSystem))
        return next(filter(None, digests), None)

    def relocate_weights(self, directory: Path) -> Self:
        systems = list(self.systems)
        for index, system in enumerate(systems):
            if isinstance(system, LinearSystem):
                systems[index] = replace(system, encoder=system.encoder.relocate_weights(directory))
        return replace(self, systems=tuple(systems))

    def score_systems(
        self,
        chunk: SpeechChunk,
        windows: Sequence[slice],
        window_chunks: Sequence[SpeechChunk],
        speech_seconds: np.ndarray,
    ) -> list[Scores]:
        return [
            system.score_windows(chunk, windows, speech_seconds)
            if isinstance(system, LinearSystem)
            else system.score(window_chunks)
            for system in self.systems
        ]
