"""Reading and writing Kaldi data directories."""

import unicodedata
from dataclasses import replace

import kaldiio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audio_fixtures import assert_read_fails, read_with_report
from fixture_corpora import convert_to_int16, make_tone, write_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import CorpusError
from phonolid.corpus import Utterance, load_samples, open_corpus, read_kaldi, validate_corpus, write_kaldi

WORDS = st.text("abñ語\"',;|#\\", min_size=1, max_size=4)
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)


def decompose(text):
    return unicodedata.normalize("NFD", text)


def write_files(directory, contents_by_name):
    for name, content in contents_by_name.items():
        (directory / name).write_bytes(content.encode())
    return directory


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(
        st.builds(
            Utterance,
            id=WORDS,
            audio=st.sampled_from(["/a b/c.wav", decompose("/é.wav"), "/wav.ark:12", "sox x.wav -t wav - |"]),
            language=PHRASES,
            speaker=st.none() | PHRASES.map("speaker {}".format),
            start=st.just(0.0) | st.floats(0, 10),
            end=st.none() | st.floats(11, 1e5),
            channel=st.none() | st.integers(1, 64),
            text=st.sampled_from([None, ""]) | PHRASES,
            **dict.fromkeys(["phones", "style", "part", "whole"], st.none() | PHRASES),
        ),
        max_size=4,
        unique_by=lambda utterance: utterance.id,
    )
)
def test_round_trip(tmp_path_factory, utterances):
    directory = tmp_path_factory.getbasetemp() / "round trip"  # It is reused, so stale files would cause a failure.
    write_kaldi(directory, utterances)
    assert read_kaldi(directory) == sorted(utterances, key=lambda utterance: utterance.id)


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [({}, "duplicate id"), ({"id": "b c"}, "cannot store"), ({"id": "b", "text": "x\ny"}, "cannot store")],
)
def test_unrepresentable_utterance_leaves_directory_unchanged(tmp_path, changes, expected_message):
    utterance = Utterance("a", "/a.wav", "en")
    write_kaldi(tmp_path, [utterance])
    with pytest.raises(CorpusError, match=expected_message):
        write_kaldi(tmp_path, [utterance, replace(utterance, **changes)])
    assert read_kaldi(tmp_path) == [utterance]


def test_manually_edited_directory(tmp_path):
    directory = tmp_path / "data" / "train"
    directory.mkdir(parents=True)
    audio_path = tmp_path / decompose("café 1.wav")
    audio_path.touch()
    contents = {
        "wav.scp": "\ufeffcall  café 1.wav \r\n",
        "segments": "b call 2 -1\r\n\r\né\tcall\t0\t1.5\r\n",
        "utt2lang": decompose("é no\nb Old Norse"),
        "utt2spk": "é é\nb ann\n",
        "text": decompose("é blå  bær\n"),
    }
    assert open_corpus(write_files(directory, contents)) == [
        Utterance("b", str(audio_path), "Old Norse", "ann", start=2),
        Utterance("é", str(audio_path), "no", end=1.5, text="blå  bær"),
    ]


@pytest.mark.parametrize(
    ("contents", "expected_message"),
    [
        ({"segments": "a call7 0 1"}, 'segments, line 1: recording "call7" is not in wav.scp'),
        ({"segments": "a a 2 1"}, "line 1: the start, 2 s, is not before the end"),
        ({"segments": "a a 0 nan"}, '"nan" is not a time'),
        ({"segments": "a a 0"}, "utterance recording start end"),
        ({"segments": "a a 0 1 x"}, '"x" is not a channel'),
        ({"segments": "a a 0 1 0", "utt2channel": "a 2"}, "channel 2, but .* channel 1"),
        ({"wav.scp": "a /a\n\na /b"}, 'wav.scp, line 3: duplicate id "a", first on line 1'),
        ({"wav.scp": "a"}, "has no path"),
        ({"utt2lang": "b en"}, 'utterance "a" has no language'),
        ({"wav.scp": "a /a\nb /b", "utt2lang": "a en\nb EN"}, 'line 2: language "EN" is spelled "en"'),
        ({"utt2channel": "a 0"}, "Count channels from 1"),
    ],
)
def test_invalid_directory_raises(tmp_path, contents, expected_message):
    with pytest.raises(CorpusError, match=expected_message):
        read_kaldi(write_files(tmp_path, {"wav.scp": "a /a.wav", "utt2lang": "a en"} | contents))


