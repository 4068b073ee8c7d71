"""Downmixing to mono, detecting channels with separate speakers, and suppressing crosstalk."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from phonolid.audio.decoder import AudioBlock, DecodeError, DecodeReport
from phonolid.audio.surround import MAX_SILENT_PEAK, select_channels


@dataclass(frozen=True)
class DownmixOptions:
    """The thresholds of downmixing.

    Attributes:
        polarity_window_seconds: The duration over which a channel's polarity is decided.
        max_inverted_correlation: A channel whose correlation with the mix is lower has inverted polarity.
        envelope_window_seconds: The duration over which the power envelopes of channels are compared.
        frames_per_window: The number of power measurements in an envelope window.
        frames_per_interval: The number of power measurements in an interval of the dominance test (0.1 s).
        min_dominance_ratio: A channel dominates an interval if its power exceeds every other's by this factor.
        min_dominant_intervals: A channel that dominates this many intervals has a speaker of its own.
        min_crosstalk_correlation: Channels whose amplitude envelopes correlate more strongly carry the same signal.
        crosstalk_tie_ratio: Among channels with the same signal and powers within this factor, the first is kept.
    """

    polarity_window_seconds: float = 0.5
    max_inverted_correlation: float = -0.7
    envelope_window_seconds: float = 0.4
    frames_per_window: int = 20
    frames_per_interval: int = 5
    min_dominance_ratio: float = 8.0
    min_dominant_intervals: int = 12
    min_crosstalk_correlation: float = 0.7
    crosstalk_tie_ratio: float = 2.0


DOWNMIX_OPTIONS = DownmixOptions()


def downmix_to_mono(
    blocks: Iterable[AudioBlock],
    reopen_blocks: Callable[[], Iterable[AudioBlock]],
    channel: int | None,
    report: DecodeReport,
    suppress_crosstalk: bool = False,
) -> Iterator[AudioBlock]:
    """Convert each block to shape (1, frame_count).

    Args:
        blocks: The recording.
        reopen_blocks: Returns the same blocks from the start. This look-ahead selects the channels once, so that the
            level of the mix is constant.
        channel: The channel to extract, from 1. None mixes the channels that `select_channels` returns.
        report: Receives notices, and `independent_channels` as soon as they are detected.
        suppress_crosstalk: Whether to silence `channel` wherever it only picks up another channel's signal.

    Raises:
        DecodeError: `channel` does not exist.
    """
    indices_by_channel_count = {1: [0]}  # The channel count may change between concatenated files.
    dominant_interval_counts: Counter[int] = Counter()
    for samples, sample_rate, _ in blocks:
        channel_count = len(samples)
        if channel is not None and not 1 <= channel <= channel_count:
            raise DecodeError(f"the recording has no channel {channel}. Choose from 1 to {channel_count}.")
        if channel_count not in indices_by_channel_count:
            indices_by_channel_count[channel_count] = (
                [channel - 1] if channel else select_channels(reopen_blocks(), channel_count, report)
            )
        indices = indices_by_channel_count[channel_count]

        if len(indices) > 1 and not report.independent_channels:
            dominant_interval_counts.update(indices[row] for row in _find_dominant_rows(samples[indices], sample_rate))
            counts = dominant_interval_counts.values()
            if sum(count >= DOWNMIX_OPTIONS.min_dominant_intervals for count in counts) > 1:
                report.independent_channels = tuple(index + 1 for index in indices)

        if channel_count == 1:
            yield AudioBlock(samples, sample_rate)
        elif suppress_crosstalk and channel:
            yield AudioBlock(_suppress_crosstalk(samples, sample_rate, channel - 1), sample_rate)
        else:
            yield AudioBlock(_mix_channels(samples[indices], sample_rate), sample_rate)


def _get_frame_length(sample_rate: int) -> int:
    return round(sample_rate * DOWNMIX_OPTIONS.envelope_window_seconds / DOWNMIX_OPTIONS.frames_per_window)


def _compute_frame_powers(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return shape (channel_count, window_count, frames_per_window). An incomplete last window is ignored."""
    frame_length = _get_frame_length(sample_rate)
    window_length = frame_length * DOWNMIX_OPTIONS.frames_per_window
    complete_windows = samples[:, : samples.shape[1] // window_length * window_length]
    frames = complete_windows.reshape(len(samples), -1, DOWNMIX_OPTIONS.frames_per_window, frame_length)
    return np.einsum("cwft,cwft->cwf", frames, frames) / frame_length + np.float32(1e-10)


def _find_dominant_rows(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the row of the dominant channel in each interval that has one."""
    frame_powers = _compute_frame_powers(samples, sample_rate)
    interval_powers = frame_powers.reshape(len(samples), -1, DOWNMIX_OPTIONS.frames_per_interval).mean(axis=2)
    second_highest, highest = np.sort(interval_powers, axis=0)[-2:]
    is_dominated = (highest > DOWNMIX_OPTIONS.min_dominance_ratio * second_highest) & (highest > MAX_SILENT_PEAK**2)
    return interval_powers.argmax(axis=0)[is_dominated]


def _suppress_crosstalk(samples: np.ndarray, sample_rate: int, target_index: int) -> np.ndarray:
    """Return the target channel, zeroed in each window in which a louder channel has the same amplitude envelope."""
    target_samples = samples[target_index : target_index + 1]
    powers = _compute_frame_powers(samples, sample_rate)
    if not powers.size:
        return target_samples
    envelopes = np.sqrt(powers) - np.sqrt(powers).mean(axis=2, keepdims=True)
    envelopes /= np.linalg.norm(envelopes, axis=2, keepdims=True) + np.float32(1e-12)
    has_same_signal = (envelopes * envelopes[target_index]).sum(axis=2) > DOWNMIX_OPTIONS.min_crosstalk_correlation

    tie_ratio = DOWNMIX_OPTIONS.crosstalk_tie_ratio
    priority_weights = np.where(np.arange(len(samples)) < target_index, tie_ratio, 1 / tie_ratio)
    is_louder = powers.mean(axis=2) * priority_weights[:, None] > powers[target_index].mean(axis=1)
    is_crosstalk = (has_same_signal & is_louder).any(axis=0)
    window_length = _get_frame_length(sample_rate) * DOWNMIX_OPTIONS.frames_per_window
    window_indices = np.arange(samples.shape[1]) // window_length
    return target_samples * ~is_crosstalk.take(window_indices, mode="clip")


def _mix_channels(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the mean of the channels, inverting a channel in each window in which it would cancel the earlier ones."""
    channel_sum = samples[:1].copy()
    window_count = max(1, round(samples.shape[1] / sample_rate / DOWNMIX_OPTIONS.polarity_window_seconds))
    sum_windows = np.array_split(channel_sum[0], window_count)
    for channel_samples in samples[1:]:
        for sum_window, window in zip(sum_windows, np.array_split(channel_samples, window_count), strict=True):
            centred_sum = sum_window - sum_window.mean()
            centred = window - window.mean()
            sum_norm = np.sqrt(centred_sum @ centred_sum)
            norm = np.sqrt(centred @ centred)
            is_inverted = centred_sum @ centred < DOWNMIX_OPTIONS.max_inverted_correlation * sum_norm * norm
            sum_window += -window if is_inverted else window
    return channel_sum / np.float32(len(samples))
