"""Bandwidth estimation, so that a model cannot tell languages apart by the bandwidth of their recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.common.constants import SAMPLE_RATE

FFT_SIZE = 512
FIRST_SPEECH_BIN = 4  # 125 Hz: lower bins hold hum and DC offset, so they cannot be the spectral peak
# Relative to the peak bin's power: above μ-law quantisation noise, and below the treble of a poor microphone.
MIN_RELATIVE_POWER = 1e-5


@dataclass(frozen=True)
class CutoffOptions:
    """Settings of `select_common_cutoff`.

    Attributes:
        percentile: A language's bandwidth is this percentile of its recordings' bandwidths.
        min_wideband_hz: No filter is needed if every language has at least this bandwidth.
        max_telephone_hz: A lower bandwidth counts as telephone speech. The value is well above the telephone band,
            because a line's filter may roll off slowly.
        telephone_cutoff_hz: The cutoff for telephone speech.
        transition_band_hz: Other cutoffs lie this far below the bandwidth, to remove the original filter's roll-off.
    """

    percentile: float = 33
    min_wideband_hz: float = 6000
    max_telephone_hz: float = 4800
    telephone_cutoff_hz: float = 3500
    transition_band_hz: float = 200


DEFAULT_CUTOFF_OPTIONS = CutoffOptions()


def estimate_bandwidth(samples: np.ndarray) -> float:
    """Return the highest frequency, in Hz, with at least MIN_RELATIVE_POWER of the mean spectrum's peak power.

    Args:
        samples: Audio at SAMPLE_RATE, shape (sample_count,).
    """
    frames = np.resize(samples, (max(1, len(samples) // FFT_SIZE), FFT_SIZE))
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(FFT_SIZE)))).mean(axis=0)
    occupied_bins = np.flatnonzero(power >= MIN_RELATIVE_POWER * power[FIRST_SPEECH_BIN:].max())
    return float(occupied_bins[-1] * SAMPLE_RATE / FFT_SIZE)


def select_common_cutoff(
    bandwidths_by_language: Iterable[Sequence[float]], *, options: CutoffOptions = DEFAULT_CUTOFF_OPTIONS
) -> float | None:
    """Select the low-pass cutoff that gives all languages the bandwidth of the narrowest one.

    Args:
        bandwidths_by_language: For each language, the bandwidths of its recordings in Hz.
        options: The thresholds.

    Returns:
        The cutoff in Hz, or None if all languages are wideband.
    """
    language_bandwidths_hz = (np.percentile(bandwidths, options.percentile) for bandwidths in bandwidths_by_language)
    min_bandwidth_hz = min(language_bandwidths_hz, default=SAMPLE_RATE)
    if min_bandwidth_hz >= options.min_wideband_hz:
        return None
    if min_bandwidth_hz < options.max_telephone_hz:
        return options.telephone_cutoff_hz
    return float(min_bandwidth_hz) - options.transition_band_hz
