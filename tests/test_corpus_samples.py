"""Extracting utterances from recordings, and validating a corpus."""

import shlex
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from fixture_corpora import make_tone, write_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import AudioError, CorpusError
from phonolid.corpus import Utterance, load_samples, stream_utterance, validate_corpus, write_kaldi
from phonolid.corpus.reading import process_utterances

RAMP = np.linspace(-1, 1, 40 * SAMPLE_RATE, dtype=np.float32)  # It spans several blocks, and all samples differ.


@pytest.fixture
def ramp_utterance(tmp_path):
    return Utterance("u", str(write_audio(tmp_path / "ramp.wav", RAMP, subtype="FLOAT")), "en")


def test_segments_in_any_order(ramp_utterance):
    times = [(1, 2), (35, 40.4), (10, 34), (17, 18), (33, None), (39, 39.5)]
    utterances = [replace(ramp_utterance, start=start, end=end) for start, end in times]
    loaded = list(load_samples(utterances, SAMPLE_RATE))
    assert [utterance for utterance, _ in loaded] == utterances
    for (start, end), (utterance, samples) in zip(times, loaded, strict=True):
        expected = RAMP[start * SAMPLE_RATE : None if end is None else round(end * SAMPLE_RATE)]
        np.testing.assert_array_equal(samples, expected)
        np.testing.assert_array_equal(
            np.concatenate(list(stream_utterance(utterance, SAMPLE_RATE, keep_dc_offset=True))), expected
        )


@pytest.mark.parametrize(
    ("changes", "error_type", "expected_message"),
    [
        ({"end": 40.5}, CorpusError, "ends at 40.5 s"),
        ({"start": 40}, CorpusError, "starts at 40 s"),
        ({"channel": 2}, AudioError, "no channel 2"),
    ],
)
def test_invalid_utterance_does_not_affect_others(ramp_utterance, changes, error_type, expected_message):
    invalid = replace(ramp_utterance, **changes)
    *errors, samples = (result for _, result in load_samples([invalid, invalid, ramp_utterance], SAMPLE_RATE))
    for error in errors:
        assert isinstance(error, error_type)
        assert expected_message in str(error)
    np.testing.assert_array_equal(samples, RAMP)
    with pytest.raises(error_type, match=expected_message):
        list(stream_utterance(invalid, SAMPLE_RATE))


def test_processing_skips_only_the_segment_past_the_end(ramp_utterance, caplog):
    utterances = [replace(ramp_utterance, start=start, end=end) for start, end in [(0, 1), (30, 50), (38, 40)]]
    results = process_utterances(utterances, SAMPLE_RATE, lambda blocks: sum(map(len, blocks)), False, 1)
    assert list(results) == [(0, SAMPLE_RATE, 1), (2, 2 * SAMPLE_RATE, 2)]
    assert "ends at 50 s" in caplog.text


def test_shared_recording_is_decoded_once(tmp_path, ramp_utterance):
    log_path = tmp_path / "runs"
    command = f"echo run >> {shlex.quote(str(log_path))}; cat {shlex.quote(ramp_utterance.audio)} |"
    utterances = [replace(ramp_utterance, audio=command, start=start, end=start + 1) for start in (30, 0, 20)]
    loaded = load_samples(utterances, SAMPLE_RATE, allow_commands=True)
    assert [len(samples) for _, samples in loaded] == [SAMPLE_RATE] * 3
    assert log_path.read_text() == "run\n"


def test_segments_of_long_recording_use_bounded_memory(tmp_path):
    audio = str(write_audio(tmp_path / "long.wav", np.zeros(600 * SAMPLE_RATE, np.int16)))
    utterances = [Utterance("u", audio, "en", start=start, end=start + 5) for start in range(300, 600, 5)]
    tracemalloc.start()
    sample_count = sum(len(samples) for _, samples in load_samples(utterances, SAMPLE_RATE))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sample_count == 300 * SAMPLE_RATE
    assert peak_bytes < 10e6  # The decoded recording has 38 MB.


def test_validation_lists_every_error(tmp_path):
    valid_path = write_audio(tmp_path / "valid.wav", make_tone())
    write_audio(tmp_path / "nan.wav", np.r_[make_tone(), np.nan], subtype="FLOAT")
    write_audio(tmp_path / "silent.wav", make_tone() * 0)
    (tmp_path / "short.wav").write_bytes(valid_path.read_bytes()[:999])
    (tmp_path / "empty.wav").touch()
    valid = Utterance("a", str(valid_path), "en", "ann", part="train")
    utterances = [
        valid,
        replace(valid, id="b", part="test"),
        replace(valid, id="c", text=" ".join(["word"] * 30)),
        replace(valid, id="d", phones=" ".join(["a_b"] * 20)),
        replace(valid, id="e", end=9),
        replace(valid, id="f", audio="true |"),
        *(Utterance(name, str(tmp_path / f"{name}.wav"), "eu") for name in ("silent", "empty", "absent")),
        *(Utterance(name, str(tmp_path / f"{name}.wav"), "en") for name in ("nan", "short")),
    ]
    write_kaldi(tmp_path, utterances)
    for file_name, lines in {"segments": "x call7 0 1\na a 0 1\n", "utt2lang": "x en\n"}.items():
        with (tmp_path / file_name).open("a") as file:
            file.write(lines)

    expected_messages = [
        '"call7" is not in wav.scp',
        'duplicate id "a"',
        "120 letters in 1.00 s",
        "40 phones in 1.00 s",
        '"e" ends at 9 s',
        "commands are disabled",
        "are NaN",
        "only silence",
        "truncated",
        "is empty",
        "No such file",
        'language "eu" has no usable audio',
        'speaker "ann" is in test and train',
    ]
    errors = validate_corpus(tmp_path)
    match_counts = {message: sum(message in error for error in errors) for message in expected_messages}
    assert match_counts == dict.fromkeys(expected_messages, 1)
    assert len(errors) == len(expected_messages)


def test_validation_reports_identical_audio_in_two_languages(tmp_path):
    for name in ("de/a.wav", "de/copy.wav", "es/b.flac"):
        write_audio(tmp_path / name, np.round(make_tone() * 64) / 64)
    write_audio(tmp_path / "es/c.wav", make_tone(frequency_hz=500))
    (error,) = validate_corpus(tmp_path)
    assert error.startswith(f'{tmp_path}/es/b.flac: labelled "es"')
    assert f'"de" in {tmp_path}/de/a.wav' in error


def test_validation_continues_after_invalid_rows(tmp_path):
    (tmp_path / "m.csv").write_text('path,language,end\na.wav,,\nb.wav,en,"1"2\nc.wav,en,soon\nd.wav,en,\n')
    locations = [error.removeprefix(f"{tmp_path}/").split(":")[0] for error in validate_corpus(tmp_path / "m.csv")]
    assert locations == ["m.csv, line 2", "m.csv, line 3", "m.csv, line 4", "d.wav", "m.csv"]
