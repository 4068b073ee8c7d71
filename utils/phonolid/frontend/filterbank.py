"""The network's input features: log mel bands, normalised so that gain and microphone response have no effect."""

from dataclasses import dataclass

import numpy as np

from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.stored_types import register_stored_type
from phonolid.frontend.features import FRAMES_PER_SECOND
from phonolid.frontend.pitch import PITCH_BIN_COUNT, compute_pitch_features
from phonolid.frontend.spectrum import MelBands, compute_mel_spectrogram, select_loud_frames

MIN_REFERENCE_RELATIVE_ENERGY = 10**-2.2  # relative to the loud frames: quieter ones do not count in a band's mean
NORMALISED_POWER_FLOOR = 10**-3.0  # relative to a band's mean
LOG_POWER_SCALE = 2.5  # divides the log power, to narrow the range of the network's inputs


@register_stored_type(
    "Filterbank",
    rate="rate",
    band_count="bands",
    low_hz="low",
    high_hz="high",
    window_seconds="window_seconds",
    relative_power_floor="quietest",
    min_relative_band_power="faintest_band",
    use_pitch="pitch",
)
@dataclass(frozen=True)
class Filterbank:
    """A front end that computes log mel power, relative to each band's geometric mean over the loud frames.

    Attributes:
        rate: The sample rate in Hz.
        band_count: The number of mel bands.
        low_hz: The lower edge of the lowest band.
        high_hz: The upper edge of the highest band.
        window_seconds: The frame length. The default resolves the harmonics of a low-pitched voice.
        relative_power_floor: This fraction of the mean power is added to every band.
        min_relative_band_power: A band's mean is floored at this fraction of the mean over bands, so that a band that
            a telephone line has removed is not amplified to full level.
        use_pitch: Whether to append the pitch features.
    """

    rate: int = SAMPLE_RATE
    band_count: int = 64
    low_hz: float = 40.0
    high_hz: float = 7600.0
    window_seconds: float = 0.032
    relative_power_floor: float = 1e-5
    min_relative_band_power: float = 1e-3
    use_pitch: bool = True

    def __call__(self, samples: np.ndarray, hop_samples: int | None = None) -> np.ndarray:
        """Compute the features of one chunk of audio.

        Args:
            samples: Audio at `rate`, shape (sample_count,).
            hop_samples: The frame shift, by default 10 ms. Another value perturbs the tempo.

        Returns:
            Shape (frame_count, band_count), with PITCH_FEATURE_COUNT more columns if `use_pitch` is set.
        """
        mel_power, low_bin_power = compute_mel_spectrogram(
            samples,
            self.rate,
            MelBands(self.band_count, self.low_hz, self.high_hz),
            window_seconds=self.window_seconds,
            hop_samples=hop_samples or self.rate // FRAMES_PER_SECOND,
            low_bin_count=PITCH_BIN_COUNT if self.use_pitch else 0,
        )
        if not len(mel_power):
            return mel_power
        mel_power += np.float32(self.relative_power_floor * mel_power.mean() + 1e-30)
        reference_mask = select_loud_frames(mel_power.sum(axis=1), MIN_REFERENCE_RELATIVE_ENERGY)
        band_means = np.exp(np.log(mel_power[reference_mask]).mean(axis=0))
        mel_power /= np.maximum(band_means, band_means.mean() * np.float32(self.min_relative_band_power))
        log_mel = np.log(mel_power + np.float32(NORMALISED_POWER_FLOOR)) / np.float32(LOG_POWER_SCALE)
        if not self.use_pitch:
            return log_mel
        return np.hstack([log_mel, compute_pitch_features(low_bin_power, 1 / self.window_seconds)])
