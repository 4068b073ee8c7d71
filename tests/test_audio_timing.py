"""Decoded audio has a media player's timing and track, and corruption affects only the corrupt region."""

import random
import struct

import numpy as np
import pytest

from audio_fixtures import (
    COMPRESSED_FORMATS,
    assert_is_tone,
    assert_read_fails,
    encode_tracks,
    encode_with_ffmpeg,
    encode_with_soundfile,
    read_with_report,
    slice_seconds,
)
from fixture_corpora import make_tone
from phonolid.audio import get_audio_duration, read_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.corpus import Utterance, load_samples

# The noise keeps the bit rate constant.
NOISE = np.random.default_rng(0).normal(0, 0.01, 20 * SAMPLE_RATE).astype(np.float32)
LONG_SAMPLES = np.r_[make_tone(16), make_tone(4, frequency_hz=1000)] + NOISE
FFMPEG_FORMATS = COMPRESSED_FORMATS | {"ts": ("mpegts", "mp2")}
PACKET_FORMATS = ["flac", "mp3", "opus", "m4a", "webm", "ts"]


def encode_long_file(format):
    if format == "wav":
        return encode_with_soundfile(LONG_SAMPLES)
    return encode_with_ffmpeg(*FFMPEG_FORMATS[format], LONG_SAMPLES)


@pytest.mark.parametrize("format", [("matroska", "flac"), ("mp4", "aac"), ("mpegts", "mp2"), ("matroska", "libopus")])
@pytest.mark.parametrize("video", [False, True])
def test_timestamp_gap_is_filled_with_silence(write_test_file, format, video):
    segments = [(0, make_tone(2)), (30, make_tone(2, frequency_hz=1000))]
    path = write_test_file(encode_tracks(*format, [segments], video=video))
    samples, report = read_with_report(path)
    assert_is_tone(slice_seconds(samples, 30.15, 40), 1.85, 1000)
    assert not slice_seconds(samples, 2.3, 29.8).any()
    assert not report.corruption_warnings
    assert get_audio_duration(path) == pytest.approx(32, abs=0.2)


@pytest.mark.parametrize("format", [("matroska", "flac"), ("mp4", "aac"), ("mpegts", "mp2")])
def test_audio_that_starts_after_video_is_delayed(write_test_file, format):
    path = write_test_file(encode_tracks(*format, [[(5, make_tone(2))]]))
    samples, report = read_with_report(path)
    assert np.flatnonzero(abs(samples) > 0.1)[0] / SAMPLE_RATE == pytest.approx(5, abs=0.07)
    assert not report.warnings
    ((_, segment),) = load_samples([Utterance("a", str(path), "eu", start=5.5, end=6.5)], SAMPLE_RATE)
    assert_is_tone(segment, 1)


@pytest.mark.parametrize("format", [("matroska", "flac"), ("mp4", "aac")])
def test_default_track_is_selected_with_a_notice(write_test_file, format):
    tracks = [[(0, make_tone(2, frequency_hz=frequency_hz))] for frequency_hz in (300, 600, 900)]
    path = write_test_file(encode_tracks(*format, tracks, default_index=1))
    samples, report = read_with_report(path)
    assert_is_tone(samples, 2, 600)
    (warning,) = report.warnings
    assert "track 2 of 3" in warning
    samples, report = read_with_report(path, track=3)
    assert_is_tone(samples, 2, 900)
    assert not report.warnings
    assert_read_fails(path, "track 4.*1 to 3", track=4)


@pytest.mark.parametrize("make_filler", [bytes, random.Random(0).randbytes], ids=["zeros", "noise"])
@pytest.mark.parametrize("format", PACKET_FORMATS)
def test_corrupt_region_does_not_shift_later_audio(write_test_file, format, make_filler):
    content = bytearray(encode_long_file(format))
    assert not read_with_report(write_test_file(content))[1].warnings
    offset = len(content) * 3 // 10
    byte_count = len(content) // 10
    content[offset : offset + byte_count] = make_filler(byte_count)
    samples, report = read_with_report(write_test_file(content))
    assert len(samples) / SAMPLE_RATE == pytest.approx(20, abs=0.15)
    assert_is_tone(slice_seconds(samples, 16.15, 20), 3.85, 1000)
    assert "is corrupt" in report.warnings[0]
    assert 1.7 < report.lost_seconds < 7


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus", "webm", "aiff", "adpcm"])
def test_truncated_file_is_read_with_a_warning(write_test_file, format):
    content = encode_long_file(format)
    samples, report = read_with_report(write_test_file(content[: len(content) * 7 // 10]))
    assert len(samples) / SAMPLE_RATE == pytest.approx(14, abs=1.2)
    assert_is_tone(slice_seconds(samples, 0, 12), 12)
    assert report.warnings[-1].startswith("truncated")
    assert f"ends at {len(samples) / SAMPLE_RATE:.2f} s" in report.warnings[-1]


@pytest.mark.parametrize("format", PACKET_FORMATS)
def test_mostly_corrupt_file_raises(write_test_file, format):
    content = bytearray(encode_long_file(format))
    tenth = len(content) // 10
    content[tenth : 9 * tenth] = bytes(8 * tenth)
    assert_read_fails(write_test_file(content), "the limit is 60%")


@pytest.mark.parametrize(
    "options", [{}, {"endian": "BIG"}, {"format": "AIFF"}, {"format": "RF64"}, {"subtype": "ULAW"}]
)
def test_pcm_with_stale_header_is_read_completely(write_test_file, options):
    short_content = encode_with_soundfile(LONG_SAMPLES[: 2 * SAMPLE_RATE], **options)
    full_content = encode_with_soundfile(LONG_SAMPLES, **options)
    samples, report = read_with_report(write_test_file(short_content + full_content[len(short_content) :]))
    np.testing.assert_array_equal(samples, read_audio(write_test_file(full_content), SAMPLE_RATE))
    (warning,) = report.warnings
    assert "declares 2.00 s" in warning
    assert "20.00 s" in warning


def test_compressed_wav_with_stale_header_is_read_completely(write_test_file):
    short_content = encode_with_soundfile(LONG_SAMPLES[: 2 * SAMPLE_RATE], subtype="IMA_ADPCM")
    full_content = encode_with_soundfile(LONG_SAMPLES, subtype="IMA_ADPCM")
    samples, report = read_with_report(write_test_file(short_content + full_content[len(short_content) :]))
    assert len(samples) / SAMPLE_RATE == pytest.approx(20, abs=0.1)
    assert "header" in report.warnings[0]


@pytest.mark.parametrize(
    "trailer", [b"LIST" + struct.pack("<I", 4000), b"iXML" + struct.pack("<I", 4000), b"ID3\3\0\0"]
)
def test_trailing_metadata_is_not_decoded(write_test_file, trailer):
    samples, report = read_with_report(write_test_file(encode_with_soundfile(make_tone()) + trailer + b"x" * 4000))
    assert len(samples) == SAMPLE_RATE
    assert report.warnings == ()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_invalid_sample_is_zeroed(write_test_file, value):
    content = encode_with_soundfile(np.r_[make_tone(), value, make_tone()], subtype="FLOAT")
    samples, report = read_with_report(write_test_file(content))
    np.testing.assert_array_equal(samples, np.r_[make_tone(), 0, make_tone()].astype(np.float32))
    assert "at 1.00 s" in report.warnings[0]
