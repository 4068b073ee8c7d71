"""Channel selection and downmixing, for stereo, surround sound and multitrack recorders."""

import numpy as np
import pytest

from audio_fixtures import (
    assert_is_tone,
    assert_read_fails,
    encode_tracks,
    encode_with_soundfile,
    read_with_report,
    slice_seconds,
)
from fixture_corpora import make_tone
from phonolid.audio import get_channel_count, read_audio
from phonolid.common.constants import SAMPLE_RATE

DURATION_SECONDS = 12


def make_noise(seed, duration_seconds=DURATION_SECONDS, amplitude=0.003):
    return np.random.default_rng(seed).uniform(-amplitude, amplitude, duration_seconds * SAMPLE_RATE).astype(np.float32)


def make_speech(frequency_hz, start_seconds=0):
    """Return tone bursts at a syllable rate, which the surround detector treats as speech."""
    times = np.arange(DURATION_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    return make_tone(DURATION_SECONDS, frequency_hz=frequency_hz) * ((times % 0.5 < 0.25) & (times >= start_seconds))


def stack_channels(channel_count, signals_by_channel):
    """Return shape (frame_count, channel_count), with silence in the channels (from 1) that have no signal."""
    samples = np.zeros((DURATION_SECONDS * SAMPLE_RATE, channel_count), np.float32)
    for channel, signal in signals_by_channel.items():
        samples[:, channel - 1] = signal
    return samples


@pytest.mark.parametrize(("format", "subtype"), [("WAV", "PCM_16"), ("WAV", "ALAW"), ("FLAC", "PCM_16")])
@pytest.mark.parametrize("active_index", [0, 1])
def test_silent_channel_is_ignored(write_test_file, format, subtype, active_index):
    stereo = np.zeros((SAMPLE_RATE, 2), np.float32)
    stereo[:, active_index] = make_tone()
    mono_path = write_test_file(encode_with_soundfile(make_tone(), SAMPLE_RATE, format, subtype), "mono")
    stereo_path = write_test_file(encode_with_soundfile(stereo, SAMPLE_RATE, format, subtype))
    np.testing.assert_array_equal(read_audio(stereo_path, SAMPLE_RATE), read_audio(mono_path, SAMPLE_RATE))
    assert (get_channel_count(mono_path), get_channel_count(stereo_path)) == (1, 2)


def test_channels_are_selected_or_mixed_at_constant_level(write_test_file):
    left = make_tone(20)
    right = np.r_[np.zeros(19 * SAMPLE_RATE, np.float32), make_tone(1, frequency_hz=1000)]
    path = write_test_file(encode_with_soundfile(np.c_[left, right], subtype="FLOAT"))
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE, channel=2), right)
    np.testing.assert_allclose(read_audio(path, SAMPLE_RATE), (left + right) / 2, atol=1e-7)
    assert_read_fails(path, "no channel 3", channel=3)


def test_inverted_channel_does_not_cancel(write_test_file):
    path = write_test_file(encode_with_soundfile(np.column_stack([make_tone(), -make_tone()]), subtype="FLOAT"))
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), make_tone())


@pytest.mark.parametrize("gain", [-1, -0.6])
def test_polarity_is_corrected_only_where_inverted(write_test_file, gain):
    noise = make_noise(0, 20, 0.02)
    tone = make_tone(3)
    stereo = np.r_[np.c_[noise, noise[::-1]], np.c_[tone, gain * tone], np.c_[tone, tone]]
    samples = read_audio(write_test_file(encode_with_soundfile(stereo, subtype="FLOAT")), SAMPLE_RATE)
    np.testing.assert_allclose(slice_seconds(samples, 20.6, 22.6), make_tone(2) * (1 - gain) / 2, atol=1e-4)
    np.testing.assert_allclose(slice_seconds(samples, 24, 26), make_tone(2), atol=1e-4)


