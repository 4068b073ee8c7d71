"""Decoding every supported format, and rejecting invalid sources."""

import os
import shlex
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from audio_fixtures import (
    ALL_FORMATS,
    assert_is_tone,
    assert_read_fails,
    encode_tone,
    encode_with_ffmpeg,
    encode_with_soundfile,
    read_with_report,
)
from fixture_corpora import convert_to_int16, make_tone, write_audio, write_sphere
from phonolid.audio import find_audio_files, get_audio_duration, pcm, read_audio, resample_audio, stream_audio
from phonolid.audio.reading import MAX_PEAK
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import AudioError


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"])
def test_wav_matches_libsndfile(write_test_file, format, subtype):
    path = write_test_file(encode_with_soundfile(make_tone(), format=format, subtype=subtype))
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), soundfile.read(path, dtype="float32")[0])
    assert get_audio_duration(path) == 1


@pytest.mark.parametrize("file_name", ["clip", "CLIP.WAV", "clip.mp3"])
@pytest.mark.parametrize("format", ALL_FORMATS)
def test_format_is_detected_regardless_of_extension(write_test_file, format, file_name):
    path = write_test_file(encode_tone(format), file_name)
    assert_is_tone(read_audio(path, SAMPLE_RATE), 2)
    assert get_audio_duration(path) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_decoding_needs_no_posix_only_calls(write_test_file, monkeypatch, format):
    path = write_test_file(encode_tone(format))
    expected = read_audio(path, SAMPLE_RATE)
    monkeypatch.delattr(os, "pread", raising=False)
    monkeypatch.setattr(pcm, "CAN_SHARE_DESCRIPTORS", False)
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), expected)


def test_uncommon_wav_variants_are_exact(write_test_file):
    samples = convert_to_int16(make_tone()) / np.float32(32768)
    for content in (
        encode_with_soundfile(samples, endian="BIG"),
        encode_with_soundfile(samples, subtype="PCM_24", endian="BIG"),
        encode_with_soundfile(samples, format="W64"),
        encode_with_ffmpeg("wav", "pcm_s64le", samples),
    ):
        np.testing.assert_array_equal(read_audio(write_test_file(content), SAMPLE_RATE), samples)


def test_tags_need_not_be_utf8(write_test_file):
    title_frame = b"TIT2\0\0\0\4\0\0\3\xe7\xe9\xff"
    tag = b"ID3\4\0\0\0\0\0" + bytes([len(title_frame)]) + title_frame
    untagged = encode_with_ffmpeg("mp3", "libmp3lame", make_tone(2), options={"id3v2_version": "0"})
    assert_is_tone(read_audio(write_test_file(tag + untagged), SAMPLE_RATE), 2)


def test_flac_is_exact(write_test_file):
    samples = convert_to_int16(make_tone())
    path = write_test_file(encode_with_soundfile(samples, format="FLAC"))
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), samples / 32768)


def test_audio_track_of_video(write_test_file):
    path = write_test_file(encode_with_ffmpeg("mp4", "aac", make_tone(2), video=True))
    assert_is_tone(read_audio(path, SAMPLE_RATE), 2)
    assert_read_fails(write_test_file(encode_with_ffmpeg("mp4", None, None, video=True)), "no audio track")


@pytest.mark.parametrize("sample_rate", [8000, 11025, 44100, 96000])
def test_file_is_resampled(write_test_file, sample_rate):
    samples = read_audio(write_test_file(encode_tone("wav", sample_rate=sample_rate)), SAMPLE_RATE)
    np.testing.assert_allclose(samples[200:-200], make_tone(2)[200:-200], atol=1e-3)


def test_resample_audio():
    actual = resample_audio(make_tone(), SAMPLE_RATE, 8000)
    np.testing.assert_allclose(actual[100:-100], make_tone(sample_rate=8000)[100:-100], atol=1e-3)


@pytest.mark.parametrize("second_sample_rate", [SAMPLE_RATE, 48000])
@pytest.mark.parametrize("format", ALL_FORMATS)
def test_concatenated_files_are_read_completely(write_test_file, format, second_sample_rate):
    path = write_test_file(encode_tone(format) + encode_tone(format, 1, second_sample_rate, 1000))
    samples = read_audio(path, SAMPLE_RATE)
    assert_is_tone(samples[: 2 * SAMPLE_RATE], 2)
    assert_is_tone(samples[2 * SAMPLE_RATE :], 1, 1000)
    assert get_audio_duration(path) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("shortened", [False, True])
