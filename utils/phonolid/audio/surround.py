"""Selecting the channels to downmix: the centre channel of surround sound, or else all non-silent channels.

A channel count or layout does not prove that a file is surround sound. Multitrack field recorders also write six or
eight channels, and FLAC and many WAV writers label any six channels as 5.1. The signals must therefore agree: the
low-frequency effects (LFE) channel has no high frequencies, and the centre channel is not an idle input.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonolid.audio.decoder import AudioBlock, DecodeReport

MAX_SILENT_PEAK = 1e-3  # -60 dBFS, which is above dither and above A-law's smallest magnitude.
MIN_SURROUND_CHANNEL_COUNT = 5
# Without a layout, 5.1 and 7.1 have these channel counts and this channel order.
LFE_LAYOUT_CHANNEL_COUNTS = (6, 8)
DEFAULT_CENTRE_INDEX = 2
DEFAULT_LFE_INDEX = 3


@dataclass(frozen=True)
class SurroundOptions:
    """The thresholds of surround detection.

    Attributes:
        window_seconds: The duration over which a power is measured.
        windows_per_span: The number of windows that one decision is based on.
        min_modulation_ratio: A channel is modulated, as speech is and a noise floor is not, if the 90th percentile of
            its high-frequency power exceeds the 10th percentile by this factor.
        min_centre_power_ratio: The minimum power of an active centre channel, relative to the loudest channel.
        max_lfe_frequency_hz: The maximum root-mean-square frequency of an LFE signal.
    """

    window_seconds: float = 0.1
    windows_per_span: int = 50
    min_modulation_ratio: float = 4.0
    min_centre_power_ratio: float = 0.003
    max_lfe_frequency_hz: float = 250.0


SURROUND_OPTIONS = SurroundOptions()


class _SpanStatistics(NamedTuple):
    """Statistics of a few seconds of audio. Each array has shape (channel_count,)."""

    is_audible: np.ndarray
    is_modulated: np.ndarray
    is_low_frequency: np.ndarray
    powers: np.ndarray
    layout: tuple[str, ...]


def select_channels(blocks: Iterable[AudioBlock], channel_count: int, report: DecodeReport) -> list[int]:
    """Select the channels to downmix, consuming only as many blocks as the decision needs.

    Args:
        blocks: The recording from its start. Blocks with another channel count are ignored.
        channel_count: The channel count to decide for.
        report: Receives a notice if the centre channel is selected on incomplete evidence.

    Returns:
        The channel indices, from 0.
    """
    is_audible = np.zeros(channel_count, bool)

    def track_audible_channels() -> Iterator[AudioBlock]:
        for block in blocks:
            if len(block.samples) == channel_count:
                is_audible[np.abs(block.samples).max(axis=1) > MAX_SILENT_PEAK] = True
                yield block

    tracked_blocks = track_audible_channels()
    if channel_count >= MIN_SURROUND_CHANNEL_COUNT:
        centre_index = _detect_centre_channel(_compute_span_statistics(tracked_blocks), report)
        if centre_index is not None:
            return [centre_index]
    while not is_audible.all():
        if next(tracked_blocks, None) is None:
            break
    return np.flatnonzero(is_audible).tolist() or list(range(channel_count))


def _detect_centre_channel(spans: Iterable[_SpanStatistics], report: DecodeReport) -> int | None:
    """Return the index of the centre channel if the recording is surround sound with an active centre."""
    has_modulated_channel = False
    has_lfe_signal = False
    stationary_centre_index = None
    for span in spans:
        has_layout = "FC" in span.layout
        if has_layout:
            centre_index = span.layout.index("FC")
            lfe_index = span.layout.index("LFE") if "LFE" in span.layout else None
        elif len(span.powers) in LFE_LAYOUT_CHANNEL_COUNTS:
            centre_index = DEFAULT_CENTRE_INDEX
            lfe_index = DEFAULT_LFE_INDEX
        else:
            return None
        if lfe_index is not None and span.is_audible[lfe_index]:
            if not span.is_low_frequency[lfe_index]:
                return None  # That channel is a microphone.
            has_lfe_signal = True
        has_modulated_channel |= bool(span.is_modulated.any())

        min_centre_power = SURROUND_OPTIONS.min_centre_power_ratio * span.powers.max()
        has_centre_signal = span.is_audible[centre_index] and span.powers[centre_index] >= min_centre_power
        if not has_centre_signal or not (has_layout or has_lfe_signal):
            continue
        if span.is_modulated[centre_index]:
            if not (has_layout and has_lfe_signal):
                report.notices.append(
                    f"only the centre channel ({centre_index + 1}) was used; the channel option selects another"
                )
            return centre_index
        stationary_centre_index = centre_index
    # A stationary centre beside a modulated channel is the noise floor of an unused input.
    return None if has_modulated_channel else stationary_centre_index


def _compute_span_statistics(blocks: Iterable[AudioBlock]) -> Iterator[_SpanStatistics]:
    """Yield the statistics of consecutive spans. The last span may be shorter."""
    windows = []
    layout: tuple[str, ...] = ()
    for block in blocks:
        layout = block.layout or layout  # Inserted silence has no layout.
        frame_count = block.samples.shape[1]
        window_length = min(frame_count, round(SURROUND_OPTIONS.window_seconds * block.sample_rate))
        if window_length < 2:
            continue
        for start in range(0, frame_count - window_length + 1, window_length):
            windows.append(_measure_window(block.samples[:, start : start + window_length], block.sample_rate))
            if len(windows) == SURROUND_OPTIONS.windows_per_span:
                yield _summarise_windows(windows, layout)
                windows = []
    if windows:
        yield _summarise_windows(windows, layout)


def _measure_window(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return each channel's peak, power and high-frequency power, without DC offset. Shape (3, channel_count).

    The high-frequency power is that of the first difference, scaled so that for a sinusoid it is the power times the
    squared frequency in Hz.
    """
    samples = np.ascontiguousarray(samples)
    centred = samples - samples.mean(axis=1, keepdims=True)
    high_frequency_powers = np.square(np.diff(centred)).mean(axis=1) * (sample_rate / (2 * np.pi)) ** 2
    return np.array([np.abs(centred).max(axis=1), np.square(centred).mean(axis=1), high_frequency_powers])


def _summarise_windows(windows: list[np.ndarray], layout: tuple[str, ...]) -> _SpanStatistics:
    peaks, powers, high_frequency_powers = np.stack(windows, axis=-1)
    is_audible = peaks.max(axis=1) > MAX_SILENT_PEAK
    quiet_level, loud_level = np.percentile(high_frequency_powers, [10, 90], axis=1)
    mean_powers = powers.mean(axis=1)
    return _SpanStatistics(
        is_audible=is_audible,
        is_modulated=is_audible & (loud_level > SURROUND_OPTIONS.min_modulation_ratio * quiet_level),
        is_low_frequency=high_frequency_powers.mean(axis=1) < SURROUND_OPTIONS.max_lfe_frequency_hz**2 * mean_powers,
        powers=mean_powers,
        layout=layout,
    )
