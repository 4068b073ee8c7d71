"""Copying a manifest with each item's identified language and confidence added, and its other fields unchanged."""

import csv
import gzip
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from phonolid.common.errors import CorpusError, InvalidArgumentError
from phonolid.common.tables import format_csv_rows
from phonolid.corpus.delimited import normalise_column_name, parse_spreadsheet_rows
from phonolid.corpus.importers.manifest import COLUMN_ALIASES, find_manifest_header
from phonolid.corpus.readers.json_lines import Record, is_lhotse_record, is_lhotse_recording, parse_record
from phonolid.corpus.readers.lines import BYTE_ORDER_MARK, is_gzip_name, read_lines
from phonolid.corpus.report import ValidationReport

FIELD_NAMES = ("language", "confidence")
LHOTSE_FIELD = "custom"  # lhotse rejects any other unknown field.


class Annotation(NamedTuple):
    """The result of the item that starts on `line_number`. Both values are None if there is no decision."""

    line_number: int
    language: str | None
    confidence: float | None


class ManifestAnnotator:
    """Writes annotated copies of one CSV, TSV or JSON Lines manifest.

    Attributes:
        field_names: The names of the two added fields. They are FIELD_NAMES, with a prefix if the manifest already
            has a language or a confidence.
    """

    def __init__(self, path: Path, *, is_json: bool) -> None:
        """Read the manifest's field names.

        Raises:
            CorpusError: The manifest cannot be read.
            InvalidArgumentError: It lists lhotse recordings, which cannot have further fields.
        """
        self._path = path
        self._is_json = is_json
        used_names = self._find_json_keys() if is_json else set(map(normalise_column_name, self._read_table().header))
        if not is_json and used_names.intersection(COLUMN_ALIASES["language"]):
            used_names.add("language")  # A column of that name would override the labels in `train`.
        self.field_names = next(names for names in _generate_field_names() if used_names.isdisjoint(names))

    def write_copy(self, output_path: Path, annotations: Iterable[Annotation], *, keep_other_items: bool) -> None:
        """Write the copy, gzipped if `output_path` ends in .gz.

        Args:
            output_path: The file to write.
            annotations: The results, in the order of their lines.
            keep_other_items: Whether to copy the items that have no annotation, such as those of other shards.
        """
        annotate = self._annotate_json_lines if self._is_json else self._annotate_table
        with output_path.open("wb") as file:
            output = gzip.GzipFile("", "wb", fileobj=file, mtime=0) if is_gzip_name(output_path) else file
            with output:
                for text in annotate(iter(annotations), keep_other_items):
                    output.write(text.encode(errors="surrogateescape"))

    def _find_json_keys(self) -> set[str]:
        keys: set[str] = set()
        for _, line in read_lines(self._path):
            record = _parse_record_or_none(line) or {}
            if is_lhotse_recording(record):
                raise InvalidArgumentError(
                    f"{self._path}: a lhotse recording has no field for a language. Annotate cuts or supervisions."
                )
            custom_fields = record.get(LHOTSE_FIELD) if is_lhotse_record(record) else None
            keys.update(key for key in (*record, *(custom_fields or ())) if str(key).endswith(FIELD_NAMES))
        return keys

    def _annotate_json_lines(self, annotations: Iterator[Annotation], keep_other_items: bool) -> Iterator[str]:
        annotation = next(annotations, None)
        for line_number, line in read_lines(self._path):
            if annotation and annotation.line_number == line_number:
                yield _add_json_fields(line, dict(zip(self.field_names, annotation[1:], strict=True)))
                annotation = next(annotations, None)
            elif keep_other_items:
                yield line

    def _read_table(self) -> _Table:
        lines = [line for _, line in read_lines(self._path)]
        contents = [line.removeprefix(BYTE_ORDER_MARK).rstrip("\r\n") for line in lines]
        header_index, delimiter = find_manifest_header(self._path, contents, ("path",))
        rows = dict(parse_spreadsheet_rows(self._path, contents, header_index, delimiter, ValidationReport()))
        return _Table(lines, header_index, delimiter, rows)

    def _annotate_table(self, annotations: Iterator[Annotation], keep_other_items: bool) -> Iterator[str]:
        table = self._read_table()
        annotations_by_line = {annotation.line_number: annotation for annotation in annotations}
        column_count = max(map(len, table.rows.values()), default=0)
        delimiter = "," if column_count == 1 and self._path.suffix.lower() == ".csv" else table.delimiter
        has_decimal_comma = delimiter != "," and any(
            re.fullmatch(r"\d+,\d+", cell) for cells in table.rows.values() for cell in cells
        )
        line_index = 0
        while line_index < len(table.lines):
            cells = table.rows.get(line_index + 1)
            annotation = annotations_by_line.get(line_index + 1)
            line_count = table.count_row_lines(line_index) if cells else 1
            text = "".join(table.lines[line_index : line_index + line_count])
            new_cells: Sequence[object] = ()
            if cells == table.header:
                new_cells = self.field_names
            elif cells and annotation:
                confidence = "" if annotation.confidence is None else str(annotation.confidence)
                new_cells = [annotation.language, confidence.replace(".", ",") if has_decimal_comma else confidence]
            if cells and new_cells:
                padding = [""] * (1 + column_count - len(cells))
                content = text.rstrip("\r\n")
                extension = format_csv_rows([[*padding, *new_cells]], delimiter).removesuffix("\n")
                yield content + extension + text[len(content) :]
            elif keep_other_items or annotation or line_index < table.header_index:
                yield text
            line_index += line_count


class _Table(NamedTuple):
    lines: list[str]  # With their endings.
    header_index: int
    delimiter: str
    rows: dict[int, list[str]]  # The cells of each valid row, by the number of its first line.

    @property
    def header(self) -> list[str]:
        return self.rows.get(self.header_index + 1, [])

    def count_row_lines(self, first_index: int) -> int:
        """Return the number of lines of a valid row, whose quoted cells may contain line breaks."""
        if self.delimiter == "\t" or '"' not in self.lines[first_index]:
            return 1
        lines = (self.lines[index].removeprefix(BYTE_ORDER_MARK) for index in range(first_index, len(self.lines)))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        next(reader)
        return reader.line_num


def _generate_field_names() -> Iterator[tuple[str, ...]]:
    yield FIELD_NAMES
    yield tuple(f"predicted_{name}" for name in FIELD_NAMES)
    for number in count(2):
        yield tuple(f"predicted{number}_{name}" for name in FIELD_NAMES)


def _parse_record_or_none(line: str) -> Record | None:
    try:
        return parse_record(line.removeprefix(BYTE_ORDER_MARK).strip())
    except CorpusError:
        return None


def _add_json_fields(line: str, fields: dict[str, Any]) -> str:
    """Return `line` with `fields` added. Its text is kept exactly, unless the fields join lhotse's custom fields."""
    record = _parse_record_or_none(line)
    if not record:
        return line
    content = line.rstrip()
    if is_lhotse_record(record):
        if LHOTSE_FIELD in record:
            custom_fields = record[LHOTSE_FIELD] or {}
            if not isinstance(custom_fields, dict):
                return line
            return json.dumps(record | {LHOTSE_FIELD: custom_fields | fields}) + line[len(content) :]
        fields = {LHOTSE_FIELD: fields}
    return f"{content[:-1].rstrip()}, {json.dumps(fields)[1:]}{line[len(content) :]}"
