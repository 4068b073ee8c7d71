"""Finding the boundaries of concatenated audio files, and detecting truncated ones.

libsndfile stops at every boundary. FFmpeg stops at some, fails at others, and reads most truncated files without
reporting an error.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

OGG_PAGE_MARKER = b"OggS\x00"
OGG_FIRST_PAGE_MARKER = b"OggS\x00\x02"
MAX_OGG_PAGE_BYTES = 65307
# FLAC, WMA and SPHERE, whose sections are delimited only by the next occurrence of their signature.
UNSIZED_SIGNATURE = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22|\x30\x26\xb2\x75\x8e\x66\xcf\x11|NIST_1A\n ")
MATROSKA_SIGNATURE = bytes.fromhex("1a45dfa3")
MATROSKA_SEGMENT_ID = bytes.fromhex("18538067")
MP3_FRAME_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
MP3_XING_BYTE_COUNT = re.compile(rb"(?:Xing|Info)\x00\x00\x00[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)
TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX")
ID3V1_TAG_BYTES = 128
ID3V2_HEADER_BYTES = 10
SEARCH_BUFFER_BYTES = 1 << 20
MIN_TRAILING_AUDIO_BYTES = 512  # Fewer bytes after the declared end of a file are a tag or padding.


class ContainerSection(NamedTuple):
    """The byte range of one audio file within a file that may be a concatenation.

    Attributes:
        start: The offset of the first byte.
        end: The offset after the last byte. For a truncated section it may exceed the file size.
        is_truncated: The end of the section is missing or overwritten.
        exceeds_header_length: The data continues after the length that the header declares.
    """

    start: int
    end: int
    is_truncated: bool = False
    exceeds_header_length: bool = False


class ByteReader(NamedTuple):
    """Random access to the first `size` bytes of a file. Each read seeks, so several readers can share the file."""

    file: BinaryIO
    size: int

    def read_at(self, offset: int, byte_count: int) -> bytes:
        """Return up to `byte_count` bytes from `offset`, or none if it is past the end."""
        if offset >= self.size:
            return b""
        self.file.seek(offset)
        return self.file.read(byte_count)

    def find(self, marker: bytes, start: int) -> int:
        """Return the first offset of `marker` at or after `start`, or the file size if there is none."""
        for offset in range(start, self.size, SEARCH_BUFFER_BYTES):
            buffer = self.read_at(offset, min(SEARCH_BUFFER_BYTES + len(marker), self.size - offset))
            index = buffer.find(marker)
            if index >= 0:
                return offset + index
        return self.size


def find_sections(reader: ByteReader) -> Iterator[ContainerSection]:
    """Yield the section of each concatenated file, in order. An ordinary file has one section."""
    start = 0
    while start < reader.size:
        section = _parse_section(reader, start)
        yield section._replace(is_truncated=section.is_truncated or section.end > reader.size)
        start = section.end


def is_placeholder_length(length: int) -> bool:
    """Return whether a header's length is near an integer limit, as written by a program that cannot seek back."""
    return length >> 62 > 0 or any(abs(length - limit) <= 1 << 24 for limit in (1 << 31, 1 << 32))


def _parse_section(reader: ByteReader, start: int) -> ContainerSection:
    header_offset = _skip_id3_tags(reader, start)
    header = reader.read_at(header_offset, 12)
    if header.startswith(OGG_FIRST_PAGE_MARKER):
        return ContainerSection(start, *_find_ogg_end(reader, header_offset))
    if signature := UNSIZED_SIGNATURE.match(header):
        return ContainerSection(start, reader.find(signature[0], header_offset + 1))
    if header.startswith((b"RIFF", b"RIFX", b"FORM")) and not header.endswith(b"AVI "):
        declared_length = int.from_bytes(header[4:8], "little" if header.startswith(b"RIFF") else "big")
        end = header_offset + 8 + declared_length
        trailer = reader.read_at(end, MIN_TRAILING_AUDIO_BYTES)
        # Some writers count the 8 bytes of the chunk header in its length.
        is_truncated = end > reader.size + 8 and not is_placeholder_length(declared_length)
        if trailer.startswith(header[:4]) or is_truncated:
            return ContainerSection(start, end)
        has_trailing_audio = len(trailer) == MIN_TRAILING_AUDIO_BYTES and not trailer.startswith(TAG_SIGNATURES)
        return ContainerSection(start, reader.size, exceeds_header_length=has_trailing_audio)
    if header[4:8] == b"ftyp":
        return ContainerSection(start, _find_mp4_end(reader, header_offset))
    if header.startswith(MATROSKA_SIGNATURE):
        return ContainerSection(start, _find_matroska_end(reader, header_offset))
    if MP3_FRAME_SYNC.match(header):
        return ContainerSection(start, _find_mp3_end(reader, header_offset))
    return ContainerSection(start, reader.size)