@pytest.mark.parametrize(("layout", "channel_count"), [("5.1", 6), ("7.1", 8)])
@pytest.mark.parametrize(
    "format", [("matroska", "aac"), ("flac", "flac"), ("wav", "pcm_s24le"), ("matroska", "pcm_s16le")]
)
def test_surround_sound_uses_centre_channel(write_test_file, format, layout, channel_count):
    channels = np.tile(make_tone(2, frequency_hz=1000)[:, None], channel_count)
    channels[:, 2] = make_tone(2)
    channels[:, 3] = make_tone(2, frequency_hz=30)
    path = write_test_file(encode_tracks(*format, [[(0, channels)]], video=False, layout=layout))
    samples, report = read_with_report(path)
    assert_is_tone(samples, 2)
    assert not report.warnings


@pytest.mark.parametrize(
    ("format", "lfe_gain", "expected_notice_count"), [("WAVEX", 1, 0), ("WAVEX", 0, 1), ("FLAC", 0, 1), ("WAV", 1, 1)]
)
def test_centre_dialogue_after_intro_is_used(write_test_file, format, lfe_gain, expected_notice_count):
    dialogue = 0.3 * make_speech(440, start_seconds=6)
    signals = dict.fromkeys([1, 2, 5, 6], make_speech(1000))
    signals |= {3: dialogue, 4: lfe_gain * make_tone(DURATION_SECONDS, frequency_hz=40)}
    samples, report = read_with_report(
        write_test_file(encode_with_soundfile(stack_channels(6, signals), format=format))
    )
    np.testing.assert_allclose(samples, dialogue, atol=1e-4)
    assert len(report.warnings) == expected_notice_count


def test_six_microphones_and_surround_without_centre_are_mixed(write_test_file):
    channels = np.column_stack([make_tone(frequency_hz=300 + 100 * index) for index in range(6)])
    path = write_test_file(encode_with_soundfile(channels, subtype="FLOAT"))
    np.testing.assert_allclose(read_audio(path, SAMPLE_RATE), channels.mean(axis=1), atol=1e-6)
    channels[:, 2:] = 0
    path = write_test_file(encode_with_soundfile(channels, format="WAVEX", subtype="FLOAT"))
    np.testing.assert_allclose(read_audio(path, SAMPLE_RATE), channels[:, :2].mean(axis=1), atol=1e-6)


RECORDER_SIGNALS = {
    "idle third input": {1: make_speech(440), 2: make_speech(440), 3: make_noise(3)},
    "loud noise on third input": {1: make_speech(440), 3: make_noise(3, amplitude=0.1)},
    "late speech": {1: make_speech(440, start_seconds=8), 3: make_noise(3)},
    "speech on last inputs": {3: make_noise(3), 5: make_speech(440), 6: make_speech(700)},
    "hum on fourth input": {
        1: make_speech(440),
        3: make_noise(3),
        4: 0.1 * make_tone(DURATION_SECONDS, frequency_hz=50),
    },
    "crosstalk on third input": {1: make_speech(440), 3: 0.01 * make_speech(440)},
    "quiet fourth microphone": {1: make_speech(440), 3: make_speech(700), 4: 0.02 * make_speech(900)},
}


# WAVEX and FLAC label six or eight channels as surround sound, whatever they contain.
@pytest.mark.parametrize("format", ["WAV", "WAVEX", "FLAC"])
@pytest.mark.parametrize("channel_count", [6, 8])
@pytest.mark.parametrize("scenario", RECORDER_SIGNALS)
def test_multitrack_recording_is_mixed(write_test_file, scenario, channel_count, format):
    signals = RECORDER_SIGNALS[scenario]
    path = write_test_file(encode_with_soundfile(stack_channels(channel_count, signals), format=format))
    np.testing.assert_allclose(read_audio(path, SAMPLE_RATE), np.mean(list(signals.values()), axis=0), atol=1e-4)


def test_three_microphones_without_layout_are_mixed(write_test_file):
    signals = {1: make_speech(440), 2: make_speech(700), 3: make_speech(900)}
    path = write_test_file(encode_with_soundfile(stack_channels(6, signals)))
    np.testing.assert_allclose(read_audio(path, SAMPLE_RATE), np.mean(list(signals.values()), axis=0), atol=1e-4)
