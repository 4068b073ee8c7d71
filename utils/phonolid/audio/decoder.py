"""The interface of the audio decoders, their report, and the input limits that they enforce."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from phonolid.common.errors import AudioError

MAX_DURATION_HOURS = 48
MAX_CHANNEL_COUNT = 64
MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000
BLOCK_SAMPLE_COUNT = 1 << 18  # Summed over all channels. That is 1 MB, and holds most clips entirely.
MAX_WARNINGS_PER_TYPE = 5
MIN_REPORTED_REGION_SECONDS = 0.01  # A shorter corrupt region is reported by its start time only.


class DecodeError(AudioError):
    """An audio error whose message lacks the source's name. `open_decoders` prepends it."""


class AudioBlock(NamedTuple):
    """Consecutive decoded samples.

    Attributes:
        samples: float32, shape (channel_count, frame_count).
        sample_rate: In Hz.
        layout: FFmpeg's channel names, or empty if the file has no channel layout.
    """

    samples: np.ndarray
    sample_rate: int
    layout: tuple[str, ...] = ()

    @property
    def duration_seconds(self) -> float:
        return self.samples.shape[1] / self.sample_rate


@dataclass
class DecodeReport:
    """Diagnostics of one pass over a recording. Times are relative to the start of the file.

    Attributes:
        corruption_warnings: One message for each corrupt or truncated region.
        notices: Decisions made for an intact file, such as the selection of a track.
        decoded_seconds: The duration decoded so far.
        lost_seconds: The duration of all corrupt and truncated regions.
        truncated_seconds: The part of `lost_seconds` after the end of the data, which is not replaced by silence.
        independent_channels: The non-silent channels, from 1, once they are known to carry different signals.
    """

    corruption_warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    decoded_seconds: float = 0.0
    lost_seconds: float = 0.0
    truncated_seconds: float = 0.0
    independent_channels: tuple[int, ...] = ()

    def add_corrupt_region(self, start_seconds: float, duration_seconds: float, cause: str = "is corrupt") -> None:
        """Record a region that was replaced by silence. `cause` is the predicate of the warning."""
        self.lost_seconds += duration_seconds
        if duration_seconds >= MIN_REPORTED_REGION_SECONDS:
            region = f"the audio from {start_seconds:.2f} to {start_seconds + duration_seconds:.2f} s"
        else:
            region = f"the audio at {start_seconds:.2f} s"
        self.corruption_warnings.append(f"{region} {cause}, and was replaced by silence")

    def add_truncation(self, end_seconds: float, missing_seconds: float) -> None:
        """Record that the data ends at `end_seconds`, about `missing_seconds` too early."""
        self.lost_seconds += missing_seconds
        self.truncated_seconds += missing_seconds
        self.corruption_warnings.append(
            f"truncated: the audio ends at {end_seconds:.2f} s of about {end_seconds + missing_seconds:.2f} s"
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """The first corruption warnings, a count of the others, and the first distinct notices."""
        messages = self.corruption_warnings[:MAX_WARNINGS_PER_TYPE]
        omitted_count = len(self.corruption_warnings) - len(messages)
        if omitted_count:
            messages.append(f"and {omitted_count} more corrupt regions; {self.lost_seconds:.2f} s are lost in total")
        distinct_notices = list(dict.fromkeys(self.notices))
        return (*messages, *distinct_notices[:MAX_WARNINGS_PER_TYPE])


class Decoder(Protocol):
    """A decoder for one container section."""

    def read_blocks(self, report: DecodeReport) -> Iterator[AudioBlock]:
        """Decode from the start. The sample rate and the channel count may change between blocks."""

    def get_duration(self) -> float:
        """Return the duration in seconds, without decoding if the format allows."""


def check_stream_limits(sample_rate: int, channel_count: int) -> None:
    """Raise DecodeError if the sample rate or the channel count is unsupported."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise DecodeError(
            f"the sample rate of {sample_rate} Hz is outside {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz. "
            "Resample the file."
        )
    if not 1 <= channel_count <= MAX_CHANNEL_COUNT:
        raise DecodeError(
            f"the file has {channel_count} channels; 1 to {MAX_CHANNEL_COUNT} are supported. Export it again as mono."
        )


def check_duration(duration_seconds: float) -> None:
    """Raise DecodeError if the duration exceeds MAX_DURATION_HOURS."""
    if duration_seconds > MAX_DURATION_HOURS * 3600:
        raise DecodeError(
            f"the recording lasts at least {duration_seconds / 3600:.1f} hours; the limit is {MAX_DURATION_HOURS} "
            "hours. Split it into shorter files."
        )


def check_track(track: int | None, track_count: int) -> None:
    """Raise DecodeError if `track`, which counts from 1, does not exist."""
    if track is not None and not 1 <= track <= track_count:
        raise DecodeError(f"the file has no audio track {track}. Choose from 1 to {track_count}.")
