"""The format-independent representation of an annotation file: tiers of labelled intervals, and linked media."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from phonolid.common.errors import AnnotationError
from phonolid.corpus.fields import normalise_nfc

# phonolid appends " (channel N)" to a tier of one channel, and " (N)" to a title that is taken. Users append @speaker.
CHANNEL_SUFFIX_FORMAT = " (channel {})"
NUMBER_SUFFIX_FORMAT = " ({})"
TITLE_PATTERN = re.compile(
    r"(?P<name>.*?)(?: \(channel (?P<channel>\d{1,4})\))?(?: \(\d+\))?(?:@(?P<speaker>.*))?", re.DOTALL
)
TIME_DECIMALS = 6  # sums of times are rounded to microseconds, so that 0.1 + 0.2 is 0.3


class Interval(NamedTuple):
    """An annotation, with times in seconds. A time is NaN where ELAN has not aligned it."""

    start: float
    end: float
    label: str = ""
    annotation_id: str = ""  # the ANNOTATION_ID in an EAF file

    def shift(self, offset_seconds: float) -> Interval:
        """Return the interval with `offset_seconds` added to both times."""
        if not offset_seconds:
            return self
        start = round(self.start + offset_seconds, TIME_DECIMALS)
        end = round(self.end + offset_seconds, TIME_DECIMALS)
        return self._replace(start=start, end=end)

    @property
    def defect(self) -> str | None:
        """Why the interval covers no audio, as a predicate for messages, or None if it is usable."""
        if self.start == self.end:
            return "has a duration of 0 s"
        if self.start > self.end:
            return "ends before it starts"
        if not self.start < self.end:
            return "is not time-aligned"
        if self.end <= 0:
            return "ends before the recording starts"
        return None


@dataclass(frozen=True, eq=False)
class Tier:
    """A sequence of intervals of one speaker and channel.

    Attributes:
        title: The tier's full name, as written in the file.
        intervals: The annotations. In a TextGrid, these are the intervals that have text.
        name: `title` without its channel, number and speaker suffixes.
        speaker: The participant, or None if unknown.
        channel: The 1-based audio channel, or None for the downmix.
        is_default_channel: Whether `channel` is a value that the format also uses for the downmix.
        depth: The number of ancestors of an ELAN tier; 0 for an independent tier.
        linguistic_type: The LINGUISTIC_TYPE_REF of an ELAN tier.
        empty_intervals: The intervals without text of a TextGrid tier.
    """

    title: str
    intervals: Sequence[Interval]
    name: str = ""
    speaker: str | None = None
    channel: int | None = None
    is_default_channel: bool = False
    depth: int = 0
    linguistic_type: str = ""
    empty_intervals: Sequence[Interval] = ()

    @classmethod
    def from_title(cls, title: str, intervals: Sequence[Interval]) -> Tier:
        """Create a tier whose name, speaker and channel are parsed from `title`."""
        match = TITLE_PATTERN.fullmatch(normalise_label(title))
        assert match, "TITLE_PATTERN matches any string"
        return cls(title, intervals, match["name"], match["speaker"] or None, int(match["channel"] or 0) or None)


class Medium(NamedTuple):
    """A media file that an EAF file links."""

    locations: Sequence[str]  # candidate paths, the likeliest first; relative ones start at the EAF file's directory
    origin_seconds: float = 0.0  # the time in the medium that corresponds to annotation time 0


@dataclass(frozen=True)
class Annotations:
    """The contents of one annotation file.

    Attributes:
        path: The file.
        tiers: The tiers of an EAF file or a TextGrid, in file order.
        media: The media that an EAF file links, audio before video.
        recording_tiers: For an RTTM or Kaldi file, one tier per channel, by recording id.
        line_errors: For an RTTM or Kaldi file, a message per malformed line, by recording id.
            The key is None where the line names no recording.
    """

    path: Path
    tiers: Sequence[Tier] = ()
    media: Sequence[Medium] = ()
    recording_tiers: Mapping[str, Sequence[Tier]] = field(default_factory=dict)
    line_errors: Mapping[str | None, Sequence[str]] = field(default_factory=dict)


def normalise_label(text: str) -> str:
    """Return `text` in Unicode NFC, without surrounding whitespace."""
    return normalise_nfc(text.strip())


def read_annotation_bytes(path: Path) -> bytes:
    """Return the contents of `path`, or raise AnnotationError."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise AnnotationError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
