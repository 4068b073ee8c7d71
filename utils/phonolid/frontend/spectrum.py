"""Short-time power spectra and mel filters, which the MFCC and filterbank front ends share."""

from functools import cache
from typing import NamedTuple

import numpy as np

from phonolid.kernels.jit import kernel

PRE_EMPHASIS = 0.97
# Frames per FFT call. A block fits in the CPU cache, and a power of two would cause cache set conflicts.
BLOCK_FRAMES = 264


class MelBands(NamedTuple):
    """The number of mel filters, and the frequency range that they cover."""

    band_count: int
    low_hz: float
    high_hz: float


@cache
def make_mel_filters(sample_rate: int, fft_size: int, band_count: int, low_hz: float, high_hz: float) -> np.ndarray:
    """Make triangular filters that are evenly spaced on HTK's mel scale between `low_hz` and `high_hz`.

    They equal those of `librosa.filters.mel(htk=True, norm=None)`, which takes a second to import.

    Returns:
        Shape (fft_size // 2 + 1, band_count).
    """
    edges_hz = np.geomspace(700 + low_hz, 700 + high_hz, band_count + 2) - 700
    frequencies_hz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    filters = [np.interp(frequencies_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(band_count)]
    return np.stack(filters, axis=1).astype(np.float32)


def compute_mel_spectrogram(
    samples: np.ndarray,
    sample_rate: int,
    mel_bands: MelBands,
    *,
    window_seconds: float,
    hop_samples: int,
    low_bin_count: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the power spectra of pre-emphasised, Hamming-windowed frames.

    Args:
        samples: Shape (sample_count,). Samples after the last complete frame are ignored.
        sample_rate: In Hz.
        mel_bands: The mel filters.
        window_seconds: The frame length.
        hop_samples: The frame shift.
        low_bin_count: How many of the lowest FFT bins to return as well, for pitch tracking.

    Returns:
        The mel power, shape (frame_count, band_count), and the low bins' power, shape (frame_count, low_bin_count).
    """
    window = _make_hamming_window(round(sample_rate * window_seconds))
    fft_size = 1 << (len(window) - 1).bit_length()
    samples = np.require(samples, np.float32, ["C", "W"])
    filters = make_mel_filters(sample_rate, fft_size, *mel_bands)
    frame_count = max(0, (len(samples) - len(window)) // hop_samples + 1)
    mel_power = np.empty((frame_count, mel_bands.band_count), np.float32)
    low_bin_power = np.empty((frame_count, low_bin_count), np.float32)
    frames = np.empty((BLOCK_FRAMES, fft_size), np.float32)
    spectra: np.ndarray = np.empty((fft_size // 2 + 1, BLOCK_FRAMES), np.complex64)
    for start in range(0, frame_count, BLOCK_FRAMES):
        end = min(start + BLOCK_FRAMES, frame_count)
        _extract_frames(samples, window, hop_samples, start, frames[: end - start])
        # With a normalisation, NumPy stays in single precision, which is twice as fast.
        np.fft.rfft(frames[: end - start], norm="ortho", out=spectra.T[: end - start])
        _apply_mel_filters(spectra.view(np.float32), filters, mel_power[start:end], low_bin_power[start:end])
    return mel_power, low_bin_power


def select_loud_frames(energy: np.ndarray, min_relative_energy: float) -> np.ndarray:
    """Return a mask of the frames whose `energy` is at least `min_relative_energy` times its 29/30 quantile."""
    return energy >= min_relative_energy * np.sort(energy)[len(energy) * 29 // 30]


@cache
def _make_hamming_window(length: int) -> np.ndarray:
    return np.hamming(length).astype(np.float32)


@kernel
def _extract_frames(samples: np.ndarray, window: np.ndarray, hop: int, first_frame: int, frames: np.ndarray) -> None:
    """Fill `frames` with pre-emphasised, windowed and zero-padded frames, starting at index `first_frame`."""
    for t in range(first_frame, first_frame + len(frames)):
        frame = frames[t - first_frame]
        source = samples[t * hop :]
        frame[0] = window[0] * (source[0] - np.float32(PRE_EMPHASIS) * samples[max(t * hop - 1, 0)])
        for i in range(1, len(window)):
            frame[i] = window[i] * (source[i] - np.float32(PRE_EMPHASIS) * source[i - 1])
        frame[len(window) :] = 0


@kernel
def _apply_mel_filters(
    spectra: np.ndarray, filters: np.ndarray, mel_power: np.ndarray, low_bin_power: np.ndarray
) -> None:
    """Fill `mel_power` and `low_bin_power`. `spectra` has a row per bin, of interleaved real and imaginary parts."""
    band_power = np.zeros((filters.shape[1], len(mel_power)), np.float32)
    bin_power = np.empty(len(mel_power), np.float32)
    for k in range(len(spectra)):
        for t in range(len(mel_power)):
            bin_power[t] = np.float64(spectra[k, 2 * t]) ** 2 + np.float64(spectra[k, 2 * t + 1]) ** 2
        if k < low_bin_power.shape[1]:
            for t in range(len(mel_power)):
                low_bin_power[t, k] = bin_power[t]
        for band, weight in enumerate(filters[k]):
            if weight:
                for t in range(len(mel_power)):
                    band_power[band, t] += weight * bin_power[t]
    for t in range(len(mel_power)):
        for band in range(len(band_power)):
            mel_power[t, band] = band_power[band, t]
