"""Listing the items of a batch's inputs, in any supported format, and dividing them into shards."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from phonolid.audio.discovery import find_audio_files, find_files
from phonolid.audio.sources import get_storage_path, is_command
from phonolid.common.arguments import convert_list, convert_path, make_argument_error
from phonolid.common.errors import CorpusError, InvalidArgumentError, PhonolidError
from phonolid.common.files import STDIN_NAME
from phonolid.corpus.importing import FORMATS
from phonolid.corpus.items import Item
from phonolid.corpus.readers.tables import add_corpus_ids, read_imported_items, read_kaldi_items, read_table_items
lazy from phonolid.corpus.readers.json_lines import read_json_items
lazy from phonolid.corpus.readers.parquet import read_parquet_items
lazy from phonolid.corpus.readers.tar_shards import read_tar_items

FILES_FORMAT = "files"  # An audio file, or every audio file under a directory.
ARCHIVE_FORMATS = ("tar", "parquet")
LAZY_FORMATS = ("jsonl", *ARCHIVE_FORMATS)  # The other formats are loaded whole.
INPUT_FORMATS = (FILES_FORMAT, *LAZY_FORMATS, *FORMATS)
SUFFIXES_BY_FORMAT = {
    "jsonl": (".jsonl", ".json", ".ndjson", ".jsonl.gz", ".json.gz", ".ndjson.gz"),
    "tar": (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"),
    "parquet": (".parquet",),
    "manifest": (".csv", ".tsv"),
    "annotated": (".eaf", ".textgrid"),
}


class Source(NamedTuple):
    """One input with its format. A directory of archives has a source for each archive.

    Attributes:
        name: The path, as the user wrote it.
        format: One of INPUT_FORMATS.
        audio_paths: For a directory in FILES_FORMAT, its audio files.
    """

    name: str
    format: str
    audio_paths: Sequence[Path] = ()


def read_items(
    paths: str | Path | Iterable[str | Path],
    format: str | None = None,
    *,
    shard: tuple[int, int] | None = None,
    allow_commands: bool = False,
) -> Iterator[Item]:
    """Yield the items of files, directories, manifests, tar shards or Parquet files, for `Identifier.identify_many`.

    No labels are needed. An input or an entry that cannot be read yields an item whose `error` is set.

    Args:
        paths: One input, or several.
        format: One of INPUT_FORMATS. None detects the format of each input.
        shard: `(I, N)` yields only shard I of N, counted from 1. The N shards of the same inputs partition them.
        allow_commands: Whether the shell commands of a Kaldi wav.scp or a lhotse manifest may be run.

    Raises:
        InvalidArgumentError: An argument is invalid.
    """
    path_list = [paths] if isinstance(paths, str | os.PathLike) else convert_list("paths", paths)
    sources = find_sources([str(convert_path("paths", path)) for path in path_list], format)
    if shard is not None:
        numbers = convert_list("shard", shard, int)
        if len(numbers) != 2 or not 1 <= numbers[0] <= numbers[1]:
            raise make_argument_error("shard", "(I, N) with I from 1 to N", shard)
    return read_source_items(sources, shard=shard, allow_commands=allow_commands)


def find_sources(names: Iterable[str], format: str | None = None) -> list[Source]:
    """Return the sources of the inputs `names`. `format` is one of INPUT_FORMATS, or None to detect each one's."""
    if format is not None and format not in INPUT_FORMATS:
        raise InvalidArgumentError(f'unknown input format "{format}". Choose from: {", ".join(INPUT_FORMATS)}.')
    sources = []
    for name in names:
        if name != STDIN_NAME and Path(name).is_dir():
            sources += _find_directory_sources(name, format)
        else:
            sources.append(Source(name, format or _detect_file_format(name)))
    return sources


