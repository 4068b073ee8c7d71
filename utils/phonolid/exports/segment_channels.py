"""Deciding which audio channel is meant when a segment list gives one channel for all segments of a recording.

Diarisers, and phonolid itself, write RTTM channel 1 for the downmix. The same value also denotes the first side of a
two-channel call. The file cannot distinguish the two, so the audio decides.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from phonolid.audio import DecodeReport, get_channel_count, stream_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import AudioError
from phonolid.corpus.annotations.tiers import Interval

MAX_DETECTION_SECONDS = 120  # of audio, in which the channels must prove to be independent
FRAME_SECONDS = 0.1
WINDOW_FRAME_COUNT = 10  # a window of 1 s spans the pauses between words
MIN_CHANNEL_POWER_RATIO = 0.25  # channel 1 relative to the downmix; crosstalk at -20 dB gives 0.03
MAX_INACTIVE_WINDOW_FRACTION = 1 / 3  # of a segment that is on channel 1
MAX_OTHER_CHANNEL_FRACTION = 0.05  # of the segments' duration, if the list refers to channel 1


def has_several_channels(recording: Path, track: int | None) -> bool:
    """Return whether `recording` is readable and has a second channel. It decodes one block."""
    try:
        return get_channel_count(recording, track=track) > 1
    except AudioError:  # identification reports it
        return False


def are_segments_on_first_channel(recording: Path, intervals: Sequence[Interval], track: int | None) -> bool:
    """Return whether the channels carry different speakers, and nearly all of `intervals` are speech on channel 1."""
    try:
        if not _has_independent_channels(recording, track):
            return False
        downmix_powers, channel_powers = (
            _compute_frame_powers(
                stream_audio(recording, SAMPLE_RATE, channel=channel, track=track, report=DecodeReport())
            )
            for channel in (None, 1)
        )
    except AudioError:  # identification reports it
        return False
    frame_count = min(len(downmix_powers), len(channel_powers))
    power_margins = channel_powers[:frame_count] - MIN_CHANNEL_POWER_RATIO * downmix_powers[:frame_count]
    total_frame_count = 0
    other_channel_frame_count = 0
    for interval in intervals:
        first_frame = round(max(0.0, interval.start) / FRAME_SECONDS)
        margins = power_margins[first_frame : round(min(interval.end / FRAME_SECONDS, frame_count))]
        if len(margins):
            window_margins = np.add.reduceat(margins, np.arange(0, len(margins), WINDOW_FRAME_COUNT))
            total_frame_count += len(margins)
            if np.mean(window_margins < 0) > MAX_INACTIVE_WINDOW_FRACTION:
                other_channel_frame_count += len(margins)
    return other_channel_frame_count < MAX_OTHER_CHANNEL_FRACTION * total_frame_count


def _has_independent_channels(recording: Path, track: int | None) -> bool:
    report = DecodeReport()
    for _ in stream_audio(recording, SAMPLE_RATE, track=track, report=report):
        if report.independent_channels or report.decoded_seconds >= MAX_DETECTION_SECONDS:
            break
    return bool(report.independent_channels)


def _compute_frame_powers(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Return the variance of each complete frame of FRAME_SECONDS, shape (frame_count,)."""
    frame_length = round(FRAME_SECONDS * SAMPLE_RATE)
    powers = [np.empty(0, np.float32)]
    remainder = np.empty(0, np.float32)
    for block in blocks:
        samples = np.concatenate([remainder, block])
        complete_length = len(samples) - len(samples) % frame_length
        powers.append(samples[:complete_length].reshape(-1, frame_length).var(axis=1))
        remainder = samples[complete_length:]
    return np.concatenate(powers)
