"""Energy-based voice activity detection, which cuts an audio stream into chunks of a few seconds.

Silence and stationary noise are removed. Other non-speech audio, such as music, is left for the network to reject.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from phonolid.frontend.features import FRAMES_PER_SECOND
from phonolid.kernels.jit import kernel

MAX_SINGLE_CHUNK_FRAMES = 900
LEVEL_SMOOTHING_RADIUS_FRAMES = 3
CUT_SMOOTHING_RADIUS_FRAMES = 10
TIME_TOLERANCE_SECONDS = 1e-6

type FrameSpan = tuple[int, int]  # the start and the exclusive end


@dataclass(frozen=True)
class SegmentationOptions:
    """Settings of the segmenter. A frame is 10 ms, and a phrase is a run of active frames between two pauses.

    Attributes:
        buffer_frames: How much audio is analysed at a time.
        max_single_chunk_frames: A recording whose phrases total no more than this is not cut at its pauses.
        max_phrase_frames: In other recordings, a longer phrase is split at its energy minima.
        min_chunk_frames: A shorter phrase is merged with its neighbour.
        min_pause_frames: A longer pause ends a phrase. Chunks end at pauses because the network would blend two
            speakers, or two languages, that share a chunk.
        max_gap_frames: Phrases that are this far apart never share a chunk.
        padding_frames: Kept before and after each phrase.
        noise_floor_radius_frames: The noise floor is the minimum level within this distance of a frame.
        min_above_floor_db: An active frame exceeds the noise floor by this much, which stationary noise never does.
        peak_radius_frames: The peak is the maximum level within this distance of a frame.
        max_below_peak_db: An active frame is within this much of the peak.
    """

    buffer_frames: int = 6000
    max_single_chunk_frames: int = MAX_SINGLE_CHUNK_FRAMES
    max_phrase_frames: int = 500
    min_chunk_frames: int = 120
    min_pause_frames: int = 18
    max_gap_frames: int = 300
    padding_frames: int = 25
    noise_floor_radius_frames: int = 80
    min_above_floor_db: float = 5
    peak_radius_frames: int = 200
    max_below_peak_db: float = 35


DEFAULT_SEGMENTATION_OPTIONS = SegmentationOptions()


@dataclass(frozen=True)
class AudioChunk:
    """One or more time spans of a recording, concatenated.

    Attributes:
        samples: Shape (sample_count,).
        rate: The sample rate in Hz.
        spans: The start and end of each span, in seconds from the start of the recording.
    """

    samples: np.ndarray
    rate: int
    spans: tuple[tuple[float, float], ...]

    def get_source_time(self, offset_seconds: float, *, is_end: bool = False) -> float:
        """Convert a time in `samples` to a time in the recording.

        Args:
            offset_seconds: The time from the start of `samples`.
            is_end: Whether a time on the boundary of two spans maps to the end of the first, and not to the start of
                the second.
        """
        tolerance = TIME_TOLERANCE_SECONDS if is_end else -TIME_TOLERANCE_SECONDS
        for start, end in self.spans:
            if offset_seconds < end - start + tolerance:
                return start + offset_seconds
            offset_seconds -= end - start
        return self.spans[-1][1]


class IncrementalSegmenter:
    """Cuts audio into chunks as it arrives, in constant memory. The block sizes do not affect the chunks.

    Args:
        sample_rate: In Hz.
        options: The thresholds.
    """

    def __init__(self, sample_rate: int, options: SegmentationOptions = DEFAULT_SEGMENTATION_OPTIONS) -> None:
        self._sample_rate = sample_rate
        self._options = options
        self._pending_blocks = [np.empty(0, np.float32)]
        self._pending_sample_count = 0
        self._frame_offset = 0

    def accept_samples(self, block: np.ndarray) -> Iterator[AudioChunk]:
        """Append a float32 `block`, and yield the chunks of each buffer that it fills. Exhaust the iterator."""
        options = self._options
        hop = self._sample_rate // FRAMES_PER_SECOND
        buffer_sample_count = options.buffer_frames * hop
        self._pending_blocks.append(block)
        self._pending_sample_count += len(block)
        if self._pending_sample_count < buffer_sample_count:
            return
        samples = np.concatenate(self._pending_blocks)
        while len(samples) >= buffer_sample_count:
            levels_db = _compute_levels_db(samples[:buffer_sample_count], self._sample_rate)
            # Cut in the buffer's last quarter, and early enough that every frame before the cut has its right context.
            cut_frame = _find_energy_minimum(
                levels_db, options.buffer_frames * 3 // 4, options.buffer_frames - options.peak_radius_frames
            )
            yield from self._extract_chunks(samples, levels_db, cut_frame)
            samples = samples[cut_frame * hop :]
            self._frame_offset += cut_frame
        self._pending_blocks = [samples]
        self._pending_sample_count = len(samples)

    def peek_chunks(self) -> Iterator[AudioChunk]:
        """Yield the chunks that the buffered audio would have if the recording ended here. The buffer is kept."""
        samples = np.concatenate(self._pending_blocks)
        levels_db = _compute_levels_db(samples, self._sample_rate)
        return self._extract_chunks(samples, levels_db, len(levels_db))

    def _extract_chunks(self, samples: np.ndarray, levels_db: np.ndarray, frame_count: int) -> Iterator[AudioChunk]:
        for spans in _find_chunk_spans(levels_db, frame_count, self._options, is_first_buffer=self._frame_offset == 0):
            yield _extract_chunk(samples, self._sample_rate, spans, self._frame_offset)


def segment_audio(
    blocks: Iterable[np.ndarray], sample_rate: int, *, options: SegmentationOptions = DEFAULT_SEGMENTATION_OPTIONS
) -> Iterator[AudioChunk]:
    """Cut a recording into chunks, in constant memory.

    Args:
        blocks: Consecutive float32 blocks of the recording. Their sizes do not affect the result.
        sample_rate: In Hz.
        options: The thresholds.

    Yields:
        The chunks, in time order.
    """
    segmenter = IncrementalSegmenter(sample_rate, options)
    for block in blocks:
        yield from segmenter.accept_samples(block)
    yield from segmenter.peek_chunks()


def _extract_chunk(samples: np.ndarray, sample_rate: int, spans: list[FrameSpan], frame_offset: int) -> AudioChunk:
    """Copy `spans` out of a buffer that starts at frame `frame_offset` of the recording."""
    hop = sample_rate // FRAMES_PER_SECOND
    source_spans = tuple(
        ((frame_offset + start) / FRAMES_PER_SECOND, (frame_offset + end) / FRAMES_PER_SECOND) for start, end in spans
    )
    return AudioChunk(
        np.concatenate([samples[start * hop : end * hop] for start, end in spans]), sample_rate, source_spans
    )


def _find_chunk_spans(
    levels_db: np.ndarray, frame_count: int, options: SegmentationOptions, *, is_first_buffer: bool
) -> list[list[FrameSpan]]:
    """Return the spans of each chunk in the first `frame_count` frames. Later frames serve only as context."""
    if not frame_count:
        return []
    phrases = _find_phrases(_detect_activity(levels_db, options)[:frame_count], options)
    is_short_recording = is_first_buffer and _count_frames(phrases) <= options.max_single_chunk_frames
    max_span_frames = options.max_single_chunk_frames if is_short_recording else options.max_phrase_frames
    spans = [span for start, end in phrases for span in _split_span(levels_db, start, end, max_span_frames)]

    chunks = [[span] for span in spans[:1]]
    for start, end in spans[1:]:
        chunk = chunks[-1]
        previous_start, previous_end = chunk[-1]
        lengths = (_count_frames(chunk), end - start)
        is_fragment = min(lengths) < options.min_chunk_frames
        fits_in_chunk = sum(lengths) <= options.max_phrase_frames + options.min_chunk_frames
        should_merge = is_short_recording or (is_fragment and fits_in_chunk)
        if not should_merge or start - previous_end >= options.max_gap_frames:
            chunks.append([(start, end)])
        elif start == previous_end:
            chunk[-1] = (previous_start, end)
        else:
            chunk.append((start, end))
    return chunks


def _count_frames(spans: list[FrameSpan]) -> int:
    return sum(end - start for start, end in spans)


def _detect_activity(levels_db: np.ndarray, options: SegmentationOptions) -> np.ndarray:
    """Return a mask of the frames that are well above the local noise floor, and not far below the local peak."""
    noise_floor_db = -_compute_sliding_max(-levels_db, options.noise_floor_radius_frames)
    peak_db = _compute_sliding_max(levels_db, options.peak_radius_frames)
    return levels_db > np.maximum(noise_floor_db + options.min_above_floor_db, peak_db - options.max_below_peak_db)


def _find_phrases(activity_mask: np.ndarray, options: SegmentationOptions) -> list[FrameSpan]:
    """Return the padded spans between pauses. Padding stops at the middle of a pause."""
    active_frames = np.flatnonzero(activity_mask)
    if not len(active_frames):
        return []
    pause_indices = np.flatnonzero(np.diff(active_frames) > options.min_pause_frames)
    starts = active_frames[np.append(0, pause_indices + 1)]
    ends = active_frames[np.append(pause_indices, -1)] + 1
    boundaries = [0, *(ends[:-1] + starts[1:]) // 2, len(activity_mask)]
    padded_starts = np.maximum(starts - options.padding_frames, boundaries[:-1])
    padded_ends = np.minimum(ends + options.padding_frames, boundaries[1:])
    return list(zip(padded_starts.tolist(), padded_ends.tolist(), strict=True))


def _split_span(levels_db: np.ndarray, start: int, end: int, max_frames: int) -> list[FrameSpan]:
    """Split a span recursively at the energy minimum of its middle third, until no span exceeds `max_frames`."""
    if end - start <= max_frames:
        return [(start, end)]
    third = (end - start) // 3
    cut_frame = _find_energy_minimum(levels_db, start + third, end - third)
    return _split_span(levels_db, start, cut_frame, max_frames) + _split_span(levels_db, cut_frame, end, max_frames)


def _find_energy_minimum(levels_db: np.ndarray, start: int, end: int) -> int:
    return start + int(_compute_moving_average(levels_db[start:end], CUT_SMOOTHING_RADIUS_FRAMES).argmin())


def _compute_levels_db(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return each frame's level in the telephone band, averaged over 70 ms."""
    power = _compute_filtered_power(samples, _design_band_pass_filter(sample_rate), sample_rate // FRAMES_PER_SECOND)
    if not len(power):
        return power
    return 10 * np.log10(_compute_moving_average(power, LEVEL_SMOOTHING_RADIUS_FRAMES) + 1e-20)


def _compute_moving_average(values: np.ndarray, radius: int) -> np.ndarray:
    padded = np.concatenate([values[:1].repeat(radius), values, values[-1:].repeat(radius)])
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1).mean(axis=1)


