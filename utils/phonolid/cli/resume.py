"""`--resume`: a results file that later runs append to, and that the user may edit between runs.

A row is removed only after its replacement is stored, and only if the user has not changed its generated values.
The replacement inherits the columns that the user added. A failure never replaces a successful result.
"""

import json
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from phonolid.audio.sources import get_storage_path
from phonolid.cli.resume_ledger import Recording, ResumeLedger
from phonolid.common.errors import OutputError, PhonolidError
from phonolid.common.files import is_pipe, make_relative_path
from phonolid.common.outputs import lock_output
from phonolid.common.progress import logger
from phonolid.common.row_files import KEY_COLUMN, CsvFile, Fields, Row, RowFile, contains_undecodable_bytes
from phonolid.corpus.items import Item

SPREADSHEET_RELATIVE_TOLERANCE = 0.01  # A spreadsheet may save a number with only three significant digits.


class RowAction(Enum):
    """What to do with a new result for a recording that already has a row."""

    KEEP_EXISTING = auto()
    REPLACE_EXISTING = auto()
    KEEP_BOTH = auto()


@contextmanager
def open_resume_file(row_file: RowFile, batch_id: str) -> Iterator[ResumeFile]:
    """Lock and load a results file, waiting for any other run that uses it.

    Args:
        row_file: The results file, which need not exist.
        batch_id: Identifies the model and the options.

    Raises:
        OutputError: The file has no ledger, belongs to another batch, or cannot be parsed. It is left unchanged.
    """
    with lock_output(row_file.path, log_waiting=True):
        resume_file = ResumeFile(row_file, batch_id)
        resume_file.remove_replaced_rows()  # An interrupted run may have left some.
        yield resume_file
        resume_file.remove_replaced_rows()


