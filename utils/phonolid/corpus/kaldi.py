"""Reading and writing Kaldi data directories, which have one file per field, with an id and a value on each line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from phonolid.audio import get_channel_count, is_command
from phonolid.audio.kaldi_archive import split_archive_specifier
from phonolid.common.errors import AudioError, CorpusError, OutputError
from phonolid.common.files import write_atomically
from phonolid.corpus.delimited import read_numbered_lines
from phonolid.corpus.fields import (
    CHANNELS_BY_NAME,
    END_OF_RECORDING,
    check_language_names,
    normalise_nfc,
    parse_channel,
    parse_seconds,
    resolve_listed_path,
    validate_segment_times,
)
from phonolid.corpus.report import InvalidSegmentError, ValidationReport
from phonolid.corpus.utterance import Utterance

UTTERANCE_FIELDS_BY_FILE = {
    "utt2lang": "language",
    "utt2spk": "speaker",
    "text": "text",
    "phones": "phones",
    "utt2style": "style",
    "utt2part": "part",
    "utt2whole": "whole",
    "utt2channel": "channel",
}
REQUIRED_FILES = ("wav.scp", "utt2lang")
RECORDING_CHANNELS_FILE = "reco2file_and_channel"
MAX_RECIPE_DEPTH = 3  # Kaldi resolves relative paths against the recipe directory, at most this far above the data.


class _Entry(NamedTuple):
    line_number: int
    value: str


class _Segment(NamedTuple):
    recording_id: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None


def read_kaldi(directory: str | Path) -> list[Utterance]:
    """Read a data directory as `write_kaldi` wrote it, without opening audio or running commands.

    Returns:
        The utterances, sorted by id. Invalid segments are skipped with a warning.

    Raises:
        CorpusError: A file is missing or malformed, or too many segments are invalid.
    """
    report = ValidationReport()
    utterances = _parse_directory(Path(directory), report, {})
    report.raise_or_log(Path(directory), len(utterances))
    return utterances


def scan_utterances(root: Path, report: ValidationReport, languages: Sequence[str] | None) -> list[Utterance]:
    """Import a user's data directory, whose paths may have been written on another operating system."""
    return _resolve_sources(_parse_directory(root, report, read_recording_channels(root, report)), root)


def scan_unlabelled_utterances(root: Path, report: ValidationReport) -> list[Utterance]:
    """Import a data directory as `scan_utterances` does, but give the language "" to an utterance without one."""
    utterances = _parse_directory(root, report, read_recording_channels(root, report), require_labels=False)
    return _resolve_sources(utterances, root)


def _resolve_sources(utterances: list[Utterance], root: Path) -> list[Utterance]:
    resolved_sources = {audio: _resolve_source(audio, root) for audio in {utterance.audio for utterance in utterances}}
    return [replace(utterance, audio=resolved_sources[utterance.audio]) for utterance in utterances]


def read_recording_ids(directory: Path) -> dict[Path, set[str]]:
    """Return the recording ids of each resolved path in the directory's wav.scp. The file need not exist."""
    recording_ids: dict[Path, set[str]] = {}
    for recording_id, source in _read_sources(directory, ValidationReport()).items():
        if source:
            recording_ids.setdefault(Path(source).resolve(), set()).add(recording_id)
    return recording_ids


def read_recording_channels(directory: Path, report: ValidationReport | None = None) -> dict[str, int]:
    """Return the channel, from 1, that reco2file_and_channel selects from each multi-channel recording.

    That file gives the channel in the original audio, which the wav.scp entry has usually extracted already. It is
    therefore applied only to multi-channel files, and to commands that several recordings share.

    Args:
        directory: The data directory. It need not contain the file.
        report: Receives the errors. If it is None, malformed lines are ignored.
    """
    path = directory / RECORDING_CHANNELS_FILE
    if not path.is_file():
        return {}
    report = report or ValidationReport()
    sources = _read_sources(directory, ValidationReport())
    recording_ids_by_source = defaultdict(list)
    for recording_id, source in sources.items():
        recording_ids_by_source[source].append(recording_id)

    @cache
    def is_multichannel(source: str) -> bool:
        if is_command(source):
            return len(recording_ids_by_source[source]) > 1
        try:
            return get_channel_count(_resolve_source(source, directory)) > 1
        except AudioError:  # It is reported when the audio is read.
            return False

    channels = {}
    for recording_id, (line_number, value) in _read_table(path, report).items():
        if sources.get(recording_id) and is_multichannel(sources[recording_id]):
            columns = value.split()
            try:
                channels[recording_id] = parse_channel(columns[-1] if len(columns) > 1 else "")
            except InvalidSegmentError as error:
                report.add_error(path, line_number, f"{error} The line format is `recording file channel`.")
    return channels


