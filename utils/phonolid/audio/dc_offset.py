"""Removal of the DC offset that some recorders and unsigned sample formats add."""

from collections.abc import Iterable, Iterator

import numpy as np

from phonolid.audio.decoder import AudioBlock

# Speech without an offset has a mean of up to 1% of its RMS over a few seconds, and proportionally more over less.
MIN_RELATIVE_OFFSET = 0.02
REFERENCE_SECONDS = 1.0


def remove_dc_offset(blocks: Iterable[AudioBlock]) -> Iterator[AudioBlock]:
    """Subtract each channel's offset from `blocks`. Audio without an offset is passed on unchanged.

    The estimate is corrected in each block, so the offset may drift, or change where files were joined.
    """
    offsets = np.zeros((0, 1), np.float32)
    max_rms_values = np.zeros(0)
    for block in blocks:
        if len(offsets) != len(block.samples):
            offsets = np.zeros((len(block.samples), 1), np.float32)
            max_rms_values = np.zeros(len(block.samples))
        samples = block.samples - offsets if offsets.any() else block.samples
        # The level is that of the loudest block so far, because a pause may consist of low-frequency noise.
        max_rms_values = np.maximum(max_rms_values, np.sqrt(np.vecdot(samples, samples) / samples.shape[1]))
        min_relative_offset = MIN_RELATIVE_OFFSET * max(1, REFERENCE_SECONDS / block.duration_seconds)
        corrections = _estimate_offsets(samples, min_relative_offset * max_rms_values)
        if corrections.any():
            offsets = offsets + corrections
            samples = block.samples - offsets
        yield block._replace(samples=samples)


def _estimate_offsets(samples: np.ndarray, min_offsets: np.ndarray) -> np.ndarray:
    """Return each channel's mean if it exceeds its entry in `min_offsets`, or else 0, shape (channel_count, 1)."""
    means = np.einsum("cs->c", samples) / samples.shape[1]
    offsets = np.zeros((len(samples), 1), np.float32)
    for channel in np.flatnonzero(np.abs(means) > min_offsets):
        offsets[channel] = samples[channel].mean(dtype=np.float64)
    return offsets
