"""Encoders for short recordings in every format, and assertions on decoded audio."""

import functools
import io
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from av.stream import Disposition

from fixture_corpora import make_tone
from phonolid.audio import DecodeReport, read_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import AudioError

COMPRESSED_FORMATS = {  # FFmpeg's container and codec.
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame"),
    "opus": ("ogg", "libopus"),
    "m4a": ("ipod", "aac"),
    "webm": ("webm", "libopus"),
    "aiff": ("aiff", "pcm_s16be"),
    "adpcm": ("wav", "adpcm_ima_wav"),
}
ALL_FORMATS = [*COMPRESSED_FORMATS, "vorbis", "wav"]


def encode_with_soundfile(samples, sample_rate=SAMPLE_RATE, format="WAV", subtype="PCM_16", **options) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, subtype=subtype, format=format, **options)
    return buffer.getvalue()


def encode_with_ffmpeg(container_name, codec, samples, sample_rate=SAMPLE_RATE, *, video=False, options=None) -> bytes:
    """Encode mono samples. With `codec` None, the file has no audio track."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container_name, options=options) as container:
        video_stream = _add_video_stream(container) if video else None
        audio_stream = container.add_stream(codec, rate=sample_rate, layout="mono") if codec else None
        if video_stream:
            _mux_video_frame(container, video_stream)
        if audio_stream:
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate = sample_rate
            frame.pts = 0
            container.mux(audio_stream.encode(frame) + audio_stream.encode())
    return buffer.getvalue()


def encode_tracks(container_name, codec, tracks, *, default_index=None, video=True, layout="mono") -> bytes:
    """Encode several audio tracks. Each track is a list of segments, given as (start_seconds, samples)."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container_name) as container:
        video_stream = _add_video_stream(container) if video else None
        audio_streams = [container.add_stream(codec, rate=SAMPLE_RATE, layout=layout) for _ in tracks]
        for index, stream in enumerate(audio_streams):
            stream.disposition = Disposition.default if index == default_index else Disposition(0)
        if video_stream:
            _mux_video_frame(container, video_stream)
        for stream, segments in zip(audio_streams, tracks, strict=True):
            track_samples = np.concatenate([samples for _, samples in segments])
            frame = av.AudioFrame.from_ndarray(track_samples.reshape(1, -1), format="flt", layout=layout)
            frame.sample_rate = SAMPLE_RATE
            frame.pts = 0
            frame.time_base = Fraction(1, SAMPLE_RATE)
            segment_ends = np.cumsum([len(samples) for _, samples in segments])
            for packet in stream.encode(frame) + stream.encode():
                sample_index = packet.pts * packet.time_base * SAMPLE_RATE
                segment_index = min(np.searchsorted(segment_ends, sample_index, "right"), len(segments) - 1)
                start_seconds, samples = segments[segment_index]
                delay_seconds = start_seconds - (segment_ends[segment_index] - len(samples)) / SAMPLE_RATE
                packet.pts += round(delay_seconds / packet.time_base)
                packet.dts = packet.pts
                container.mux(packet)
    return buffer.getvalue()


def _add_video_stream(container):
    return container.add_stream("mpeg4", rate=5, width=32, height=32)


def _mux_video_frame(container, video_stream):
    frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
    container.mux(video_stream.encode(frame) + video_stream.encode())


@functools.cache
def encode_tone(format, duration_seconds=2, sample_rate=SAMPLE_RATE, frequency_hz=440) -> bytes:
    """Encode a tone in one of ALL_FORMATS."""
    samples = make_tone(duration_seconds, sample_rate, frequency_hz)
    if format in COMPRESSED_FORMATS:
        return encode_with_ffmpeg(*COMPRESSED_FORMATS[format], samples, sample_rate)
    if format == "vorbis":
        return encode_with_soundfile(samples, sample_rate, "OGG", "VORBIS")
    return encode_with_soundfile(samples, sample_rate)


def read_with_report(path, **options) -> tuple[np.ndarray, DecodeReport]:
    report = DecodeReport()
    return read_audio(path, SAMPLE_RATE, report=report, **options), report


def slice_seconds(samples, start_seconds, end_seconds):
    return samples[round(start_seconds * SAMPLE_RATE) : round(end_seconds * SAMPLE_RATE)]


def assert_is_tone(samples, duration_seconds, frequency_hz=440):
    """Check the duration, frequency and level only, because lossy codecs add padding and delay."""
    assert samples.dtype == np.float32
    assert len(samples) / SAMPLE_RATE == pytest.approx(duration_seconds, abs=0.15)
    assert np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples) == pytest.approx(frequency_hz, abs=3)
    assert samples.std() == pytest.approx(0.4 / np.sqrt(2), rel=0.1)


def assert_read_fails(source, expected_message, **options):
    """Check that reading raises a one-line AudioError that names the source and matches `expected_message`."""
    with pytest.raises(AudioError, match=expected_message) as error:
        read_audio(source, SAMPLE_RATE, **options)
    assert str(source) in str(error.value)
    assert "\n" not in str(error.value)