def parse_segment_channel(value: str) -> int | None:
    """Parse the optional fifth column of a `segments` file, which Kaldi counts from 0.

    Returns:
        The channel from 1, or None for Kaldi's -1, which leaves it unspecified.

    Raises:
        InvalidSegmentError: The value is neither such a number nor a channel name such as A.
    """
    if value == "-1":
        return None
    if re.fullmatch(r"[0-9]{1,3}", value):
        return int(value) + 1
    if value.lower() in CHANNELS_BY_NAME:
        return CHANNELS_BY_NAME[value.lower()]
    raise InvalidSegmentError(f'"{value}" is not a channel. In a segments file, count channels from 0.')


def _parse_directory(
    directory: Path, report: ValidationReport, recording_channels: dict[str, int], *, require_labels: bool = True
) -> list[Utterance]:
    required_files = REQUIRED_FILES if require_labels else ("wav.scp",)
    missing_files = [name for name in required_files if not (directory / name).is_file()]
    if missing_files:
        message = f"there is no {missing_files[0]}. A Kaldi data directory needs {' and '.join(required_files)}."
        report.add_error(directory, None, message)
        return []
    sources = _read_sources(directory, report)
    segments = _read_segments(directory, sources, report)

    fields_by_id: dict[str, dict[str, Any]] = {utterance_id: {} for utterance_id in segments}
    first_lines_by_language: dict[str, int] = {}
    for file_name, field_name in UTTERANCE_FIELDS_BY_FILE.items():
        path = directory / file_name
        if not path.exists():
            continue
        for utterance_id, (line_number, value) in _read_table(path, report).items():
            if field_name == "language":
                first_lines_by_language.setdefault(value, line_number)
            if utterance_id not in segments:
                report.skipped_counts[f"lines of {file_name} for utterances that have no audio"] += 1
            elif field_name == "channel":
                segment = segments[utterance_id]
                segments[utterance_id] = None
                if segment:
                    with report.collect_errors(path, line_number):
                        segments[utterance_id] = _assign_channel(segment, parse_channel(value))
            # By Kaldi's convention, an unknown speaker has the id of the utterance.
            elif field_name != "speaker" or value not in ("", utterance_id):
                fields_by_id[utterance_id][field_name] = value
    languages_path = directory / "utt2lang"
    if require_labels:
        check_language_names(((name, languages_path, line) for name, line in first_lines_by_language.items()), report)

    utterances = []
    for utterance_id, segment in sorted(segments.items()):
        fields = fields_by_id[utterance_id]
        if segment is None:
            continue
        if not fields.setdefault("language", "") and require_labels:
            message = f'utterance "{utterance_id}" has no language. Add the line "{utterance_id} LANGUAGE".'
            report.add_error(languages_path, None, message)
            continue
        channel = segment.channel or recording_channels.get(segment.recording_id)
        audio = sources[segment.recording_id]
        utterances.append(
            Utterance(utterance_id, audio, start=segment.start, end=segment.end, channel=channel, **fields)
        )
    return utterances


def _assign_channel(segment: _Segment, channel: int) -> _Segment:
    if segment.channel not in (None, channel):
        raise InvalidSegmentError(
            f"this line selects channel {channel}, but the segments file selects channel {segment.channel} "
            "(both counted from 1). Remove one of them."
        )
    return segment._replace(channel=channel)


def _read_sources(directory: Path, report: ValidationReport) -> dict[str, str]:
    """Return the absolute path or the command of each recording in wav.scp, or "" if its line has neither."""
    path = directory / "wav.scp"
    if not path.is_file():
        return {}
    directory = directory.absolute()
    base_directories = (directory, Path.cwd(), *directory.parents[:MAX_RECIPE_DEPTH])
    sources = {}
    for recording_id, (line_number, source) in _read_table(path, report, normalise=False).items():
        if not source:
            report.add_error(path, line_number, f'recording "{recording_id}" has no path. Add it after the id.')
        elif not source.startswith("/"):
            source = _resolve_source(source, *base_directories)
        sources[recording_id] = source
    return sources


def _resolve_source(source: str, *base_directories: Path) -> str:
    """Resolve the path in a wav.scp value, and keep an archive offset. A command is returned unchanged."""
    if is_command(source):
        return source
    archive, offset = split_archive_specifier(source)
    if offset is not None:
        archive_path = resolve_listed_path(archive, *base_directories)
        if archive_path.is_file():
            return f"{archive_path}:{offset}"
    return str(resolve_listed_path(source, *base_directories))


