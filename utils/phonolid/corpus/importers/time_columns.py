"""Recognising and parsing the time columns of a manifest, under the names that people and their tools use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from phonolid.common.errors import CorpusError
from phonolid.corpus.fields import END_OF_RECORDING, parse_seconds, validate_segment_times

ROLES_BY_WORD = {
    **dict.fromkeys(["start", "begin", "beginning", "beg", "onset", "tmin", "xmin", "tstart", "t0"], "start"),
    **dict.fromkeys(["end", "stop", "finish", "tmax", "xmax", "tend"], "end"),
    **dict.fromkeys(["duration", "dur"], "duration"),
    **{word: word for word in ("offset", "from", "to", "length")},  # `_resolve_role` decides from the other columns.
}
UNKNOWN_UNIT = 0.0  # Samples or frames, whose rate the manifest does not state.
SECONDS_PER_UNIT = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["min", "mins", "minutes"], 60.0),
    **dict.fromkeys(["sample", "samples", "frame", "frames", "pal", "ntsc"], UNKNOWN_UNIT),
}
IGNORED_WORDS = {"time", "times", "timestamp", "t", "at", "in", "segment", "seg", "utterance", "utt", "clip", "audio"}
TIMECODE_WORDS = {"h", "hh", "mm", "ss", "ff"}  # As in ELAN's "Begin Time - hh:mm:ss.ms" and "End Time - ss.msec".
TIMECODE_PATTERN = re.compile(r"(?:([0-9]{1,2}):)?([0-5]?[0-9]):([0-5][0-9](?:\.[0-9]+)?)")
AMBIGUOUS_NUMBER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # The separator may mark decimals or thousands.
MAX_DISAGREEMENT_SECONDS = 0.51  # One of two redundant columns may be rounded to whole seconds.


@dataclass(frozen=True)
class TimeColumn:
    """A manifest column that contains times.

    Attributes:
        index: The column's position, from 0.
        name: The header cell.
        role: "start", "end" or "duration".
        seconds_per_unit: The factor that converts a number in the column to seconds.
    """

    index: int
    name: str
    role: str
    seconds_per_unit: float


def find_time_columns(header: Sequence[str]) -> list[TimeColumn]:
    """Return the columns of `header` that give the start, end or duration of an utterance.

    Raises:
        CorpusError: A needed column counts samples or frames, or the meaning of a column is ambiguous.
    """
    candidates = []
    ambiguous_names = []
    for index, name in enumerate(header):
        spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z]|time)", " ", name).lower()
        words = [word for word in re.findall(r"[^\W_]+", spaced_name) if word not in IGNORED_WORDS]
        if not set(words) <= ROLES_BY_WORD.keys() | SECONDS_PER_UNIT.keys() | TIMECODE_WORDS:
            continue
        roles = [ROLES_BY_WORD[word] for word in words if word in ROLES_BY_WORD]
        if roles in (["start", "offset"], ["end", "offset"]) or len(roles) == 1:
            candidates.append(TimeColumn(index, name, roles[0], _get_seconds_per_unit(words)))
        elif "time" in spaced_name:
            ambiguous_names.append(name)

    resolved_roles = {candidate: _resolve_role(candidate, candidates) for candidate in candidates}
    columns = [replace(candidate, role=role) for candidate, role in resolved_roles.items() if role]
    usable_columns = [column for column in columns if column.seconds_per_unit != UNKNOWN_UNIT]
    usable_roles = {column.role for column in usable_columns}
    needs_duration = "start" in usable_roles and "end" not in usable_roles
    for column in columns:
        if column.role not in usable_roles and (column.role != "duration" or needs_duration):
            raise CorpusError(f'the column "{column.name}" counts samples or frames. Write times in seconds.')
    if ambiguous_names and usable_columns and "start" not in usable_roles:
        raise CorpusError(
            f'the column "{ambiguous_names[0]}" may be the start time. Rename it to start if it is, or else to notes.'
        )
    return usable_columns


def detect_decimal_separator(cells: Sequence[str]) -> str:
    """Return "," if a time cell contains a comma that cannot be a thousands separator, and otherwise "."."""
    return "," if any("," in cell and not AMBIGUOUS_NUMBER.fullmatch(cell) for cell in cells) else "."


def parse_row_times(cells: dict[TimeColumn, str], decimal_separator: str) -> tuple[float, float | None]:
    """Return a row's start and end in seconds. An end of None means the end of the recording.

    Raises:
        InvalidSegmentError: A cell is not a time, or the times do not form a segment.
        CorpusError: A number is ambiguous, or redundant columns disagree.
    """
    times = {
        column: _parse_time(cell, decimal_separator, column.seconds_per_unit) for column, cell in cells.items() if cell
    }
    start = _reconcile_times({column: time for column, time in times.items() if column.role == "start"}) or 0.0
    ends = {column: time for column, time in times.items() if column.role == "end"}
    if END_OF_RECORDING not in ends.values():
        for column, time in times.items():
            if column.role == "duration":
                ends[column] = END_OF_RECORDING if time == END_OF_RECORDING else round(start + time, 6)
    return validate_segment_times(start, _reconcile_times(ends))


def _get_seconds_per_unit(words: list[str]) -> float:
    if "ff" in words:
        return UNKNOWN_UNIT
    if TIMECODE_WORDS.intersection(words):
        return 1.0
    return next((SECONDS_PER_UNIT[word] for word in words if word in SECONDS_PER_UNIT), 1.0)


def _resolve_role(column: TimeColumn, all_columns: Sequence[TimeColumn]) -> str | None:
    """Return "start", "end" or "duration", or None if the other columns show that `column` is not a time."""
    roles = {other.role for other in all_columns}
    if column.role == "offset":
        if any("onset" in other.name.lower() for other in all_columns):
            return "end"
        if "start" in roles:
            raise CorpusError(f'beside a start, the column "{column.name}" may be an end or a shift. Rename it.')
        return "start"
    # Without a complementary time column, "from" and "to" may be locations or people, and "length" may count letters.
    has_from_to_pair = {"from", "to"} <= roles and not {"start", "end"} & roles
    if column.role == "from":
        return "start" if has_from_to_pair or ({"end", "duration"} & roles and "start" not in roles) else None
    if column.role == "to":
        return "end" if has_from_to_pair or ("start" in roles and "end" not in roles) else None
    if column.role == "length":
        return "duration" if roles & {"start", "offset"} and not roles & {"end", "duration"} else None
    return column.role


def _reconcile_times(times: dict[TimeColumn, float]) -> float | None:
    """Return the first of several values for the same time, or None if there is none."""
    if times and max(times.values()) - min(times.values()) > MAX_DISAGREEMENT_SECONDS:
        names = " and ".join(f'"{column.name}"' for column in times)
        values = " and ".join(f"{time:g} s" for time in times.values())
        raise CorpusError(f"the columns {names} disagree ({values}). Write all times in seconds, or remove a column.")
    return next(iter(times.values()), None)


def _parse_time(cell: str, decimal_separator: str, seconds_per_unit: float) -> float:
    """Convert a number of units, or [hours:]minutes:seconds, to seconds."""
    if AMBIGUOUS_NUMBER.fullmatch(cell) and (decimal_separator not in cell or seconds_per_unit < 1):
        raise CorpusError(f'the time "{cell}" may have decimals or thousands. Write every time like 1234.5.')
    normalised_cell = cell.replace("," if ":" in cell else decimal_separator, ".")
    if timecode := TIMECODE_PATTERN.fullmatch(normalised_cell):
        hours, minutes, seconds = timecode.groups()
        return 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds)
    value = parse_seconds(normalised_cell if normalised_cell.count(".") == 1 else cell)
    return value if seconds_per_unit == 1 or value == END_OF_RECORDING else round(value * seconds_per_unit, 6)
