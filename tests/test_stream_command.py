"""`phonolid identify --stream`, and the examples of docs/streaming.md."""

import io
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from audio_fixtures import encode_with_ffmpeg, encode_with_soundfile
from phonolid.audio import resample_audio
from phonolid.audio.decoder import DecodeError
from phonolid.audio.live import decode_live_audio
from phonolid.common.constants import SAMPLE_RATE

DOCS_PATH = Path(__file__).parents[1] / "docs/streaming.md"
SPEECH_SECONDS = 6
STREAMABLE_FORMATS = [
    *(("wav", f"pcm_{coding}") for coding in ("u8", "s16le", "s24le", "f32le", "mulaw")),
    ("wav", "adpcm_ima_wav"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("ogg", "libopus"),
    ("webm", "libopus"),
    ("adts", "aac"),
    ("mpegts", "aac"),
]


class SlowPipe(io.BytesIO):
    def read1(self, byte_count):
        return self.read(min(byte_count, 256))


@pytest.fixture(scope="module")
def speech(held_out_speech):
    samples = held_out_speech["fr"][: SPEECH_SECONDS * SAMPLE_RATE]
    return samples / np.abs(samples).max() / 2


@pytest.fixture
def run_stream(run_command, model_path, monkeypatch):
    """A function that streams bytes on standard input, and returns the exit status, the records and stderr."""

    def run_on_bytes(data, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        exit_status, output, errors = run_command("identify", "-m", model_path, "--stream", *options, "-")
        return exit_status, [json.loads(line) for line in output.splitlines()], errors

    return run_on_bytes


def encode_pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


@pytest.mark.parametrize(("container_name", "codec"), STREAMABLE_FORMATS)
def test_container_is_decoded_as_its_bytes_arrive(container_name, codec, speech):
    data = encode_with_ffmpeg(container_name, codec, speech)
    file = SlowPipe(data)
    blocks = decode_live_audio(file, SAMPLE_RATE)
    first_block = next(blocks)
    assert file.tell() < len(data) * 1.5 / SPEECH_SECONDS
    samples = np.concatenate([first_block, *blocks])
    assert len(samples) / SAMPLE_RATE == pytest.approx(SPEECH_SECONDS, abs=0.2)
    assert samples.std() == pytest.approx(speech.std(), rel=0.1)


def test_chained_ogg_and_wav_of_unknown_length_are_read_to_the_end(speech):
    wav = encode_with_soundfile(speech)
    for data, expected_seconds in (
        (encode_with_ffmpeg("ogg", "libopus", speech) + encode_with_ffmpeg("ogg", "libopus", speech), 12),
        (wav[:40] + bytes(4) + wav[44:], 6),
        (wav[:40] + (1000).to_bytes(4, "little") + wav[44:], 6),
    ):
        sample_count = sum(map(len, decode_live_audio(io.BytesIO(data), SAMPLE_RATE)))
        assert sample_count / SAMPLE_RATE == pytest.approx(expected_seconds, abs=0.1)


def test_corrupt_packets_are_skipped(speech):
    data = bytearray(encode_with_ffmpeg("flac", "flac", speech))
    data[len(data) // 2 : len(data) // 2 + 2000] = np.random.default_rng(0).bytes(2000)
    sample_count = sum(map(len, decode_live_audio(io.BytesIO(data), SAMPLE_RATE)))
    assert SPEECH_SECONDS - 1 < sample_count / SAMPLE_RATE <= SPEECH_SECONDS


def test_wav_gives_updates_segments_and_the_batch_result(run_stream, model, speech, write_test_file):
    data = encode_with_soundfile(speech)
    exit_status, records, _ = run_stream(data)
    answer = model.identify(write_test_file(data))
    assert exit_status == 0
    assert all(record.keys() >= {"time", "language", "confidence", "final"} for record in records)
    assert [record["time"] for record in records[:-1] if record["type"] == "update"] == [1, 2, 3, 4, 5, 6]
    assert [record["final"] for record in records] == [False] * (len(records) - 1) + [True]
    assert (records[-1]["language"], records[-1]["confidence"]) == ("fr", round(answer.probabilities["fr"], 4))
    assert [record["end"] for record in records if record["type"] == "segment"][-1] == answer.timeline[-1].end


def test_raw_pcm_uses_its_rate(run_stream, speech):
    _, records, _ = run_stream(encode_pcm(resample_audio(speech, SAMPLE_RATE, 48000)), "--rate", 48000)
    assert (records[-1]["time"], records[-1]["language"]) == (SPEECH_SECONDS, "fr")


def test_channel_is_selected(run_stream, speech):
    data = encode_with_soundfile(np.c_[np.zeros_like(speech), speech])
    assert run_stream(data, "--channel", 1)[1][-1]["language"] is None
    assert run_stream(data, "--channel", 2)[1][-1]["language"] == "fr"


@pytest.mark.parametrize(
    ("data", "options", "expected_message"),
    [
        (b"", [], "empty"),
        (b"", ["--rate", 8000], "empty"),
        (b"not audio" * 100, [], "--rate"),
        (encode_with_soundfile(np.zeros(100)), ["--rate", 8000], "Omit --rate"),
        (encode_with_soundfile(np.zeros(100)), ["--channel", 2], "no channel 2"),
        (b"", ["--rate", 8000, "--channel", 2], "mono"),
        (b"", ["--csv", "--cut", "clips"], "--cut, --csv"),
        (b"RIFF\0\0\0\0WAVEJUNK\xff\xff\xff\x7f", [], "limit"),
        (encode_with_soundfile(np.zeros(0)), [], "no samples"),
        (b"", ["other.wav"], "one input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_refused(run_stream, data, options, expected_message):
    exit_status, records, errors = run_stream(data, *options)
    assert (exit_status, records) == (1, [])
    assert expected_message in errors


def test_audio_before_a_fatal_error_gets_its_result(run_stream, speech, monkeypatch):
    def decode_and_fail(*arguments, **options):
        yield speech
        raise DecodeError("a test error.")

    monkeypatch.setattr("phonolid.cli.stream.decode_live_audio", decode_and_fail)
    exit_status, records, errors = run_stream(b"")
    assert (exit_status, records[-1]["language"], records[-1]["final"]) == (1, "fr", True)
    assert "a test error" in errors


def test_raw_pcm_without_rate_is_refused(run_stream, speech):
    exit_status, records, errors = run_stream(encode_pcm(speech))
    assert (exit_status, records) == (1, [])
    assert "--rate" in errors


def test_rate_needs_stream(run_command):
    exit_status, _, errors = run_command("identify", "--rate", 8000, "call.raw")
    assert exit_status == 1
    assert "--stream" in errors


def start_stream(model_path, *options):
    command = [sys.executable, "-m", "phonolid", "identify", "-m", model_path, "--stream", *options, "-"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def test_max_seconds_exits_while_the_pipe_is_open(model_path, speech):
    with start_stream(model_path, "--max-seconds", "1") as process:
        process.stdin.write(encode_with_ffmpeg("ogg", "libopus", speech)[:-1000])
        assert process.wait(timeout=300) == 0
        record = json.loads(process.stdout.readlines()[-1])
    assert record["final"]
    assert record["time"] <= 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process.")
def test_updates_are_flushed_and_interrupt_prints_the_final_result(model_path, speech):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child inherits an ignored SIGINT
    with start_stream(model_path, "--rate", "16000") as process:
        signal.signal(signal.SIGINT, previous_handler)
        process.stdin.write(encode_pcm(speech[: 2 * SAMPLE_RATE]))
        assert [json.loads(process.stdout.readline())["time"] for _ in range(2)] == [1, 2]
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=300)
    assert process.returncode == 130
    assert json.loads(output.splitlines()[-1])["final"]


def test_python_example_of_the_docs(speech, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("call.wav").write_bytes(encode_with_soundfile(speech))
    (example,) = re.findall(r"```python\n(.*?)```", DOCS_PATH.read_text(encoding="utf-8"), re.DOTALL)
    exec(example, {})
    assert len(capsys.readouterr().out.splitlines()) > SPEECH_SECONDS


def test_command_examples_of_the_docs(speech, run_command, monkeypatch):
    examples = re.findall(r"\| phonolid (identify .*)", DOCS_PATH.read_text(encoding="utf-8"))
    assert len(examples) == 2
    for example in examples:
        data = encode_pcm(speech) if "--rate" in example else encode_with_soundfile(speech)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        exit_status, output, _ = run_command(*example.split())
        assert exit_status == 0
        assert json.loads(output.splitlines()[-1])["final"]
