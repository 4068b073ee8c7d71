"""The protocol that every speech encoder implements."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from phonolid.common.constants import SAMPLE_RATE
from phonolid.encoders.speech_chunk import SpeechChunk


@runtime_checkable
class SpeechEncoder(Protocol):
    """Turns windows of a speech chunk into fixed-length embeddings.

    An implementation is a frozen dataclass that inherits from this protocol, sets `name` and defines `encode`.
    `register_encoder` lets models store it.

    Attributes:
        name: The encoder's name, unique within a model. Its outputs are referred to as `name.output`.
    """

    name: ClassVar[str]

    @property
    def sample_rate(self) -> int:
        """The highest sample rate, in Hz, that `encode` requests from a chunk."""
        return SAMPLE_RATE

    @property
    def weights_digest(self) -> str | None:
        """The digest of the weights that are stored outside the model file, or None if there are none."""
        return None

    @property
    def weights_source(self) -> str | None:
        """The directory or model hub name of those weights, or None."""
        return None

    def relocate_weights(self, directory: Path) -> Self:
        """Return an encoder that reads its external weights, if it has any, from `directory`."""
        return self

    @abstractmethod
    def encode(self, chunk: SpeechChunk, windows: Sequence[slice]) -> Mapping[str, np.ndarray]:
        """Compute all of the encoder's outputs in one pass over `chunk`.

        Args:
            chunk: The audio. `chunk.get_samples(sample_rate)` returns its samples.
            windows: The intervals to embed, as slices of 30 ms frames. `chunk.rescale_windows` converts them to
                another frame rate. They may overlap, and the first covers the whole chunk.

        Returns:
            By output name, float32 embeddings of shape (len(windows), dimension).
        """
