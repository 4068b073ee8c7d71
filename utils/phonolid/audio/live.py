"""Decoding a container from a pipe as its bytes arrive, without seeking or reading ahead."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import av
import numpy as np
import soundfile
from av.container import InputContainer

from phonolid.audio.channels import downmix_to_mono
from phonolid.audio.decoder import AudioBlock, DecodeError, DecodeReport, check_stream_limits
from phonolid.audio.ffmpeg import CONTAINER_OPTIONS, select_track
from phonolid.audio.reading import MAX_PEAK, resample_blocks
from phonolid.common.progress import logger

LIVE_CONTAINER_OPTIONS = CONTAINER_OPTIONS | {
    "protocol_whitelist": "none",
    # By default FFmpeg reads up to five seconds before it returns the first packet.
    "analyzeduration": "200000",  # microseconds
    "max_probe_packets": "1",
    "formatprobesize": "65536",  # the bytes after which input without a known header is rejected
}
# FFmpeg's headerless demuxer for each of libsndfile's subtypes.
RAW_FORMATS = {
    "PCM_U8": "u8",
    "PCM_16": "s16le",
    "PCM_24": "s24le",
    "PCM_32": "s32le",
    "FLOAT": "f32le",
    "DOUBLE": "f64le",
    "ULAW": "mulaw",
    "ALAW": "alaw",
}
RIFF_HEADER_BYTES = 12
CHUNK_HEADER_BYTES = 8
MAX_WAV_HEADER_BYTES = 1 << 20
MAX_CONSECUTIVE_ERROR_COUNT = 1000


def decode_live_audio(
    file: io.BufferedIOBase, sample_rate: int, *, channel: int | None = None, track: int | None = None
) -> Iterator[np.ndarray]:
    """Yield mono float32 samples as soon as each packet arrives. Corrupt packets are skipped, with one warning.

    Args:
        file: The pipe.
        sample_rate: The output rate in Hz.
        channel: The channel to read, from 1. None mixes all channels.
        track: The audio track, from 1. None selects the default track.

    Raises:
        DecodeError: The input is not a streamable container, has no samples, or lacks `channel` or `track`.
    """
    report = DecodeReport()
    has_samples = False
    with _open_container(file) as container:
        stream = select_track(container.streams.audio, track, report)
        stream.codec_context.thread_count = 1
        for notice in report.notices:
            logger.warning("%s", notice)
        mono_blocks = downmix_to_mono(_convert_frames(_decode_frames(stream)), tuple, channel, report)
        for native_rate, blocks in groupby(mono_blocks, lambda block: block.sample_rate):
            has_samples = True
            yield from resample_blocks((block.samples[0] for block in blocks), native_rate, sample_rate)
    if not has_samples:
        raise DecodeError("no samples can be decoded without seeking.")


def _open_container(file: io.BufferedIOBase) -> InputContainer:
    """Open `file` in FFmpeg. The samples of a WAV file go to a headerless demuxer.

    FFmpeg's WAV demuxer waits for 64 kB, which is 4 s of telephone speech. It also stops at the length in the header,
    which a program that writes to a pipe cannot know.
    """
    header = io.BytesIO(_read_header(file))
    raw_format = None
    options = LIVE_CONTAINER_OPTIONS
    if header.getvalue().startswith(b"RIFF"):
        with suppress(soundfile.LibsndfileError), soundfile.SoundFile(io.BytesIO(header.getvalue())) as wav:
            if wav.subtype in RAW_FORMATS:
                check_stream_limits(wav.samplerate, wav.channels)
                raw_format = RAW_FORMATS[wav.subtype]
                raw_options = {"sample_rate": str(wav.samplerate), "ch_layout": f"{wav.channels}C"}
                options = options | raw_options | {"format_whitelist": raw_format}
                header = io.BytesIO()
    unseekable_file: Any = SimpleNamespace(read=lambda byte_count: header.read(byte_count) or file.read1(byte_count))
    try:
        return av.open(unseekable_file, "r", format=raw_format, container_options=options)
    except av.FFmpegError:
        raise DecodeError("the input is empty, or is not in a known audio format.") from None


def _read_header(file: io.BufferedIOBase) -> bytes:
    """Read everything before the first sample of a WAV file, or the first bytes of another format."""
    header = bytearray(file.read(RIFF_HEADER_BYTES))
    while header.startswith(b"RIFF") and header.startswith(b"WAVE", 8):
        chunk_header = file.read(CHUNK_HEADER_BYTES)
        header += chunk_header
        if len(chunk_header) < CHUNK_HEADER_BYTES or chunk_header.startswith(b"data"):
            break
        chunk_size = int.from_bytes(chunk_header[4:], "little")
        if len(header) + chunk_size > MAX_WAV_HEADER_BYTES:
            raise DecodeError(f"the WAV header exceeds the limit of {MAX_WAV_HEADER_BYTES} bytes.")
        header += file.read(chunk_size + chunk_size % 2)
    return bytes(header)


def _decode_frames(stream: Any) -> Iterator[av.AudioFrame]:
    """Yield the frames of `stream`, resuming after demuxer and decoder errors."""
    has_warned = False
    consecutive_error_count = 0
    while consecutive_error_count < MAX_CONSECUTIVE_ERROR_COUNT:
        try:
            for frame in stream.container.decode(stream):
                consecutive_error_count = 0
                yield frame
            return
        except av.EOFError:
            return
        except av.FFmpegError:
            consecutive_error_count += 1
            if not has_warned:
                logger.warning("Corrupt audio packets are skipped, so later times may be too early.")
                has_warned = True
    raise DecodeError(f"{MAX_CONSECUTIVE_ERROR_COUNT} consecutive packets cannot be decoded.")


def _convert_frames(frames: Iterable[av.AudioFrame]) -> Iterator[AudioBlock]:
    """Convert each frame to a float32 block with invalid samples zeroed. The format may change between frames."""
    runs = groupby(frames, lambda frame: (frame.sample_rate, frame.layout.nb_channels, frame.format.name))
    for (sample_rate, channel_count, _), same_format_frames in runs:
        check_stream_limits(sample_rate, channel_count)
        converter = av.AudioResampler("flt")
        for frame in same_format_frames:
            for float_frame in converter.resample(frame):
                samples = float_frame.to_ndarray().reshape(-1, channel_count).T
                yield AudioBlock(np.where(np.abs(samples) <= MAX_PEAK, samples, np.float32(0)), sample_rate)