def test_concatenated_sphere_files_are_read_completely(tmp_path, write_test_file, shortened):
    samples = np.arange(-4096, 4096, dtype="<i2")
    content = write_sphere(tmp_path / "one.sph", samples, 8000, shortened=shortened).read_bytes()
    np.testing.assert_array_equal(
        read_audio(write_test_file(content * 2, "two.sph"), 8000) * 32768, np.tile(samples, 2)
    )


def test_sample_rate_change_in_mp3_without_xing_header(write_test_file):
    sections = [
        encode_with_ffmpeg("mp3", "libmp3lame", make_tone(2, sample_rate), sample_rate, options={"write_xing": "0"})
        for sample_rate in (SAMPLE_RATE, 44100)
    ]
    path = write_test_file(b"".join(sections), "clip.mp3")
    assert_is_tone(read_audio(path, SAMPLE_RATE), 4.1)
    assert get_audio_duration(path) == pytest.approx(4.1, abs=0.15)


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_wav_with_placeholder_length(write_test_file, length):
    content = encode_tone("wav")
    placeholder = struct.pack("<I", length)
    path = write_test_file(content[:4] + placeholder + content[8:40] + placeholder + content[44:])
    expected = read_audio(write_test_file(content, "original"), SAMPLE_RATE)
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), expected)


@pytest.mark.parametrize(
    ("subtype", "endian"), [("PCM_16", "LITTLE"), ("PCM_16", "BIG"), ("PCM_24", "BIG"), ("ULAW", None), ("ALAW", None)]
)
def test_sphere_matches_libsndfile(write_test_file, subtype, endian):
    path = write_test_file(
        encode_with_soundfile(make_tone(), format="NIST", subtype=subtype, endian=endian), "call.wav"
    )
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), soundfile.read(path, dtype="float32")[0])


