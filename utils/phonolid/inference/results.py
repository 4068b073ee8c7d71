"""The results of identifying, verifying or embedding the language of a recording."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from phonolid.common.errors import AudioError

# A start and an end in seconds, and optionally a channel counted from 1.
type Span = tuple[float, float] | tuple[float, float, int | None]

NO_SPEECH = "no speech"
UNKNOWN_LANGUAGE = "unknown language"
LOW_CONFIDENCE = "low confidence"
EMBEDDING_DECIMALS = 6


def _round_probability(probability: float | None) -> float | None:
    return None if probability is None else float(f"{probability:.7g}")


def _format_status(warnings: tuple[str, ...], failed: bool, item_id: str | None) -> dict[str, Any]:
    status: dict[str, Any] = {"warnings": list(warnings)}
    if failed:
        status["failed"] = True
    if item_id is not None:
        status["id"] = item_id
    return status


@dataclass(frozen=True)
class Segment:
    """An interval of a recording in one language.

    Attributes:
        start: The start time in seconds.
        end: The end time in seconds.
        language: One of the model's languages, or None for out-of-set speech or a segment that could not be scored.
        confidence: The probability of `language`. It is 0 for a user's segment that has no speech or cannot be read.
        channel: The channel, counted from 1, if channels were scored separately.
    """

    start: float
    end: float
    language: str | None
    confidence: float = 1.0
    channel: int | None = None

    @property
    def label(self) -> str:
        """The language, or "unknown"."""
        return self.language or "unknown"

    def to_dict(self) -> dict[str, Any]:
        """Return the segment's JSON record."""
        return {
            "start": self.start,
            "end": self.end,
            "language": self.language,
            "confidence": self.confidence,
            "channel": self.channel,
        }


@dataclass(frozen=True)
class Answer:
    """The result of language identification for one recording.

    Attributes:
        language: The language with the most speech, or None if there is no decision.
        reason: Why `language` is None: "no speech", "unknown language", "low confidence", or the read error.
        probabilities: The closed-set posterior of each candidate language, in descending order.
        speech_seconds: The duration of the detected speech, excluding pauses.
        shares: Each language's fraction of the speech. The remainder is out-of-set speech.
        timeline: The language segments in time order.
        failed: Whether the audio could not be read.
        warnings: Corrupt regions, and tracks, channels or segments that were not used.
        unknown: The posterior that the speech is in none of the candidate languages.
        id: In a batch, the id of the corpus item or dataset row, if it has one.
    """

    language: str | None
    reason: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    speech_seconds: float = 0.0
    shares: dict[str, float] = field(default_factory=dict)
    timeline: tuple[Segment, ...] = ()
    failed: bool = False
    warnings: tuple[str, ...] = ()
    unknown: float | None = None
    id: str | None = None

    @property
    def mixed(self) -> bool:
        """Whether the timeline contains more than one language."""
        return len({segment.language for segment in self.timeline if segment.confidence}) > 1

    def to_dict(self, timeline: bool = False) -> dict[str, Any]:
        """Return the JSON record, with rounded numbers. It includes the segments if `timeline` is true."""
        record: dict[str, Any] = {
            "language": self.language,
            "reason": self.reason,
            "probabilities": {name: _round_probability(value) for name, value in self.probabilities.items()},
            "unknown": _round_probability(self.unknown),
            "speech_seconds": round(self.speech_seconds, 2),
            "shares": {name: round(fraction, 4) for name, fraction in self.shares.items()},
        }
        if timeline:
            record["timeline"] = [segment.to_dict() for segment in self.timeline]
        return record | _format_status(self.warnings, self.failed, self.id)


@dataclass(frozen=True)
class Verdict:
    """The result of verifying that one recording is in a target language.

    Attributes:
        probability: The posterior of the target language at a prior of 0.5, or None if there is no decision.
        reason: Why `probability` is None: "no speech", or the read error.
        speech_seconds: The duration of the detected speech, excluding pauses.
        failed: Whether the audio could not be read.
        warnings: Corrupt regions, and tracks or channels that were not used.
        id: In a batch, the id of the corpus item or dataset row, if it has one.
    """

    probability: float | None
    reason: str | None = None
    speech_seconds: float = 0.0
    failed: bool = False
    warnings: tuple[str, ...] = ()
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, with rounded numbers."""
        record = {
            "probability": _round_probability(self.probability),
            "reason": self.reason,
            "speech_seconds": round(self.speech_seconds, 2),
        }
        return record | _format_status(self.warnings, self.failed, self.id)


@dataclass(frozen=True, eq=False)
class Embedding:
    """The language embedding of one recording. NumPy functions accept it in place of `vector`.

    Attributes:
        vector: float32 with unit length, shape (dimension,), or None if there is no speech. The dot product of two
            vectors from one model is their cosine similarity.
        reason: Why `vector` is None: "no speech", or the read error.
        speech_seconds: The duration of the detected speech, excluding pauses.
        failed: Whether the audio could not be read.
        warnings: Corrupt regions, and tracks or channels that were not used.
        id: In a batch, the id of the corpus item or dataset row, if it has one.
    """

    vector: np.ndarray | None
    reason: str | None = None
    speech_seconds: float = 0.0
    failed: bool = False
    warnings: tuple[str, ...] = ()
    id: str | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.vector is None:
            raise AudioError(f"The recording has no embedding ({self.reason}). Skip results whose vector is None.")
        return np.array(self.vector, dtype, copy=copy)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, with rounded numbers."""
        record = {
            "embedding": None if self.vector is None else self.vector.astype(float).round(EMBEDDING_DECIMALS).tolist(),
            "reason": self.reason,
            "speech_seconds": round(self.speech_seconds, 2),
        }
        return record | _format_status(self.warnings, self.failed, self.id)
