"""MFCC features, as the two papers specify them.

Viterbi training amplifies a difference in a feature's last bit into a different model. So every sum whose order could
depend on the processor is either accumulated in double precision and then rounded, or vectorised across frames so that
its order is fixed. The features are then bit-identical on all processors.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.stored_types import register_stored_type
from phonolid.frontend.spectrum import MelBands, compute_mel_spectrogram, select_loud_frames
from phonolid.kernels.jit import kernel
from phonolid.kernels.simd import LANE_COUNT, allocate_aligned_zeros, broadcast, load, log, store

FRAMES_PER_SECOND = 100
WINDOW_SECONDS = 0.025
MEL_BAND_COUNT = 24
MEL_LOW_HZ = 20.0
CEPSTRUM_COUNT = 12
ENERGY_COLUMN = CEPSTRUM_COUNT
STATIC_DIMENSION = CEPSTRUM_COUNT + 1  # the columns before the deltas
# Relative to the utterance's mean power, so that the features depend on neither gain nor digital silence.
RELATIVE_POWER_FLOOR = 1e-4
# Relative to the loud frames. Quieter frames, such as inserted silence, are left out of cepstral mean normalisation.
MIN_CMN_RELATIVE_ENERGY = 3e-4


@register_stored_type("Mfcc", rate="rate", dimension="dimension")
@dataclass(frozen=True)
class Mfcc:
    """A front end that computes 12 cepstra and the log energy, mean-normalised per utterance, with Δ and ΔΔ.

    Attributes:
        rate: The sample rate in Hz.
        dimension: How many leading columns to keep. The eleven-language paper uses all 39. The Basque–Spanish paper
            uses 38, which omits the energy's ΔΔ.
    """

    rate: int = SAMPLE_RATE
    dimension: int = 39

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Compute the features of one utterance.

        Args:
            samples: Audio at `rate`, shape (sample_count,).

        Returns:
            Shape (frame_count, dimension). Column ENERGY_COLUMN is the log energy.
        """
        mel_bands = MelBands(MEL_BAND_COUNT, MEL_LOW_HZ, self.rate / 2)
        mel_power, _ = compute_mel_spectrogram(
            samples, self.rate, mel_bands, window_seconds=WINDOW_SECONDS, hop_samples=self.rate // FRAMES_PER_SECOND
        )
        features = np.empty((len(mel_power), 3 * STATIC_DIMENSION), np.float32)
        if len(mel_power):
            power_floor = np.float32(RELATIVE_POWER_FLOOR * mel_power.mean(dtype=float) + 1e-30)
            energy = _write_static_features(mel_power, power_floor, _make_dct_basis(), features)
            _subtract_means(features, select_loud_frames(energy, MIN_CMN_RELATIVE_ENERGY))
            _append_deltas(features, 0)
            _append_deltas(features, STATIC_DIMENSION)
        return np.ascontiguousarray(features[:, : self.dimension])


@cache
def _make_dct_basis() -> np.ndarray:
    """Return rows 1 to CEPSTRUM_COUNT of the orthonormal DCT-II matrix."""
    angles = np.outer(np.arange(1, CEPSTRUM_COUNT + 1), np.arange(MEL_BAND_COUNT) + 0.5) * np.pi / MEL_BAND_COUNT
    return (np.sqrt(2 / MEL_BAND_COUNT) * np.cos(angles)).astype(np.float32)


@kernel
def _write_static_features(
    mel_power: np.ndarray, power_floor: np.float32, dct_basis: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """Write the cepstra and the log energy into `features`, and return each frame's linear energy.

    Each SIMD lane holds one frame, which fixes the order of every sum.
    """
    band_tile = allocate_aligned_zeros(MEL_BAND_COUNT)
    output_tile = allocate_aligned_zeros(STATIC_DIMENSION + 1)  # the last row is the linear energy
    energy = np.empty(len(mel_power), np.float32)
    for start in range(0, len(mel_power), LANE_COUNT):
        for lane, frame in enumerate(mel_power[start : start + LANE_COUNT]):
            for band in range(MEL_BAND_COUNT):
                band_tile[band, lane] = frame[band] + power_floor
        total = broadcast(0.0)
        for band in range(MEL_BAND_COUNT):
            total = total + load(band_tile, band)
            store(band_tile, band, log(load(band_tile, band)))
        store(output_tile, ENERGY_COLUMN, log(total))
        store(output_tile, STATIC_DIMENSION, total)
        for cepstrum in range(CEPSTRUM_COUNT):
            total = broadcast(0.0)
            for band in range(MEL_BAND_COUNT):
                total = total + load(band_tile, band) * broadcast(dct_basis[cepstrum, band])
            store(output_tile, cepstrum, total)
        for lane, frame in enumerate(features[start : start + LANE_COUNT]):
            for d in range(STATIC_DIMENSION):
                frame[d] = output_tile[d, lane]
            energy[start + lane] = output_tile[STATIC_DIMENSION, lane]
    return energy


@kernel
def _subtract_means(features: np.ndarray, frame_mask: np.ndarray) -> None:
    """Subtract from the static columns their means over the frames in `frame_mask`."""
    means = np.zeros(STATIC_DIMENSION)
    weight = 1 / frame_mask.sum()
    for t in range(len(features)):
        for d in range(STATIC_DIMENSION):
            means[d] += features[t, d] * (frame_mask[t] * weight)
    for t in range(len(features)):
        for d in range(STATIC_DIMENSION):
            features[t, d] -= means[d]


@kernel
def _append_deltas(features: np.ndarray, first_column: int) -> None:
    """Write the five-frame regression slopes of STATIC_DIMENSION columns into the columns that follow them."""
    last_frame = len(features) - 1
    for t in range(len(features)):
        minus_1 = features[max(t - 1, 0), first_column:]
        plus_1 = features[min(t + 1, last_frame), first_column:]
        minus_2 = features[max(t - 2, 0), first_column:]
        plus_2 = features[min(t + 2, last_frame), first_column:]
        deltas = features[t, first_column + STATIC_DIMENSION :]
        for d in range(STATIC_DIMENSION):
            deltas[d] = (np.float64(plus_1[d]) - minus_1[d] + 2 * (np.float64(plus_2[d]) - minus_2[d])) * 0.1