def _skip_id3_tags(reader: ByteReader, offset: int) -> int:
    """Return the offset after the ID3v1 tag that ends one MP3 file and the ID3v2 tag that starts the next."""
    if reader.read_at(offset, 3) == b"TAG":
        offset += ID3V1_TAG_BYTES
    header = reader.read_at(offset, ID3V2_HEADER_BYTES)
    if len(header) == ID3V2_HEADER_BYTES and header.startswith(b"ID3"):
        tag_length = sum((byte & 0x7F) << shift for byte, shift in zip(header[6:], (21, 14, 7, 0), strict=True))
        offset += ID3V2_HEADER_BYTES + tag_length
    return offset


def _find_ogg_end(reader: ByteReader, start: int) -> tuple[int, bool]:
    """Return the end offset of an Ogg stream, and whether its last page is incomplete."""
    page_offset = start
    while reader.read_at(page_offset, 6) == OGG_FIRST_PAGE_MARKER:  # A video starts with one such page per track.
        page_offset = _find_ogg_page_end(reader, page_offset)
    end = reader.find(OGG_FIRST_PAGE_MARKER, page_offset)
    tail_offset = max(start, end - MAX_OGG_PAGE_BYTES)
    last_page_index = reader.read_at(tail_offset, end - tail_offset).rfind(OGG_PAGE_MARKER)
    if last_page_index < 0:
        return end, True
    trailing_byte_count = end - _find_ogg_page_end(reader, tail_offset + last_page_index)
    return end, not 0 <= trailing_byte_count < MIN_TRAILING_AUDIO_BYTES


def _find_ogg_page_end(reader: ByteReader, page_offset: int) -> int:
    """The page header has 27 bytes, of which the last counts the one-byte segment lengths that follow."""
    segment_count = int.from_bytes(reader.read_at(page_offset + 26, 1))
    return page_offset + 27 + segment_count + sum(reader.read_at(page_offset + 27, segment_count))


def _find_mp4_end(reader: ByteReader, start: int) -> int:
    box_offset = start
    while True:
        header = reader.read_at(box_offset, 16)
        box_type = header[4:8]
        if not box_type.isalnum():
            return reader.size
        if box_type == b"ftyp" and box_offset > start:
            return box_offset
        has_64_bit_length = header[:4] == b"\0\0\0\1"
        box_length = int.from_bytes(header[8:] if has_64_bit_length else header[:4])
        if box_length < 8:  # Zero means that the box extends to the end of the file.
            return reader.size
        box_offset += box_length
        if box_type == b"mdat" and box_offset > reader.size:
            return box_offset


def _find_matroska_end(reader: ByteReader, start: int) -> int:
    ebml_header, segment_id, remainder = reader.read_at(start, 128).partition(MATROSKA_SEGMENT_ID)
    # The leading zero bits of the length count its further bytes. All ones means unknown, as in a browser's recording.
    length_byte_count = 9 - int.from_bytes(remainder[:1]).bit_length()
    unknown_length = (1 << 7 * length_byte_count) - 1
    segment_length = int.from_bytes(remainder[:length_byte_count]) & unknown_length
    end = start + len(ebml_header + segment_id) + length_byte_count + segment_length
    if 0 < segment_length < unknown_length and (end > reader.size or reader.read_at(end, 4) == MATROSKA_SIGNATURE):
        return end
    return reader.size


def _find_mp3_end(reader: ByteReader, start: int) -> int:
    """Most encoders store the frame and byte counts in a Xing header, inside a silent first frame."""
    match = MP3_XING_BYTE_COUNT.search(reader.read_at(start, 56))
    end = start + int.from_bytes(match[1]) if match and any(match[1]) else reader.size
    trailer = reader.read_at(_skip_id3_tags(reader, end), MIN_TRAILING_AUDIO_BYTES)
    is_concatenated = len(trailer) == MIN_TRAILING_AUDIO_BYTES and MP3_FRAME_SYNC.match(trailer)
    is_truncated = end > reader.size + start + MIN_TRAILING_AUDIO_BYTES  # Some encoders include the tags in the count.
    return end if is_concatenated or is_truncated else reader.size
