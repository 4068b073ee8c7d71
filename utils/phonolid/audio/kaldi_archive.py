"""Audio inside a Kaldi archive, which wav.scp addresses as `wav.ark:OFFSET`.

An entry is passed to the ordinary decoders as a byte range. kaldiio is not used for this, because it unpickles some
entries and executes paths that begin or end with a pipe character.
"""

import re

from phonolid.audio.containers import ByteReader, ContainerSection
from phonolid.audio.decoder import DecodeError

ARCHIVE_SPECIFIER = re.compile(r"(.+):([0-9]{1,18})")
ENCODED_AUDIO_SIGNATURE = b"AUDIO"  # kaldiio and ESPnet store FLAC and other formats under this signature.


def split_archive_specifier(specifier: str) -> tuple[str, int | None]:
    """Split `PATH:OFFSET` into the path and the byte offset. The offset of any other string is None."""
    match = ARCHIVE_SPECIFIER.fullmatch(specifier)
    return (match[1], int(match[2])) if match else (specifier, None)


def find_archive_entry(reader: ByteReader, offset: int) -> ContainerSection:
    """Return the byte range of the audio file that is stored at `offset`.

    Raises:
        DecodeError: No audio entry starts at that offset.
    """
    header = reader.read_at(offset, 16)
    if header.startswith((b"RIFF", b"RIFX")):
        start = offset
        length = 8 + int.from_bytes(header[4:8], "little" if header.startswith(b"RIFF") else "big")
    elif header.startswith(ENCODED_AUDIO_SIGNATURE):
        # One byte gives the width of the little-endian length that follows it.
        fields = header.removeprefix(ENCODED_AUDIO_SIGNATURE)
        length_byte_count = int.from_bytes(fields[:1])
        start = offset + len(ENCODED_AUDIO_SIGNATURE) + 1 + length_byte_count
        length = int.from_bytes(fields[1 : 1 + length_byte_count], "little")
    else:
        start = offset
        length = 0
    if length == 0 or start >= reader.size:
        raise DecodeError(
            f"no audio entry starts at byte {offset} of this {reader.size}-byte archive. "
            "Use the wav.scp that was written with the archive; feature archives are not supported."
        )
    return ContainerSection(start, start + length, is_truncated=start + length > reader.size)