@cache
def _design_band_pass_filter(sample_rate: int) -> np.ndarray:
    """Return an 8 ms FIR filter that rejects hum and, like pre-emphasis, boosts the upper formants."""
    tap_count = sample_rate // 125
    frequencies_hz = np.fft.rfftfreq(tap_count, 1 / sample_rate)
    gains = frequencies_hz * np.sqrt(np.interp(frequencies_hz, [280, 560, 2400, 3500], [0, 1, 1, 0]))
    return (np.fft.fftshift(np.fft.irfft(gains / sample_rate)) * np.hanning(tap_count + 1)[:-1]).astype(np.float32)


@kernel
def _compute_filtered_power(samples: np.ndarray, taps: np.ndarray, hop: int) -> np.ndarray:
    """Return each frame's power after the FIR filter `taps`, evaluated at every second sample.

    This takes a fifth of the time of a spectrogram. The inner loop computes four filter outputs at once.
    """
    power = np.zeros(max(0, (len(samples) - len(taps)) // hop))
    for t in range(len(power)):
        for start in range(t * hop, (t + 1) * hop, 8):
            y0 = np.float32(0)
            y2 = np.float32(0)
            y4 = np.float32(0)
            y6 = np.float32(0)
            window = samples[start:]
            for tap in range(len(taps)):
                y0 += taps[tap] * window[tap]
                y2 += taps[tap] * window[tap + 2]
                y4 += taps[tap] * window[tap + 4]
                y6 += taps[tap] * window[tap + 6]
            power[t] += y0 * y0 + y2 * y2 + y4 * y4 + y6 * y6
    return power


@kernel
def _compute_sliding_max(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the maximum of `values` within `radius` of each index."""
    maxima = np.empty_like(values)
    max_index = -radius - 1
    for t in range(len(values)):
        last = min(t + radius, len(values) - 1)
        first = last  # only the newest element needs a comparison, unless the maximum has left the window
        if max_index < t - radius:
            first = max(0, t - radius)
            max_index = first
        for index in range(first, last + 1):
            max_index = index if values[index] >= values[max_index] else max_index
        maxima[t] = values[max_index]
    return maxima