def _read_segments(directory: Path, sources: dict[str, str], report: ValidationReport) -> dict[str, _Segment | None]:
    """Return the segment of each utterance, or None if it is invalid. By default each recording is one utterance."""
    path = directory / "segments"
    if not path.exists():
        return {recording_id: _Segment(recording_id) if source else None for recording_id, source in sources.items()}

    segments: dict[str, _Segment | None] = {}
    for utterance_id, (line_number, value) in _read_table(path, report).items():
        segments[utterance_id] = None
        with report.collect_errors(path, line_number):
            columns = value.split()
            if len(columns) not in (3, 4):
                raise InvalidSegmentError(
                    f"the line has {len(columns) + 1} columns. The format is `utterance recording start end [channel]`."
                )
            recording_id = columns[0]
            if recording_id not in sources:
                raise InvalidSegmentError(
                    f'recording "{recording_id}" is not in wav.scp. Add it there, or remove the segment.'
                )
            if sources[recording_id]:
                start, end = validate_segment_times(parse_seconds(columns[1]), parse_seconds(columns[2]))
                channel = parse_segment_channel(columns[3]) if len(columns) == 4 else None
                segments[utterance_id] = _Segment(recording_id, start, end, channel)
    return segments


def _read_table(path: Path, report: ValidationReport, *, normalise: bool = True) -> dict[str, _Entry]:
    """Read a file of `id value` lines. The ids are always converted to NFC, and the values if `normalise` is true."""
    table: dict[str, _Entry] = {}
    for line_number, line in read_numbered_lines(path, report, normalise=normalise):
        columns = line.split(maxsplit=1)
        key = normalise_nfc(columns[0])
        if key in table:
            message = f'duplicate id "{key}", first on line {table[key].line_number}. Rename or remove one.'
            report.add_error(path, line_number, message)
        else:
            table[key] = _Entry(line_number, columns[1].rstrip() if len(columns) > 1 else "")
    return table


def write_kaldi(directory: str | Path, utterances: Iterable[Utterance]) -> None:
    """Write a data directory from which `read_kaldi` returns the same utterances. Unrelated files are kept.

    Raises:
        CorpusError: An id is duplicated, or a value cannot be represented in the format. Nothing is written.
        OutputError: The directory cannot be written.
    """
    directory = Path(directory)
    tables = _build_tables(sorted(utterances, key=lambda utterance: utterance.id))
    contents = {
        file_name: "".join(_format_line(directory / file_name, key, value) for key, value in table.items())
        for file_name, table in tables.items()
    }
    try:
        # wav.scp is deleted first and written last, so an interrupted write is never read as a mix of old and new.
        (directory / "wav.scp").unlink(missing_ok=True)
        for file_name in [*UTTERANCE_FIELDS_BY_FILE, "segments", "wav.scp"]:
            if contents.get(file_name) or file_name in (*REQUIRED_FILES, "utt2spk"):
                with write_atomically(directory / file_name) as temporary_path:
                    temporary_path.write_text(contents[file_name], encoding="utf-8", newline="\n")
            else:
                (directory / file_name).unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{directory}: {error.strerror}. Choose a writable directory.") from None


def _build_tables(utterances: list[Utterance]) -> dict[str, dict[str, object]]:
    """Return the entries of each file, for utterances that are sorted by id."""
    duplicate_ids = [first.id for first, second in pairwise(utterances) if first.id == second.id]
    if duplicate_ids:
        raise CorpusError(f'duplicate id "{duplicate_ids[0]}". Give each utterance a unique id.')

    tables: dict[str, dict[str, object]] = {}
    for file_name, field_name in UTTERANCE_FIELDS_BY_FILE.items():
        values = ((utterance.id, getattr(utterance, field_name)) for utterance in utterances)
        tables[file_name] = {utterance_id: value for utterance_id, value in values if value is not None}
    tables["utt2spk"] = {utterance.id: utterance.speaker or utterance.id for utterance in utterances}
    if all(utterance.start == 0 and utterance.end is None for utterance in utterances):
        tables["wav.scp"] = {utterance.id: utterance.audio for utterance in utterances}
        return tables

    recording_ids: dict[str, str] = {}  # A recording takes the id of its first utterance.
    tables["segments"] = {}
    for utterance in utterances:
        recording_id = recording_ids.setdefault(utterance.audio, utterance.id)
        end = END_OF_RECORDING if utterance.end is None else utterance.end
        tables["segments"][utterance.id] = f"{recording_id} {utterance.start} {end}"
    tables["wav.scp"] = {recording_id: audio for audio, recording_id in recording_ids.items()}
    return tables


def _format_line(path: Path, key: str, value: object) -> str:
    text = str(value)
    if key.split() != [key] or text != text.strip() or re.search("[\n\r\ud800-\udfff]", text):
        raise CorpusError(
            f"{path}: cannot store the id {key!r} with the value {text!r}. Use ids without spaces, "
            "and UTF-8 values without line breaks or surrounding spaces."
        )
    return f"{key} {text}\n" if text else f"{key}\n"
