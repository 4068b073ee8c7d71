"""Decoding uncompressed audio with libsndfile.

libsndfile parses the header. The frame count is determined here, because headers often declare a wrong length.
"""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import soundfile

from phonolid.audio.containers import (
    MIN_TRAILING_AUDIO_BYTES,
    TAG_SIGNATURES,
    ByteReader,
    ContainerSection,
    is_placeholder_length,
)
from phonolid.audio.decoder import BLOCK_SAMPLE_COUNT, AudioBlock, DecodeError, DecodeReport, check_stream_limits

PCM_SIGNATURES = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"NIST_1A", b".snd", b"caff")
BYTES_PER_SAMPLE = {
    **dict.fromkeys(["PCM_U8", "PCM_S8", "ULAW", "ALAW"], 1),
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
BIG_ENDIAN_FORMATS = ("AIFF", "AU", "CAF")
SPHERE_HEADER_BYTES = 1024
SPHERE_SAMPLE_COUNT = re.compile(rb"\nsample_count -i ([1-9]\d{0,14})")
UNSUPPORTED_SPHERE_CODING = re.compile(rb"law,embedded-|embedded-wavpack|shortpack")
# libsndfile reads a truncated file without an error, and mentions the declared and actual sizes only in its log.
LOGGED_SIZE_MISMATCH = re.compile(r"(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)")
# On Windows, a file descriptor is valid only in the C runtime that opened it, which libsndfile may not share.
CAN_SHARE_DESCRIPTORS = os.name == "posix"


@dataclass
class _FileSlice:
    """A read-only file object for `size` bytes of another file, from `start`."""

    reader: ByteReader
    start: int
    size: int
    position: int = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}[whence]
        self.position = min(max(0, origin + offset), self.size)

    def tell(self) -> int:
        return self.position

    def read(self, byte_count: int) -> bytes:
        data = self.reader.read_at(self.start + self.position, min(byte_count, self.size - self.position))
        self.position += len(data)
        return data


@dataclass(frozen=True)
class PcmDecoder:
    """A `Decoder` for raw samples in a file.

    Attributes:
        reader: The file.
        data_offset: The byte offset of the first sample.
        frame_count: The number of frames that the file contains.
        sample_rate: In Hz.
        subtype: libsndfile's name for the sample encoding.
        channel_count: The number of interleaved channels.
        endian: "LITTLE" or "BIG".
        header_frame_count: The frame count in the header, if it differs from `frame_count`.
        layout: FFmpeg's channel names, if the file has a channel layout.
    """

    reader: ByteReader
    data_offset: int
    frame_count: int
    sample_rate: int
    subtype: str
    channel_count: int = 1
    endian: str = "LITTLE"
    header_frame_count: int | None = None
    layout: tuple[str, ...] = ()

    def get_duration(self) -> float:
        return self.frame_count / self.sample_rate

    def read_blocks(self, report: DecodeReport) -> Iterator[AudioBlock]:
        start_seconds = report.decoded_seconds
        duration_seconds = self.get_duration()
        header_seconds = (self.header_frame_count or 0) / self.sample_rate
        if self.header_frame_count is not None and header_seconds < duration_seconds:
            report.corruption_warnings.append(
                f"the header declares {header_seconds:.2f} s, but all {duration_seconds:.2f} s were read"
            )
        for samples in self._decode_samples():
            yield AudioBlock(samples.T, self.sample_rate, self.layout)
        if header_seconds > duration_seconds:
            report.add_truncation(start_seconds + duration_seconds, header_seconds - duration_seconds)

    def _decode_samples(self) -> Iterator[np.ndarray]:
        """Yield float32 arrays of shape (frame_count, channel_count)."""
        bytes_per_frame = self.channel_count * BYTES_PER_SAMPLE[self.subtype]
        data_file: Any = _FileSlice(self.reader, self.data_offset, self.frame_count * bytes_per_frame)
        frames_per_block = BLOCK_SAMPLE_COUNT // self.channel_count
        if self.subtype == "PCM_16" and self.endian == "LITTLE":
            # Most speech is stored like this, and NumPy converts it ten times as fast as libsndfile.
            while True:
                data = data_file.read(frames_per_block * bytes_per_frame)
                frame_count = len(data) // bytes_per_frame
                if frame_count == 0:
                    return
                integers = np.frombuffer(data, "<i2", frame_count * self.channel_count)
                samples = integers.reshape(frame_count, -1).astype(np.float32)
                yield np.multiply(samples, 2**-15, out=samples)
        with soundfile.SoundFile(
            data_file, "r", self.sample_rate, self.channel_count, self.subtype, self.endian, "RAW"
        ) as sound_file:
            while True:
                samples = sound_file.read(frames_per_block, "float32", always_2d=True)
                if len(samples) == 0:
                    return
                yield samples