class ResumeFile:
    """A results file and its ledger. Use `open_resume_file` to create one."""

    def __init__(self, row_file: RowFile, batch_id: str) -> None:
        self._file = row_file
        self._ledger = ResumeLedger(row_file.path)
        self._last_rows: dict[str, Row] = {}
        self._names_by_normalised_name: dict[str, str] = {}
        row_file.reload_if_changed()
        self._load_ledger(batch_id)
        self._repair_partial_row()
        self._index_rows()

    def name_items(self, items: Iterable[Item], get_input_state: Callable[[str], str]) -> Iterator[Recording]:
        """Yield each of `items` with the name of its row and its current state.

        Args:
            items: The items of this run.
            get_input_state: Returns the state of a recording's other inputs, such as its segments.
        """
        results_path = self._file.path.resolve()
        entries = self._ledger.entries
        names_by_location = {entry.location: name for name, entry in entries.items() if name in self._last_rows}
        occurrence_counts = Counter[str]()
        for item in items:
            file, fragment = _split_item_path(item)
            absolute_path = Path(file).parent.resolve() / Path(file).name
            if absolute_path == results_path:
                continue
            id_suffix = f"#{item.id}" if item.id and item.source_path and not fragment else ""
            location = make_relative_path(absolute_path, results_path.parent) + fragment + id_suffix
            occurrence_counts[location] += bool(item.source_path)
            if occurrence_counts[location] > 1:
                # A corpus repeats this name, perhaps for other audio, and each item needs a row of its own.
                number = f"~{occurrence_counts[location]}"
                location += number
                if id_suffix:
                    item = replace(item, id=f"{item.id}{number}")
                    id_suffix += number
                else:
                    fragment += number
            name = file + fragment + id_suffix
            if name in self._last_rows and name in entries:
                name = f"{absolute_path}{fragment}{id_suffix}"
            name = names_by_location.setdefault(location, name)
            state = _get_state(item, file, get_input_state)
            yield Recording(item, name.removesuffix(id_suffix), name, location, state)

    def count_done(self, pending_names: Collection[str]) -> int:
        """Return the number of recordings that have a row and are not named in `pending_names`."""
        return len((self._last_rows.keys() & self._ledger.entries.keys()).difference(pending_names))

    def get_output_records(self, name: str) -> dict[str, Any]:
        """Return the `output_records` that were stored with the result of the row `name`."""
        return self._ledger.entries[name].output_records

    def record_result(self, recording: Recording, fields: Fields, *, failed: bool, output_records: Fields) -> None:
        """Store the `fields` of a result, unless the file already has an equal or a better one."""
        if self._file.reload_if_changed():  # The user saved the file during this run.
            self._index_rows()
        fields = json.loads(json.dumps(fields))  # Use the types that the ledger returns, for comparison.
        row = self._last_rows.get(recording.name)
        row_fields = self._file.parse_row(row) if row else {}
        if failed and self._has_successful_results(recording, row_fields):
            logger.warning("The existing results for %s in %s are kept.", recording.name, self._file.path)
            return

        action = self._choose_action(recording, row_fields, fields) if row else RowAction.KEEP_BOTH
        replaced_fields = _drop_blank_fields(row_fields) if action is RowAction.REPLACE_EXISTING else None
        self._ledger.begin_result(recording, fields, replaced_fields, output_records)
        if action is not RowAction.KEEP_EXISTING:
            self._last_rows[recording.name] = self._file.append_row(_merge_fields(fields, replaced_fields))
        self._ledger.commit_result(recording, "" if failed else recording.state)
        if row and action is RowAction.KEEP_BOTH and not is_pipe(recording.item.path):
            logger.warning(
                "%s: the row of %s was edited, so it is kept. The new result is in a new row.",
                self._file.path,
                recording.name,
            )

    def remove_replaced_rows(self) -> None:
        """Remove each row whose replacement has been appended."""
        if self._file.reload_if_changed():
            self._index_rows()
        later_names = set()
        replaced_indices = set()
        for index, row in reversed(list(enumerate(self._file.rows))):
            name = self._get_name(row)
            entry = self._ledger.entries.get(name)
            if entry and entry.replaces_row and name in later_names:
                row_fields = _drop_blank_fields(self._file.parse_row(row))
                if row_fields == entry.replaced_fields:
                    replaced_indices.add(index)
            later_names.add(name)
        if replaced_indices:
            self._file.remove_rows(replaced_indices)

    def _load_ledger(self, batch_id: str) -> None:
        path = self._file.path
        if not self._file.text:
            self._ledger.reset(batch_id)
        elif not self._ledger.path.exists():
            raise OutputError(
                f"{path}: the file exists without {self._ledger.path.name}, so it is not known to be a --resume file. "
                "Restore that ledger, or name another file."
            )
        elif not self._ledger.load(batch_id):
            raise OutputError(
                f"{path}: its results are not from this model with these options. Use the model and options on the "
                f"first line of {self._ledger.path.name}, or name another file."
            )

    def _repair_partial_row(self) -> None:
        """Complete or remove a last row that an interrupted write left incomplete."""
        latest_results = self._ledger.iterate_latest_results()
        if self._file.complete_partial_row(self._file.format_row(_merge_fields(*result)) for result in latest_results):
            return
        # Version 0.2.0 did not record its rows, so an incomplete row is removed if it starts with a known name.
        fragment = self._file.get_unterminated_text()
        if not fragment or not self._file.is_incomplete_row(fragment):
            return
        for name, entry in self._ledger.entries.items():
            row_start = self._file.format_row({KEY_COLUMN: name}).rstrip("\r\n},") + ","
            if not entry.latest_line and (row_start.startswith(fragment) or fragment.startswith(row_start)):
                self._file.replace_unterminated_text("")
                return

    def _index_rows(self) -> None:
        """Validate the file after it has been read, and find the last row of each name."""
        text = self._file.text
        if isinstance(self._file, CsvFile) and self._file.default_header.removesuffix("\n").startswith(text):
            self._file.write_header()
        # File names need not be UTF-8. If all of them are, other bytes come from saving in another encoding.
        if contains_undecodable_bytes(text) and not any(map(contains_undecodable_bytes, self._ledger.entries)):
            raise OutputError(f"{self._file.path}: not UTF-8 text. The file was not changed. Save it again as UTF-8.")
        if isinstance(self._file, CsvFile) and not self._file.columns:
            raise OutputError(
                f'{self._file.path}: no header line has the column "{KEY_COLUMN}" and the result columns. '
                "The file was not changed. Restore the header, or name another file."
            )
        self._file.check_syntax()
        self._names_by_normalised_name = {_normalise_text(name): name for name in self._ledger.entries}
        self._last_rows = {self._get_name(row): row for row in self._file.rows if row.key}

    def _get_name(self, row: Row) -> str:
        """Return the name of the recording in `row`, ignoring changes to surrounding spaces and to Unicode form."""
        # The id is not part of the name if the user added it, or if the path alone identifies the item.
        for name in (f"{row.key}#{row.item_id}", row.key) if row.item_id else (row.key,):
            if name in self._ledger.entries:
                return name
            if known_name := self._names_by_normalised_name.get(_normalise_text(name)):
                return known_name
        return row.key

    @cached_property
    def _directory_locations(self) -> set[str]:
        """The directories that contain recordings. If one of them fails as an input, its drive is not mounted."""
        locations = (PurePosixPath(entry.location) for entry in self._ledger.entries.values())
        return {str(parent) for location in locations for parent in location.parents}

    def _has_successful_results(self, recording: Recording, row_fields: Fields) -> bool:
        if row_fields:
            return not _is_failure(row_fields)
        return recording.location in self._directory_locations

    def is_up_to_date(self, recording: Recording) -> bool:
        """Return whether the file has a successful result for the current state of `recording`."""
        entry = self._ledger.entries.get(recording.name)
        row = self._last_rows.get(recording.name)
        if not (entry and row and recording.state):
            return False
        if entry.location != recording.location or entry.state != recording.state:
            return False
        # Version 0.2.0 also recorded the state of recordings that then failed.
        return bool(entry.committed_line) or not _is_failure(self._file.parse_row(row))

    def _choose_action(self, recording: Recording, row_fields: Fields, new_fields: Fields) -> RowAction:
        entry = self._ledger.entries.get(recording.name)
        previous_fields = entry.committed_fields if entry else None
        if new_fields == previous_fields or _has_values(row_fields, new_fields, relative_tolerance=0):
            return RowAction.KEEP_EXISTING
        if _is_failure(row_fields) and (previous_fields is None or _has_values(row_fields, previous_fields)):
            return RowAction.REPLACE_EXISTING if entry else RowAction.KEEP_BOTH
        if is_pipe(recording.item.path):  # Each run reads a different recording from a pipe.
            return RowAction.KEEP_BOTH
        if previous_fields is not None:
            return RowAction.REPLACE_EXISTING if _has_values(row_fields, previous_fields) else RowAction.KEEP_BOTH
        # The generated values are unknown. If the numbers agree, the recording is unchanged and the rest are edits.
        numbers = {column: value for column, value in new_fields.items() if isinstance(value, float)}
        if _has_values(row_fields, numbers):
            return RowAction.KEEP_EXISTING
        return RowAction.REPLACE_EXISTING if entry and row_fields.get("speech_seconds") else RowAction.KEEP_BOTH