def read_source_items(
    sources: Sequence[Source], *, shard: tuple[int, int] | None = None, allow_commands: bool = False
) -> Iterator[Item]:
    """Yield the items of `sources`. The keyword arguments are those of `read_items`."""
    if shard is not None:
        shard_number, shard_count = shard
        # Each shard then reads only its own archives, instead of scanning all of them.
        if len(sources) >= shard_count and all(source.format in ARCHIVE_FORMATS for source in sources):
            return read_source_items(sources[shard_number - 1 :: shard_count])
    items = chain.from_iterable(_read_source_or_fail(source, allow_commands) for source in sources)
    return items if shard is None else select_shard(items, shard)


def list_input_files(names: Iterable[str]) -> list[Path]:
    """Return the files that the results for the inputs `names` depend on, without reading any archive."""
    paths: list[Path] = []
    for source in find_sources(names):
        path = Path(source.name)
        if source.format == "kaldi":
            paths += sorted(filter(Path.is_file, (path if path.is_dir() else path.parent).iterdir()))
        elif not source.audio_paths:
            paths.append(path)
        if source.format == FILES_FORMAT:
            paths += source.audio_paths
        elif source.format not in ARCHIVE_FORMATS:
            items = read_source_items([source])
            paths += (get_storage_path(item.path) for item in items if not (item.error or is_command(item.audio)))
    return list(dict.fromkeys(paths))


def select_shard(items: Iterable[Item], shard: tuple[int, int]) -> Iterator[Item]:
    """Yield shard I of N. Recordings are assigned round-robin, each with its consecutive segments."""
    shard_number, shard_count = shard
    for index, (_, recording_items) in enumerate(groupby(items, lambda item: item.path)):
        if index % shard_count == shard_number - 1:
            yield from recording_items


def _detect_file_format(name: str) -> str:
    if Path(name).name == "wav.scp":
        return "kaldi"
    folded_name = name.lower()
    formats = (format for format, suffixes in SUFFIXES_BY_FORMAT.items() if folded_name.endswith(suffixes))
    return next(formats, FILES_FORMAT)


def _find_directory_sources(name: str, format: str | None) -> list[Source]:
    directory = Path(name)
    if format in FORMATS:
        return [Source(name, str(format))]
    if format is None and (directory / "wav.scp").is_file():
        return [Source(name, "kaldi")]
    audio_paths = find_audio_files(directory) if format in (None, FILES_FORMAT) else []
    if audio_paths or format == FILES_FORMAT:
        return [Source(name, FILES_FORMAT, audio_paths)]
    # Archives beside audio files are usually the downloads that those files were unpacked from.
    candidates = (Source(str(path), _detect_file_format(str(path))) for path in find_files(directory))
    sources = [source for source in candidates if source.format in ((format,) if format else ARCHIVE_FORMATS)]
    return sources or [Source(name, format or FILES_FORMAT)]


def _read_source_or_fail(source: Source, allow_commands: bool) -> Iterator[Item]:
    has_items = False
    try:
        for item in _read_source(source, allow_commands):
            has_items = True
            yield item
        if not has_items:
            raise CorpusError(f'there are no recordings in the "{source.format}" format. Check the path.')
    except PhonolidError as error:
        yield Item.from_error(str(Path(source.name)), str(error), Path(source.name))
    except OSError as error:
        yield Item.from_error(str(Path(source.name)), f"{error.strerror}. Check the path.", Path(source.name))


def _read_source(source: Source, allow_commands: bool) -> Iterable[Item]:
    path = Path(source.name)
    if source.format == FILES_FORMAT:
        if not source.audio_paths:  # A directory without audio is kept, so that it is reported as a failure.
            return [Item(source.name, path)]
        return add_corpus_ids(path, [Item(str(audio_path), audio_path) for audio_path in source.audio_paths])
    if source.name == STDIN_NAME or (path.exists() and not (path.is_file() or path.is_dir())):
        raise CorpusError(f'the "{source.format}" format cannot be read from a pipe or a device. Save it as a file.')
    match source.format:
        case "jsonl":
            return read_json_items(path, allow_commands=allow_commands)
        case "tar":
            return read_tar_items(path)
        case "parquet":
            return read_parquet_items(path)
        case "manifest":
            return read_table_items(path)
        case "kaldi":
            return read_kaldi_items(path, allow_commands=allow_commands)
        case _:
            return read_imported_items(path, source.format)