def open_pcm(reader: ByteReader, section: ContainerSection) -> PcmDecoder | None:
    """Return a decoder for a section, or None if it is compressed or libsndfile does not know its format.

    Raises:
        DecodeError: The SPHERE coding, sample rate or channel count is unsupported.
    """
    section_file = _FileSlice(reader, section.start, min(section.end, reader.size) - section.start)
    header = section_file.read(SPHERE_HEADER_BYTES)
    if not header.startswith(PCM_SIGNATURES):
        return None
    if header.startswith(b"NIST") and UNSUPPORTED_SPHERE_CODING.search(header):
        raise DecodeError("only sph2pipe reads this SPHERE coding. Convert the file with `sph2pipe -p -f wav`.")
    try:
        sound_file, data_offset = _open_sound_file(section_file)
    except soundfile.LibsndfileError:
        return None
    with sound_file:
        sample_rate = sound_file.samplerate
        channel_count = sound_file.channels
        frame_count = sound_file.frames
        subtype = sound_file.subtype
        parser_log = sound_file.extra_info
        endian = sound_file.endian
        if endian == "FILE":
            endian = "BIG" if sound_file.format in BIG_ENDIAN_FORMATS else "LITTLE"
    if subtype not in BYTES_PER_SAMPLE:
        return None
    check_stream_limits(sample_rate, channel_count)

    bytes_per_frame = BYTES_PER_SAMPLE[subtype] * channel_count
    data_end = data_offset + frame_count * bytes_per_frame
    section_file.seek(data_end)
    header_frame_count: int | None
    if _is_trailing_audio(section_file.read(MIN_TRAILING_AUDIO_BYTES), section_file.size - data_end):
        # The recorder crashed before it updated the header.
        header_frame_count = frame_count
        frame_count = (section_file.size - data_offset) // bytes_per_frame
    else:
        header_frame_count = _parse_conflicting_frame_count(header, parser_log, frame_count, bytes_per_frame)
    return PcmDecoder(
        reader,
        section.start + data_offset,
        frame_count,
        sample_rate,
        subtype,
        channel_count,
        endian,
        header_frame_count,
    )


def _open_sound_file(section_file: _FileSlice) -> tuple[soundfile.SoundFile, int]:
    """Open a section in libsndfile, and return it with the offset of its first sample."""
    is_on_disk = not isinstance(section_file.reader.file, io.BytesIO)
    if CAN_SHARE_DESCRIPTORS and is_on_disk and section_file.size == section_file.reader.size:
        # A descriptor is much faster than Python callbacks. libsndfile closes it, even on failure, so it is duplicated.
        descriptor = os.dup(section_file.reader.file.fileno())
        os.lseek(descriptor, 0, os.SEEK_SET)
        return soundfile.SoundFile(descriptor), os.lseek(descriptor, 0, os.SEEK_CUR)
    section_file.seek(0)
    file_object: Any = section_file
    return soundfile.SoundFile(file_object), section_file.tell()


def _parse_conflicting_frame_count(
    header: bytes, parser_log: str, frame_count: int, bytes_per_frame: int
) -> int | None:
    """Return the frame count that the header declares, or None if it agrees with the actual `frame_count`."""
    if match := SPHERE_SAMPLE_COUNT.search(header):
        header_frame_count = int(match[1])
        excess_bytes = (frame_count - header_frame_count) * bytes_per_frame
        return None if 0 <= excess_bytes < MIN_TRAILING_AUDIO_BYTES else header_frame_count
    if mismatch := LOGGED_SIZE_MISMATCH.search(parser_log):
        declared_bytes, actual_bytes = map(int, mismatch.groups())
        if declared_bytes > actual_bytes and not is_placeholder_length(declared_bytes):
            return frame_count + (declared_bytes - actual_bytes) // bytes_per_frame
    return None


def _is_trailing_audio(trailer_start: bytes, trailer_size: int) -> bool:
    """Return whether the `trailer_size` bytes after the declared data are more samples, not chunks or tags."""
    if trailer_size < MIN_TRAILING_AUDIO_BYTES:
        return False
    chunk_header = re.match(rb"\0?([A-Za-z_][ -~]{3})(.{4})", trailer_start, re.DOTALL)
    if chunk_header and min(int.from_bytes(chunk_header[2], order) for order in ("little", "big")) <= trailer_size:
        return False
    return not trailer_start.removeprefix(b"\0").startswith((*TAG_SIGNATURES, b"LIST"))
