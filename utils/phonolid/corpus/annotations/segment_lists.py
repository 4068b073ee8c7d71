"""A reader of the line-based segment formats, RTTM and Kaldi's `segments`. A malformed line affects only itself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from phonolid.common.errors import AnnotationError, PhonolidError
from phonolid.corpus.annotations.tiers import TIME_DECIMALS, Annotations, Interval, Tier
from phonolid.corpus.delimited import read_numbered_lines
from phonolid.corpus.fields import parse_channel, parse_seconds
from phonolid.corpus.kaldi import parse_segment_channel
from phonolid.corpus.report import ValidationReport

RTTM_SUFFIX = ".rttm"
RTTM_SEGMENT_TYPES = ("SPEAKER", "LANGUAGE")
RTTM_NULL = "<NA>"
MIN_RTTM_FIELD_COUNT = 8
RTTM_ORTHOGRAPHY_INDEX = 5
KALDI_END_OF_RECORDING = -1


class _Line(NamedTuple):
    recording_id: str
    channel: int | None  # 1-based, but an RTTM channel is as written, and may be 0
    interval: Interval
    is_rttm: bool


def read_segment_list(path: Path) -> Annotations:
    """Read an RTTM or Kaldi segments file into `recording_tiers` and `line_errors`.

    Raises:
        AnnotationError: The file is unreadable, or has malformed lines and no valid one.
    """
    report = ValidationReport()
    numbered_lines = read_numbered_lines(path, report)
    if report.errors:
        raise AnnotationError(report.errors[0])
    lines_by_recording: dict[str, list[_Line]] = defaultdict(list)
    failures = []
    for line_number, text in numbered_lines:
        fields = text.lstrip("\ufeff").split()  # concatenated files have a byte-order mark on inner lines
        try:
            line = _parse_line(fields, is_rttm_file=path.suffix.lower() == RTTM_SUFFIX)
        except PhonolidError as error:
            failures.append((fields, f"{path}, line {line_number}: {error}"))
            continue
        if line:
            lines_by_recording[line.recording_id].append(line)
    if failures and not lines_by_recording:
        raise AnnotationError(failures[0][1])

    line_errors: dict[str | None, list[str]] = defaultdict(list)
    for fields, message in failures:
        names_recording = len(fields) >= 4 or (len(fields) >= 2 and fields[1] in lines_by_recording)
        line_errors[fields[1] if names_recording else None].append(message)
    recording_tiers = {recording_id: _group_by_channel(lines) for recording_id, lines in lines_by_recording.items()}
    return Annotations(path, recording_tiers=recording_tiers, line_errors=dict(line_errors))


def _parse_line(fields: Sequence[str], *, is_rttm_file: bool) -> _Line | None:
    """Return None for a comment, or for an RTTM line of a type that is not a segment, such as SPKR-INFO."""
    if not fields or fields[0].startswith((";", "#")):
        return None
    if fields[0].upper() in RTTM_SEGMENT_TYPES:
        return _parse_rttm_line(fields)
    if fields[0].isupper() and len(fields) >= MIN_RTTM_FIELD_COUNT:
        return None
    if is_rttm_file or len(fields) not in (4, 5):
        raise AnnotationError(
            "expected `SPEAKER recording channel start duration <NA> <NA> speaker` (RTTM)"
            + ("." if is_rttm_file else " or `utterance recording start end` (Kaldi).")
            + " Correct the line."
        )
    return _parse_kaldi_line(fields)


def _parse_rttm_line(fields: Sequence[str]) -> _Line:
    if len(fields) < MIN_RTTM_FIELD_COUNT:
        raise AnnotationError(
            f"expected at least {MIN_RTTM_FIELD_COUNT} fields, found {len(fields)}. Correct the line."
        )
    orthography_index = _find_orthography_index(fields)
    recording_id = "_".join(fields[1 : orthography_index - 3])
    channel_field, start_field, duration_field = fields[orthography_index - 3 : orthography_index]
    if channel_field.upper() in (RTTM_NULL, "NA", "-1"):
        channel = None
    else:
        channel = 0 if channel_field == "0" else parse_channel(channel_field)
    start = parse_seconds(start_field)
    end = round(start + parse_seconds(duration_field), TIME_DECIMALS)
    return _Line(recording_id, channel, Interval(start, end, fields[orthography_index + 2]), is_rttm=True)


def _find_orthography_index(fields: Sequence[str]) -> int:
    """Locate the field after the duration. It moves right when a tool writes a recording id that contains spaces."""
    if RTTM_NULL in fields[RTTM_ORTHOGRAPHY_INDEX:-2]:
        index = fields.index(RTTM_NULL, RTTM_ORTHOGRAPHY_INDEX)
        follows_times = all(field.replace(".", "", 1).isdecimal() for field in fields[index - 2 : index])
        if follows_times:
            return index
    return RTTM_ORTHOGRAPHY_INDEX


def _parse_kaldi_line(fields: Sequence[str]) -> _Line:
    utterance_id, recording_id, start_field, end_field, *channel_fields = fields
    end = parse_seconds(end_field)
    interval = Interval(parse_seconds(start_field), math.inf if end == KALDI_END_OF_RECORDING else end, utterance_id)
    channel = parse_segment_channel(channel_fields[0]) if channel_fields else None
    return _Line(recording_id, channel, interval, is_rttm=False)


def _group_by_channel(lines: Sequence[_Line]) -> list[Tier]:
    """Return one tier per channel, for the lines of one recording."""
    intervals_by_channel = defaultdict(list)
    for line in lines:
        intervals_by_channel[line.channel].append(line.interval)
    # RTTM counts from 1, but some tools count from 0. A lone 0 or 1 is also what diarisers write for the downmix.
    channel_offset = 1 if 0 in intervals_by_channel else 0
    tiers = []
    for written_channel, intervals in intervals_by_channel.items():
        channel = None if written_channel is None else written_channel + channel_offset
        is_default_channel = lines[0].is_rttm and channel == 1 and len(intervals_by_channel) == 1
        tiers.append(Tier("segments", intervals, channel=channel, is_default_channel=is_default_channel))
    return tiers