def _split_item_path(item: Item) -> tuple[str, str]:
    """Split the path of `item` into a file and the position in it, such as a member's name, which is not a path."""
    archive_name = str(item.source_path)
    if item.source_path and item.path.startswith(f"{archive_name}#"):
        return archive_name, item.path.removeprefix(archive_name)
    return item.path, ""


def _get_state(item: Item, file: str, get_input_state: Callable[[str], str]) -> str:
    """Return `Recording.state`. A copy can preserve the modification time, but not the status change time."""
    if item.error or is_pipe(file):
        return ""
    selection = f" {item.start} {item.end} {item.channel}" if item.is_segment or item.channel else ""
    if item.is_trusted_command:  # Its inputs are unknown. The command itself is part of the location.
        return f"command{selection}"
    try:
        status = get_storage_path(file).stat()
        input_state = get_input_state(file)
    except OSError, ValueError, PhonolidError:  # The error is reported when the recording is processed.
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {input_state}".strip() + selection


def _is_failure(row_fields: Fields) -> bool:
    """Return whether a row records a failure, and the user has not entered a result in it."""
    fields = _drop_blank_fields(row_fields)
    if "language" in fields or "probability" in fields:
        return False
    return "failed" in fields or ("speech_seconds" in row_fields and "speech_seconds" not in fields)


def _drop_blank_fields(fields: Fields) -> dict[str, Any]:
    return {column: value for column, value in fields.items() if value not in (None, "")}


def _merge_fields(generated_fields: Fields, replaced_fields: Fields | None) -> dict[str, Any]:
    """Return `generated_fields`, and the fields that the user added to the row that they replace."""
    merged_fields = dict(generated_fields)
    for column, value in (replaced_fields or {}).items():
        if column != "failed":
            merged_fields.setdefault(column, value)
    return merged_fields


def _has_values(
    row_fields: Fields, expected_fields: Fields, relative_tolerance: float = SPREADSHEET_RELATIVE_TOLERANCE
) -> bool:
    """Return whether a row has the values `expected_fields`, ignoring its name and any deleted columns."""
    columns = (row_fields.keys() & expected_fields.keys()) - {KEY_COLUMN}
    return all(_is_same_value(row_fields[column], expected_fields[column], relative_tolerance) for column in columns)


def _is_same_value(stored: object, expected: object, relative_tolerance: float) -> bool:
    """Compare a stored cell or JSON value with a generated one, ignoring how a spreadsheet formats it."""
    if isinstance(expected, float):
        try:
            return math.isclose(float(str(stored).replace(",", ".")), expected, rel_tol=relative_tolerance)
        except ValueError:
            return False
    if isinstance(stored, str):
        return _normalise_text(stored) == _normalise_text("" if expected is None else str(expected))
    return stored == expected


def _normalise_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
