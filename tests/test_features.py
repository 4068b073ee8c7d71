"""MFCC extraction and the feature store."""

import librosa
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.fft import dct
from scipy.signal import lfilter, savgol_filter

from phonolid.common.errors import CorpusError, ModelError
from phonolid.frontend.features import Mfcc
from phonolid.frontend.spectrum import make_mel_filters
from phonolid.frontend.store import FeatureStore, write_features


def make_noisy_chirp(sample_rate):
    times = np.arange(sample_rate // 2) / sample_rate
    noise = np.random.default_rng(0).normal(0, 0.02, len(times))
    return (times * np.sin(2 * np.pi * 3000 * times**2) + noise).astype(np.float32)


def compute_reference_deltas(features):
    """Equivalent to librosa.feature.delta, which is slow to import."""
    return savgol_filter(features, 5, 1, deriv=1, mode="nearest")


def compute_reference_mfcc(samples, sample_rate):
    window_length = sample_rate // 40
    fft_size = {8000: 256, 16000: 512}[sample_rate]
    emphasised = lfilter([1, -0.97], [1], np.append(samples[0], samples))[1:]
    padded = np.pad(emphasised, (fft_size - window_length) // 2)  # librosa centres the window in the FFT frame
    spectra = librosa.stft(
        padded,
        n_fft=fft_size,
        hop_length=sample_rate // 100,
        win_length=window_length,
        window=np.hamming(window_length),
        center=False,
    )
    filters = librosa.filters.mel(sr=sample_rate, n_fft=fft_size, n_mels=24, fmin=20, htk=True, norm=None)
    mel_power = filters @ abs(spectra) ** 2
    mel_power += 1e-4 * mel_power.mean()
    energy = mel_power.sum(axis=0)
    static = np.vstack([dct(np.log(mel_power), axis=0, norm="ortho")[1:13], np.log(energy)])
    loud_mask = energy >= 3e-4 * np.quantile(energy, 29 / 30, method="higher")
    static -= static[:, loud_mask].mean(axis=1, keepdims=True)
    deltas = compute_reference_deltas(static)
    return np.vstack([static, deltas, compute_reference_deltas(deltas)]).T


@pytest.mark.parametrize(
    ("sample_rate", "fft_size", "band_count", "low_hz", "high_hz"),
    [(16000, 512, 24, 20, 8000), (8000, 256, 30, 230, 3500)],
)
def test_mel_filters_match_librosa(sample_rate, fft_size, band_count, low_hz, high_hz):
    expected = librosa.filters.mel(
        sr=sample_rate, n_fft=fft_size, n_mels=band_count, fmin=low_hz, fmax=high_hz, htk=True, norm=None
    )
    assert_allclose(make_mel_filters(sample_rate, fft_size, band_count, low_hz, high_hz), expected.T, atol=1e-6)


@pytest.mark.parametrize("sample_rate", [8000, 16000])
@pytest.mark.parametrize("dimension", [38, 39])
def test_mfcc_match_librosa(sample_rate, dimension):
    samples = make_noisy_chirp(sample_rate)
    expected = compute_reference_mfcc(samples, sample_rate)[:, :dimension]
    assert_allclose(Mfcc(sample_rate, dimension)(samples), expected, atol=1e-3)


@pytest.mark.parametrize("gain", [1e-4, 32768])
def test_mfcc_are_gain_invariant_with_digital_silence(gain):
    samples = np.pad(make_noisy_chirp(16000), 1600)
    assert_allclose(Mfcc()(gain * samples), Mfcc()(samples), atol=1e-3)


@pytest.mark.parametrize(("sample_count", "frame_count"), [(0, 0), (399, 0), (400, 1), (559, 1), (560, 2)])
def test_short_silence_gives_complete_finite_frames(sample_count, frame_count):
    features = Mfcc(dimension=38)(np.zeros(sample_count, np.float32))
    assert features.shape == (frame_count, 38)
    assert np.isfinite(features).all()


def write_shard(directory, front_end, features):
    directory.mkdir()
    write_features(directory, front_end, features.items())
    return directory


def test_store_returns_features_of_all_shards(tmp_path):
    front_end = Mfcc(8000, 38)
    samples = make_noisy_chirp(8000)
    first = {"a": front_end(samples), "empty": front_end(np.zeros(0)), "ñ": front_end(samples[900:])}
    second = {"b": front_end(samples[::-1])}
    store = FeatureStore(
        [write_shard(tmp_path / "1", front_end, first), write_shard(tmp_path / "2", front_end, second)]
    )
    assert_equal(dict(store), first | second)


def test_store_accepts_only_its_front_end(tmp_path):
    store = FeatureStore([write_shard(tmp_path / "1", Mfcc(8000, 38), {})])
    store.check_front_end(Mfcc(8000, 38))
    with pytest.raises(ModelError, match=r"dimension=39.*dimension=38"):
        store.check_front_end(Mfcc(8000, 39))


@pytest.mark.parametrize(
    ("second_id", "second_rate", "expected_message"),
    [("a", 16000, '"a" is also in'), ("b", 8000, "rate=8000.*rate=16000")],
    ids=["duplicate id", "different front end"],
)
def test_store_rejects_inconsistent_shards(tmp_path, second_id, second_rate, expected_message):
    features = np.zeros((1, 39), np.float32)
    first_shard = write_shard(tmp_path / "1", Mfcc(), {"a": features})
    second_shard = write_shard(tmp_path / "2", Mfcc(second_rate), {second_id: features})
    with pytest.raises(CorpusError, match=expected_message):
        FeatureStore([first_shard, second_shard])


def test_store_reports_truncated_file(tmp_path):
    directory = write_shard(tmp_path / "1", Mfcc(), {"a": np.zeros((2, 39), np.float32)})
    (directory / "feats.f32").write_bytes(bytes(4 * 39))
    with pytest.raises(CorpusError, match="156 of the 312 bytes"):
        FeatureStore([directory])["a"]
