"""The ledger of a `--resume` file, which is stored beside it as `FILE.batch`.

The first line identifies the model and the options. Each later line is JSON, in one of two forms:

- `{"name", "location", "fields", "replaces"}` is written before a row is appended. It has the generated fields, and
  the fields of the row that they replace, if any. It shows later whether a row was edited or only partly written.
  With `--annotate` or `--catalogue`, `"outputs"` has the item's records for those files.
- `[name, location, state]` is written afterwards, and commits the preceding result of that name. Version 0.2.0
  wrote only this form.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from phonolid.common.files import append_bytes, translate_write_errors, write_atomically
from phonolid.common.row_files import Fields, encode_text
from phonolid.corpus.items import Item


class Recording(NamedTuple):
    """One item of a batch.

    Attributes:
        item: The item, with its path as the user gave it in this run.
        path: The value of the `path` column.
        name: The unique name of the row: `path`, followed by `#ID` for an item of a manifest.
        location: The path relative to the results file, so that a project can be moved as a whole.
        state: Text that changes when the inputs do. It is "" if they are unavailable, or cannot be read twice.
    """

    item: Item
    path: str
    name: str
    location: str
    state: str


@dataclass(slots=True)
class LedgerEntry:
    """What the ledger records about one name. Results are kept as JSON text, which takes far less memory.

    Attributes:
        location: See `Recording`.
        state: The committed `Recording.state`, or "" if the recording must be processed again.
        committed_line: The line of the last result that is known to have been stored in the results file.
        latest_line: The line of the last result, whether or not it was committed.
        replaces_row: Whether the last result replaces an earlier row.
    """

    location: str
    state: str = ""
    committed_line: str | None = None
    latest_line: str | None = None
    replaces_row: bool = False

    @property
    def committed_fields(self) -> dict[str, Any] | None:
        """The generated fields of the committed result, or None if they were not recorded."""
        return json.loads(self.committed_line)["fields"] if self.committed_line else None

    @property
    def output_records(self) -> dict[str, Any]:
        """The committed result's records for the outputs that cover the whole batch, by the name of the output."""
        return json.loads(self.committed_line).get("outputs", {}) if self.committed_line else {}

    @property
    def replaced_fields(self) -> dict[str, Any] | None:
        """The fields of the row that the last result replaces."""
        return json.loads(self.latest_line)["replaces"] if self.latest_line else None


class ResumeLedger:
    """The append-only ledger of one results file.

    Attributes:
        path: The ledger file.
        entries: The current entry of each name.
    """

    def __init__(self, results_path: Path) -> None:
        self.path = results_path.with_name(f"{results_path.name}.batch")
        self.entries: dict[str, LedgerEntry] = {}

    def reset(self, batch_id: str) -> None:
        """Start an empty ledger for `batch_id`."""
        with translate_write_errors(self.path), write_atomically(self.path) as temporary_path:
            temporary_path.write_bytes(encode_text(batch_id + "\n"))

    def load(self, batch_id: str) -> bool:
        """Read the entries, and return whether the ledger belongs to `batch_id`."""
        with self.path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            if file.read(len(batch_id) + 1).removesuffix("\n") != batch_id:
                return False
            for line in file:
                try:
                    record = json.loads(line)
                except ValueError:  # The line is blank, or a crash truncated it.
                    continue
                self._apply_record(record, line)
        return True

    def iterate_latest_results(self) -> Iterator[tuple[Fields, Fields | None]]:
        """Yield the generated fields and the replaced fields of each name's last result."""
        for entry in self.entries.values():
            if entry.latest_line:
                record = json.loads(entry.latest_line)
                yield record["fields"], record["replaces"]

    def begin_result(
        self, recording: Recording, fields: Fields, replaced_fields: Fields | None, output_records: Fields
    ) -> None:
        """Record the `fields` of a row before it is appended."""
        record = {"name": recording.name, "location": recording.location, "fields": fields, "replaces": replaced_fields}
        self._append_record(record | {"outputs": output_records} if output_records else record)

    def commit_result(self, recording: Recording, state: str) -> None:
        """Record that the results file is up to date for `recording` in `state`."""
        self._append_record([recording.name, recording.location, state])

    def _append_record(self, record: dict[str, Any] | list[str]) -> None:
        line = json.dumps(record)
        with translate_write_errors(self.path):
            append_bytes(self.path, f"\n{line}".encode())  # The leading line feed terminates a truncated line.
        self._apply_record(record, line)

    def _apply_record(self, record: dict[str, Any] | list[str], line: str) -> None:
        if isinstance(record, dict):
            entry = self.entries.setdefault(record["name"], LedgerEntry(record["location"]))
            entry.location = record["location"]
            entry.state = ""
            entry.latest_line = line
            entry.replaces_row = record["replaces"] is not None
        else:
            name, location, state = record
            entry = self.entries.setdefault(name, LedgerEntry(location))
            entry.location = location
            entry.state = state
            entry.committed_line = entry.latest_line
