"""Tar archives of audio files, including WebDataset shards. Nothing is extracted, and no member name becomes a path."""

import lzma
import tarfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import suppress
from dataclasses import replace
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any, Self, override

from phonolid.audio.discovery import AUDIO_SUFFIXES, is_hidden
from phonolid.audio.embedded import ArchiveMember, EncodedAudio, check_embedded_size
from phonolid.common.errors import AudioError, CorpusError
from phonolid.corpus.items import LANGUAGE_KEYS, SPEAKER_KEYS, Item, find_text_field
from phonolid.corpus.readers.json_lines import parse_record

MAX_METADATA_BYTES = 1 << 20  # For an extended header, and for a member with a sample's labels.
EXTENDED_HEADER_TYPES = (
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    tarfile.SOLARIS_XHDTYPE,
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
)
# With `ignore_zeros`, concatenated archives are read whole. With `stream`, the headers are not cached.
TAR_OPTIONS: dict[str, Any] = {"ignore_zeros": True, "stream": True}
READ_ERRORS = (
    tarfile.TarError,
    EOFError,
    OSError,
    ValueError,
    RecursionError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)


class _StrictTarInfo(tarfile.TarInfo):
    """A header that raises ReadError where tarfile would silently end the archive, or read an unbounded header."""

    @override
    @classmethod
    def fromtarfile(cls, archive: Any) -> Self:
        follows_end_marker = getattr(archive, "follows_end_marker", False)
        archive.follows_end_marker = False
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            archive.follows_end_marker = True
            raise
        except tarfile.HeaderError as error:
            if follows_end_marker and isinstance(error, tarfile.EmptyHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type in EXTENDED_HEADER_TYPES and self.size > MAX_METADATA_BYTES:
            raise tarfile.ReadError(f"a header has {self.size:,} bytes, and the limit is {MAX_METADATA_BYTES:,}")
        return super()._proc_member(archive)  # type: ignore[misc]  # tarfile documents this as its subclassing hook.


def read_tar_items(path: Path) -> Iterator[Item]:
    """Yield an item for each audio member of an archive, which may be compressed.

    As in WebDataset, consecutive members whose names agree up to the first dot are one sample. Its `.json`,
    `.language` and `.speaker` members give the labels.

    Raises:
        CorpusError: The file is not a tar archive, or is truncated or corrupt. The preceding items have been yielded.
    """
    try:
        archive = tarfile.open(path, tarinfo=_StrictTarInfo, **TAR_OPTIONS)  # noqa: SIM115
    except FileNotFoundError, PermissionError:
        raise
    except READ_ERRORS:
        raise CorpusError(f"{path}: not a tar archive, or its first header is corrupt. Copy it again.") from None
    pending_item = None
    sample_key = None
    labels: dict[str, Any] = {}
    error_message = None
    with archive:
        try:
            while member := archive.next():
                name = PurePosixPath(member.name)
                if member.isdir() or any(is_hidden(part) for part in name.parts if part != ".."):
                    continue
                is_audio = name.suffix.lower() in AUDIO_SUFFIXES
                key = (name.parent, name.name.partition(".")[0])
                if pending_item and (is_audio or key != sample_key):
                    yield _add_labels(pending_item, labels)
                    pending_item = None
                if key != sample_key:
                    sample_key = key
                    labels = {}
                if is_audio:
                    pending_item = _make_item(path, archive, member)
                else:
                    labels |= _read_labels(archive, member)
        except READ_ERRORS as error:
            error_message = f"{path}: the archive is truncated or corrupt at byte {archive.offset:,} ({error})."
    if pending_item:
        yield _add_labels(pending_item, labels)
    if error_message:
        raise CorpusError(f"{error_message} Copy it again.")


def _make_item(path: Path, archive: tarfile.TarFile, member: tarfile.TarInfo) -> Item:
    name = f"{path}#{member.name}"
    item_id = str(PurePosixPath(member.name).with_suffix(""))
    audio: ArchiveMember | EncodedAudio
    try:
        if not member.isfile():
            raise AudioError("the member is a link or a device. Archive the audio file itself.")
        check_embedded_size(name, member.size)
        if isinstance(archive.fileobj, BufferedReader) and not member.issparse():  # The archive is not compressed.
            audio = ArchiveMember(name, path, member.offset_data, member.size)
        else:
            audio = EncodedAudio(name, _read_member(archive, member))
    except AudioError as error:
        return Item.from_error(name, str(error), path, id=item_id)
    return Item(name, audio, item_id, source_path=path)


def _read_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    assert file is not None
    return file.read()


def _read_labels(archive: tarfile.TarFile, member: tarfile.TarInfo) -> dict[str, Any]:
    field_name = member.name.rpartition(".")[2].lower()
    if field_name not in ("json", *LANGUAGE_KEYS, *SPEAKER_KEYS):
        return {}
    if member.isfile() and member.size <= MAX_METADATA_BYTES:
        text = _read_member(archive, member).decode(errors="surrogateescape")
        with suppress(CorpusError):  # The audio can be identified without its labels.
            return parse_record(text) if field_name == "json" else {field_name: text}
    return {}


def _add_labels(item: Item, labels: dict[str, Any]) -> Item:
    return replace(item, language=find_text_field(labels, LANGUAGE_KEYS), speaker=find_text_field(labels, SPEAKER_KEYS))