@pytest.mark.parametrize(
    "invalid_segment", ["call 3 3", "call -1 2", "call 0 soon", "call 0", "other 0 1", "call 0 1 x"]
)
def test_invalid_segment_is_skipped_with_a_warning(tmp_path, caplog, invalid_segment):
    write_audio(tmp_path / "call.wav", make_tone(2))
    segments = f"a call 0 1\nb {invalid_segment}\nc call 1 2\n"
    write_files(tmp_path, {"wav.scp": "call call.wav", "utt2lang": "a en\nb en\nc en", "segments": segments})
    assert [utterance.id for utterance in open_corpus(tmp_path)] == ["a", "c"]
    assert "segments, line 2" in caplog.text
    (error,) = validate_corpus(tmp_path)
    assert "segments, line 2" in error


def test_many_invalid_segments_raise(tmp_path):
    segments = "a call 0 1\nb call 2 2\nc call 3 3\n"
    write_files(tmp_path, {"wav.scp": "call /call.wav", "utt2lang": "a en\nb en\nc en", "segments": segments})
    with pytest.raises(CorpusError, match=r"2 of 3.*segments, line 2"):
        open_corpus(tmp_path)


def test_segment_channel_counts_from_zero(tmp_path):
    segments = "a call 0 1 0\nb call 0 1 1\nc call 0 1 B\nd call 0 1 -1\ne call 0 1\n"
    languages = "".join(f"{utterance_id} en\n" for utterance_id in "abcde")
    write_files(tmp_path, {"wav.scp": "call /call.wav", "utt2lang": languages, "segments": segments})
    assert [utterance.channel for utterance in open_corpus(tmp_path)] == [1, 2, 2, None, None]


@pytest.mark.parametrize(
    ("first_source", "second_source", "expected_channels"),
    [
        ("stereo.wav", "stereo.wav", [1, 2]),
        ("mono.wav", "stereo.wav", [None, 2]),
        ("stereo.wav", "mono.wav", [1, None]),
        ("cat stereo.wav |", "cat stereo.wav |", [1, 2]),
        ("sph2pipe -c 1 a.sph |", "sph2pipe -c 2 a.sph |", [None, None]),
    ],
)
@pytest.mark.parametrize("has_segments", [False, True])
def test_recording_channel_applies_only_to_multichannel_audio(
    tmp_path, first_source, second_source, expected_channels, has_segments
):
    write_audio(tmp_path / "mono.wav", make_tone())
    write_audio(tmp_path / "stereo.wav", np.c_[make_tone(), make_tone(frequency_hz=700)])
    contents = {
        "wav.scp": f"call-A {first_source}\ncall-B {second_source}\n",
        "reco2file_and_channel": "call-A call A\ncall-B call B\n",
        "utt2lang": "call-A en\ncall-B es\n",
    }
    if has_segments:
        contents |= {"segments": "u1 call-A 0 1\nu2 call-B 0 1\n", "utt2lang": "u1 en\nu2 es\n"}
    assert [utterance.channel for utterance in open_corpus(write_files(tmp_path, contents))] == expected_channels


@pytest.mark.parametrize(
    "save_options",
    [{}, {"write_function": "soundfile"}, {"write_function": "soundfile", "write_kwargs": {"format": "flac"}}],
)
def test_archive_entries_written_by_kaldiio(tmp_path, monkeypatch, save_options):
    expected = {"a": convert_to_int16(make_tone(1)), "b": convert_to_int16(make_tone(0.5, frequency_hz=700))}
    directory = tmp_path / "data"
    directory.mkdir()
    monkeypatch.chdir(directory)
    entries = {key: (SAMPLE_RATE, samples) for key, samples in expected.items()}
    kaldiio.save_ark("wav.ark", entries, scp="wav.scp", **save_options)
    monkeypatch.chdir(tmp_path)
    write_files(directory, {"utt2lang": "a en\nb es\n"})
    actual = {utterance.id: samples * 32768 for utterance, samples in load_samples(open_corpus(directory), SAMPLE_RATE)}
    np.testing.assert_equal(actual, expected)
    assert validate_corpus(directory) == []


def test_invalid_archive_entries(tmp_path):
    archive = tmp_path / "wav.ark"
    kaldiio.save_ark(str(archive), {"a": np.zeros((4, 4), np.float32)})
    assert_read_fails(f"{archive}:2", "no audio entry starts at byte 2")
    assert_read_fails(f"{archive}:99999", "no audio entry starts at byte 99999")
    assert_read_fails(f"{tmp_path}/absent.ark:2", "No such file")
    kaldiio.save_ark(str(archive), {"a": (SAMPLE_RATE, convert_to_int16(make_tone()))})
    archive.write_bytes(archive.read_bytes()[:-8000])
    samples, report = read_with_report(f"{archive}:2")
    assert len(samples) == SAMPLE_RATE - 4000
    assert "truncated" in report.warnings[0]
