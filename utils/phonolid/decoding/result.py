"""The result of a search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.acoustic.recogniser import SILENCE


@dataclass(frozen=True)
class Decoding:
    """The best path through one utterance.

    Attributes:
        units: The indices of the decoded phones or multi-phone units, including silences. Shape (unit_count,).
        end_frames: The exclusive end frame of each unit. Shape (unit_count,).
        acoustic_score: The log-likelihood of the path, without insertion penalties or language model scores.
    """

    units: np.ndarray
    end_frames: np.ndarray
    acoustic_score: float

    @classmethod
    def empty(cls) -> Decoding:
        """Return the decoding of an utterance that is too short to contain one phone."""
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), 0.0)

    @property
    def spoken(self) -> np.ndarray:
        """The indices of the non-silence units."""
        return self.units[self.units != SILENCE]

    @property
    def frames(self) -> int:
        """The number of decoded frames."""
        return int(self.end_frames[-1]) if len(self.end_frames) else 0

    def get_timed_units(
        self, unit_names: Sequence[str], frame_shift_seconds: float = 0.01
    ) -> Iterator[tuple[float, float, str]]:
        """Return (start_seconds, end_seconds, unit_name) for each unit.

        Args:
            unit_names: The name of each unit index.
            frame_shift_seconds: The time between consecutive frames.
        """
        boundaries = [0.0, *(self.end_frames * frame_shift_seconds).tolist()]
        names = (unit_names[unit] for unit in self.units.tolist())
        return zip(boundaries, boundaries[1:], names, strict=False)