@pytest.mark.parametrize("shortened", [False, True])
def test_sphere_is_exact_and_truncation_is_reported(tmp_path, write_test_file, shortened):
    samples = convert_to_int16(make_tone(1.01))
    path = write_sphere(tmp_path / "call.wav", samples, SAMPLE_RATE, shortened=shortened)
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), samples / 32768)
    assert get_audio_duration(path) == 1.01
    _, report = read_with_report(write_test_file(path.read_bytes()[: path.stat().st_size * 3 // 5]))
    assert "truncated" in report.warnings[-1]


def test_shortened_mu_law_error_names_sph2pipe(tmp_path):
    path = write_sphere(tmp_path / "a.sph", convert_to_int16(make_tone()), 8000, shortened=True, coding="ulaw")
    assert_read_fails(path, "sph2pipe")


@pytest.mark.parametrize(
    ("file_name", "subtype", "sample_rate"),
    [("a.SES", "PCM_16", 16000), ("a.ul", "ULAW", 8000), ("a.al", "ALAW", 8000)],
)
def test_headerless_formats(write_test_file, file_name, subtype, sample_rate):
    content = encode_with_soundfile(make_tone(1, sample_rate), sample_rate, "RAW", subtype)
    assert_is_tone(read_audio(write_test_file(content, file_name), SAMPLE_RATE), 1)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "empty"),
        (b"not a sound\n" * 100, "not audio"),
        (encode_with_soundfile(np.zeros(0)), "no samples"),
        (encode_with_soundfile(make_tone())[:30], "truncated"),
        (encode_with_soundfile(make_tone() * 1e9, subtype="FLOAT"), r"far outside \[-1, 1\]"),
        (encode_with_soundfile(make_tone(), 10), "sample rate of 10 Hz"),
        (encode_with_soundfile(np.zeros((10, 100))), "100 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_content_raises(write_test_file, content, expected_message):
    assert_read_fails(write_test_file(content, "clip.wav"), expected_message)


def test_path_that_is_not_a_regular_file_raises(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_read_fails(tmp_path / "pipe", "a pipe")
    assert_read_fails(tmp_path, "a directory")
    assert_read_fails(tmp_path / "absent.wav", "No such file")


def test_duration_limit_is_checked_before_first_block(write_test_file):
    path = write_test_file(b"", "days.ul")
    os.truncate(path, 49 * 3600 * 8000)  # The file is sparse, and uses no disk space.
    with pytest.raises(AudioError, match=r"49\.0 hours.*48 hours"):
        next(stream_audio(path, SAMPLE_RATE))


@pytest.mark.parametrize("gain", [3, 32768])
def test_float_samples_above_full_scale_are_not_clipped(write_test_file, gain):
    path = write_test_file(encode_with_soundfile(make_tone() * gain, subtype="FLOAT"))
    np.testing.assert_array_equal(read_audio(path, SAMPLE_RATE), make_tone() * gain)


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_streaming_uses_bounded_memory(write_test_file, format):
    path = write_test_file(encode_with_soundfile(np.zeros(600 * SAMPLE_RATE, np.int16), format=format))
    tracemalloc.start()
    sample_count = sum(map(len, stream_audio(path, 8000)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sample_count == 600 * 8000
    assert peak_bytes < 10e6  # The decoded recording has 38 MB.


def test_commands_run_only_when_allowed(tmp_path, write_test_file):
    marker = tmp_path / "executed"
    command = f"touch {shlex.quote(str(marker))}; cat {shlex.quote(str(write_test_file(encode_tone('flac'))))} |"
    assert_read_fails(command, "allow-commands")
    assert_read_fails(Path(command), "No such file", allow_commands=True)
    assert not marker.exists()
    assert_is_tone(read_audio(command, SAMPLE_RATE, allow_commands=True), 2)
    assert_read_fails("echo oops >&2; false | cat |", r"status 1 \(oops\)", allow_commands=True)


def test_command_without_bash_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert_read_fails("true |", "needs bash", allow_commands=True)


@pytest.mark.parametrize(
    "file_name", ["concat:a|b", "data:x", "take:12", "-i ñ $(x) %03d?#.flac", "a,,b:c", os.fsdecode(b"\xe9.flac")]
)
def test_file_name_is_not_interpreted(tmp_path, write_test_file, monkeypatch, file_name):
    write_test_file(encode_tone("flac"), file_name)
    monkeypatch.chdir(tmp_path)
    assert_is_tone(read_audio(file_name, SAMPLE_RATE), 2)


@pytest.mark.parametrize(
    ("file_name", "playlist"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile other.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_are_not_followed(write_test_file, file_name, playlist):
    write_test_file(encode_tone("mp3"), "other.mp3")
    assert_read_fails(write_test_file(playlist.encode(), file_name), "not audio")


def test_find_audio_files(tmp_path):
    root = tmp_path / "corpus"
    audio_paths = [root / name for name in ("A.WAV", "b", "c.dat", "linked/e.wav", "sub dir/d.mp3")]
    other_names = (".DS_Store", "._A.WAV", "a.TXT", "a.png", "README", ".git/x", "__MACOSX/x.wav")
    (tmp_path / "elsewhere").mkdir()
    root.mkdir()
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "loop").symlink_to(root)
    for path in audio_paths + [root / name for name in other_names]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert find_audio_files(root) == audio_paths
    with pytest.raises(AudioError, match="No such file"):
        find_audio_files(root / "absent")


def test_reading_wav_imports_no_slow_library(tmp_path):
    script = (
        "import sys, phonolid.audio, phonolid.corpus; phonolid.audio.read_audio(sys.argv[1], 8000);"
        "print(*{'av', 'langcodes', 'numba', 'scipy'} & sys.modules.keys())"
    )
    path = write_audio(tmp_path / "a.wav", make_tone())
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).split() == []


@pytest.mark.parametrize("format", [*ALL_FORMATS, "sphere", "shorten"])
@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 200) | st.integers(0, 3000), st.binary(min_size=1, max_size=4)), max_size=4
    ),
    length=st.none() | st.integers(0, 3000),
)
def test_corrupt_file_gives_samples_or_audio_error(tmp_path_factory, format, edits, length):
    path = tmp_path_factory.getbasetemp() / "corrupt"
    if format in ALL_FORMATS:
        content = bytearray(encode_tone(format, 0.2))
    else:
        write_sphere(path, convert_to_int16(make_tone(0.1)), SAMPLE_RATE, shortened=format == "shorten")
        content = bytearray(path.read_bytes())
    for offset, replacement in edits:
        content[offset : offset + len(replacement)] = replacement
    path.write_bytes(content[:length])
    try:
        assert get_audio_duration(path) > 0
        assert (np.abs(read_audio(path, SAMPLE_RATE)) <= 2 * MAX_PEAK).all()  # A corrupt packet may decode loudly.
    except AudioError as error:
        assert edits or length is not None
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)
