"""A plot of a recording's waveform and its language segments."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from phonolid.audio import DecodeReport, stream_audio
from phonolid.inference.results import Answer, Segment
from phonolid.scoring.plots import create_axes, save_figure

ENVELOPE_SAMPLE_RATE = 8000
ENVELOPE_HOP_SAMPLES = 80
MAX_ENVELOPE_POINT_COUNT = 2400
NON_SPEECH_COLOUR = (0.8, 0.8, 0.8)
OUT_OF_SET_COLOUR = (0.4, 0.4, 0.4)
MIN_BAR_OPACITY = 0.25
# The y axis has one unit for each language's row, below zero, and WAVEFORM_HEIGHT units for each channel, above it.
WAVEFORM_HEIGHT = 3
WAVEFORM_AMPLITUDE = 1.4
BAR_HEIGHT = 0.7

type Colour = tuple[float, float, float]


def plot_timeline(path: Path, answer: Answer, title: str, source: str | Path, track: int | None) -> None:
    """Write an image of the waveform, coloured by language, above one row of bars for each language.

    Args:
        path: The image file.
        answer: The result whose timeline is drawn. A paler bar has a lower confidence.
        title: The title of the figure.
        source: The audio file.
        track: The audio track, counting from 1, or None for the default track.
    """
    palette = colormaps["tab10"]
    colours: dict[str, Colour] = {label: palette(index % palette.N)[:3] for index, label in enumerate(answer.shares)}
    for label in sorted({segment.label for segment in answer.timeline} - answer.shares.keys()):
        colours[label] = OUT_OF_SET_COLOUR
    channels = sorted({segment.channel for segment in answer.timeline}, key=lambda channel: channel or 0) or [None]
    axes = create_axes(title, 11, 1.1 + 1.1 * len(channels) + 0.35 * len(colours))

    tick_labels = {
        -row_index - 0.6: f"{label}, {answer.shares[label]:.0%} of speech" if label in answer.shares else label
        for row_index, label in enumerate(colours)
    }
    for channel_index, channel in enumerate(reversed(channels)):
        times, peaks = _compute_envelope(source, channel, track)
        centre = WAVEFORM_HEIGHT * (channel_index + 0.5)
        tick_labels[centre] = f"channel {channel}" if channel else ""
        segments = [segment for segment in answer.timeline if segment.channel == channel]
        _draw_channel(axes, times, peaks, centre, segments, colours)

    axes.set(xlim=(0, times[-1]), xlabel="minutes:seconds")
    axes.set(yticks=list(tick_labels), yticklabels=list(tick_labels.values()))
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(12, steps=[1, 1.5, 3, 6, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds // 60:.0f}:{seconds % 60:02.0f}"))
    axes.spines[["top", "right", "left"]].set_visible(False)
    save_figure(axes, path)


def _draw_channel(
    axes: Axes,
    times: np.ndarray,
    peaks: np.ndarray,
    centre: float,
    segments: Sequence[Segment],
    colours: dict[str, Colour],
) -> None:
    """Draw one channel's envelope around y = `centre`, and the bars of its `segments`."""
    lower_edge = centre - WAVEFORM_AMPLITUDE * peaks
    upper_edge = centre + WAVEFORM_AMPLITUDE * peaks
    axes.fill_between(times, lower_edge, upper_edge, color=NON_SPEECH_COLOUR, lw=0)
    for row_index, (label, colour) in enumerate(colours.items()):
        label_segments = [segment for segment in segments if segment.label == label]
        label_mask = np.zeros(len(times), bool)
        for segment in label_segments:
            start_index, end_index = np.searchsorted(times, (segment.start, segment.end))
            label_mask[start_index:end_index] = True
        axes.fill_between(times, lower_edge, upper_edge, label_mask.tolist(), color=colour, lw=0)
        if label_segments:
            bar_colours = [(*colour, max(MIN_BAR_OPACITY, segment.confidence**2)) for segment in label_segments]
            bar_ranges = [(segment.start, segment.end - segment.start) for segment in label_segments]
            axes.broken_barh(bar_ranges, (-row_index - 0.95, BAR_HEIGHT), facecolors=bar_colours)


def _compute_envelope(source: str | Path, channel: int | None, track: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return times in seconds and the peak amplitude after each, from 0 to 1. Both have shape (point_count,)."""
    block_times = []
    block_peaks = []
    sample_count = 0
    for block in stream_audio(source, ENVELOPE_SAMPLE_RATE, channel=channel, track=track, report=DecodeReport()):
        hop_offsets = np.arange(0, len(block), ENVELOPE_HOP_SAMPLES)
        block_times.append((sample_count + hop_offsets) / ENVELOPE_SAMPLE_RATE)
        block_peaks.append(np.maximum.reduceat(np.abs(block), hop_offsets))
        sample_count += len(block)
    hop_peaks = np.concatenate(block_peaks)
    point_indices = np.arange(0, len(hop_peaks), 1 + len(hop_peaks) // MAX_ENVELOPE_POINT_COUNT)
    peaks = np.maximum.reduceat(hop_peaks, point_indices)
    times = np.append(np.concatenate(block_times)[point_indices], sample_count / ENVELOPE_SAMPLE_RATE)
    return times, np.append(peaks, 0) / peaks.max(initial=1e-9)
