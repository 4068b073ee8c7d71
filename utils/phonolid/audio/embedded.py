"""Audio files that have no path of their own: bytes in memory, and members of an archive."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from phonolid.common.errors import AudioError

MAX_EMBEDDED_BYTES = 1 << 30  # An embedded file is held in memory. This is 9 hours of 16-bit audio at 16 kHz.


@dataclass(frozen=True, slots=True)
class EncodedAudio:
    """The content of an audio file.

    Attributes:
        name: The name in messages. Its suffix identifies a headerless format. It is never opened as a path.
        data: The bytes of the file.
    """

    name: str
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        check_embedded_size(self.name, len(self.data))

    def __str__(self) -> str:
        return self.name


class ArchiveMember(str):
    """The name of an audio file that is stored in a byte range of another file. The name is never opened as a path.

    It is a string so that it can be the `audio` of an `Utterance`, which is sorted, compared and printed.

    Attributes:
        archive_path: The file that contains the member.
        offset: The offset of the member's first byte.
        size: The member's length in bytes.
        owner: Any object that must outlive the member, such as a temporary archive. It is not pickled.
    """

    archive_path: Path
    offset: int
    size: int
    owner: object

    def __new__(cls, name: str, archive_path: Path, offset: int, size: int, owner: object = None) -> Self:
        check_embedded_size(name, size)
        member = super().__new__(cls, name)
        member.archive_path = archive_path
        member.offset = offset
        member.size = size
        member.owner = owner
        return member

    def __reduce__(self) -> tuple[Any, ...]:
        return ArchiveMember, (str(self), self.archive_path, self.offset, self.size)

    def read_bytes(self) -> bytes:
        """Return the member's content, which is shorter than `size` if the archive is truncated."""
        with self.archive_path.open("rb") as archive:
            archive.seek(self.offset)
            return archive.read(self.size)


class MemoryFile(io.BytesIO):
    """A seekable file for the decoders. FFmpeg uses the suffix of `name` as a hint, as it does for a file on disk."""

    def __init__(self, data: bytes, suffix: str) -> None:
        super().__init__(data)
        self.name = f"audio{suffix}" if suffix.isascii() and suffix[1:].isalnum() else "audio"

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Seek as `BytesIO` does, but return -1 for an invalid offset, which FFmpeg tries in corrupt files."""
        try:
            return super().seek(offset, whence)
        except ValueError, OverflowError:
            return -1


def check_embedded_size(name: str, byte_count: int) -> None:
    """Raise AudioError if `byte_count` exceeds MAX_EMBEDDED_BYTES."""
    if byte_count > MAX_EMBEDDED_BYTES:
        raise AudioError(
            f"{name}: the audio has at least {byte_count:,} bytes, and the limit for audio that is not a file on disk "
            f"is {MAX_EMBEDDED_BYTES:,}. Save it as a file and pass its path."
        )
