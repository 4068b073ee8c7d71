"""The network's input features, bandwidth estimation and augmentation."""

import numpy as np
import pytest

from phonolid.augmentation import effects
from phonolid.augmentation.rir_noise_bank import RirNoiseBank
from phonolid.common.constants import SAMPLE_RATE
from phonolid.frontend.bandwidth import estimate_bandwidth, select_common_cutoff
from phonolid.frontend.filterbank import Filterbank

WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, 4 * SAMPLE_RATE).astype(np.float32)


def make_harmonic_signal(pitch_contour_hz):
    phase = 2 * np.pi * np.cumsum(pitch_contour_hz) / SAMPLE_RATE
    return sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12)).astype(np.float32)


@pytest.mark.parametrize("start_pitch_hz", [110, 200, 350])
@pytest.mark.parametrize("is_telephone", [False, True], ids=["wideband", "telephone"])
def test_pitch_feature_is_relative_to_mean_pitch(start_pitch_hz, is_telephone):
    samples = make_harmonic_signal(np.geomspace(start_pitch_hz, 1.5 * start_pitch_hz, SAMPLE_RATE))
    if is_telephone:
        samples = effects.simulate_telephone(samples, SAMPLE_RATE)
    voicing, relative_pitch, slope = Filterbank()(samples)[5:-5, -3:].T
    # There are 63 candidate steps per decade, and the untrimmed frames cover 87% of the sweep.
    sweep_steps = 63 * np.log10(1.5) * 0.87
    np.testing.assert_allclose(5 * relative_pitch, np.linspace(-0.5, 0.5, len(relative_pitch)) * sweep_steps, atol=1.5)
    assert slope.mean() > 0
    assert voicing.mean() > 1 + Filterbank()(WHITE_NOISE)[:, -3].mean()


@pytest.mark.parametrize("cutoff_hz", [3700, 5500])
def test_common_cutoff_follows_narrowest_language(cutoff_hz):
    narrow_hz = estimate_bandwidth(effects.limit_bandwidth(WHITE_NOISE, SAMPLE_RATE, cutoff_hz))
    wide_hz = estimate_bandwidth(WHITE_NOISE)
    common_cutoff_hz = select_common_cutoff([[wide_hz] * 4, [wide_hz, narrow_hz, narrow_hz, narrow_hz]])
    assert common_cutoff_hz == pytest.approx(cutoff_hz - 200, abs=100)
    assert select_common_cutoff([[wide_hz] * 4, [wide_hz, wide_hz, wide_hz, narrow_hz]]) is None


def test_generated_noise_has_envelope_and_spectrum_of_recording():
    burst_mask = np.arange(len(WHITE_NOISE)) // 4096 % 4 == 0
    recording = effects.limit_bandwidth(WHITE_NOISE, SAMPLE_RATE, 2000) * burst_mask
    generated = RirNoiseBank.from_recordings((), [recording]).generate_noise(3 * SAMPLE_RATE, np.random.default_rng(0))
    frame_levels = generated.reshape(-1, 480).std(axis=1)
    assert np.mean(frame_levels > 0.2 * frame_levels.max()) == pytest.approx(0.27, abs=0.08)
    power_spectrum = np.abs(np.fft.rfft(generated)) ** 2  # three bins per hertz
    assert power_spectrum[: 3 * 2500].sum() > 0.98 * power_spectrum.sum()


@pytest.mark.parametrize("codec", ["GSM610", "MPEG_LAYER_III"])
def test_codec_preserves_length_and_onset_time(codec):
    onset = SAMPLE_RATE // 2
    samples = make_harmonic_signal(np.full(SAMPLE_RATE, 150)) * (np.arange(SAMPLE_RATE) > onset)
    decoded = effects.apply_codec(samples, SAMPLE_RATE, codec)
    assert len(decoded) == SAMPLE_RATE
    assert np.flatnonzero(np.abs(decoded) > 0.2)[0] == pytest.approx(onset, abs=160)
