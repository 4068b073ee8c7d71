"""CSV, TSV and JSON Lines files that phonolid appends to, and that users may edit between runs.

Existing rows keep their exact text. New rows follow the file's current layout: its column order, delimiter, decimal
separator and line ending. The caller must hold `lock_output` for the file.
"""

import csv
import io
import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, override

from phonolid.common.errors import OutputError
from phonolid.common.files import append_bytes, get_file_signature, translate_write_errors, write_atomically
from phonolid.common.tables import format_csv_rows, unescape_formula

KEY_COLUMN = "path"
ID_COLUMN = "id"  # It distinguishes the items of a corpus that share a recording.
DELIMITERS = ",;\t"
MAX_HEADER_LINE_COUNT = 100  # A title may precede the header.
DECIMAL_DETECTION_ROW_COUNT = 100
MAX_CELL_LENGTH = 2**31 - 1  # The csv module's default of 131,072 is less than a long timeline.
BYTE_ORDER_MARK = "\ufeff"

type Fields = Mapping[str, Any]  # The values of one row, by column name or JSON key.


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a file.

    Attributes:
        text: The row as it is stored, with its line ending if it has one.
        key: The value of KEY_COLUMN, or "" if there is none.
        item_id: The value of ID_COLUMN, or "" if there is none.
    """

    text: str
    key: str
    item_id: str = ""


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8, restoring the original bytes of any file name that is not UTF-8."""
    return text.encode(errors="surrogateescape")


def contains_undecodable_bytes(text: str) -> bool:
    """Return whether `text` was decoded from bytes that are not UTF-8."""
    return re.search("[\udc80-\udcff]", text) is not None


def _normalise_title(title: str) -> str:
    """Remove differences of case, Unicode form and word separators from a column title."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", title)).casefold()


class RowFile(ABC):
    """A text file of rows, cached in memory. Call `reload_if_changed` before using it.

    Attributes:
        path: The file, which need not exist.
        rows: The rows in file order, including blank ones.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[Row] = []
        self._preamble = ""  # Everything before the first row.
        self._unparsed_text = ""  # Everything from the first syntax error on.
        self._line_ending = "\n"
        self._signature: tuple[int, ...] | None = None

    @abstractmethod
    def parse_row(self, row: Row) -> dict[str, Any]:
        """Return the fields of `row`."""

    @abstractmethod
    def format_row(self, fields: Fields) -> str:
        """Return the text of a row with `fields`, in the layout of the file."""

    @abstractmethod
    def is_incomplete_row(self, text: str) -> bool:
        """Return whether `text`, the last line of the file, ends before its last field."""

    @abstractmethod
    def _parse_text(self, text: str) -> None:
        """Set `rows`, `_preamble` and `_unparsed_text`, which together make up `text`."""

    @property
    def text(self) -> str:
        """The content of the file."""
        return self._preamble + "".join(row.text for row in self.rows) + self._unparsed_text

    def reload_if_changed(self) -> bool:
        """Read the file unless it is unchanged since the last read or write, and return whether it was read."""
        with translate_write_errors(self.path):
            signature = get_file_signature(self.path)
            if signature == self._signature:
                return False
            text = self.path.read_bytes().decode(errors="surrogateescape") if signature else ""
        first_line_ending = re.search(r"\r\n?|\n", text)
        self._line_ending = first_line_ending[0] if first_line_ending else "\n"
        self._parse_text(text)
        self._signature = signature
        return True

    def get_unterminated_text(self) -> str:
        """Return the last row if it has no line ending or cannot be parsed, and otherwise ""."""
        if self._unparsed_text or not self.rows or self.rows[-1].text.endswith(("\n", "\r")):
            return self._unparsed_text
        return self.rows[-1].text

    def complete_partial_row(self, candidate_rows: Iterable[str]) -> bool:
        """Complete an unterminated last row that an interrupted write left, and return whether there was one.

        Args:
            candidate_rows: The texts of the rows that may have been interrupted. The last row is completed if it is
                a prefix of one that the file lacks. Any other unterminated row was saved by an editor, and is kept.
        """
        fragment = self.get_unterminated_text()
        if not fragment:
            return False
        existing_rows = {row.text for row in self.rows}
        for text in candidate_rows:
            if text not in existing_rows and encode_text(text).startswith(encode_text(fragment)):
                self.replace_unterminated_text(text)
                return True
        return False

    def replace_unterminated_text(self, text: str) -> None:
        """Rewrite the file atomically with `text` instead of `get_unterminated_text()`."""
        self._rewrite(self.text.removesuffix(self.get_unterminated_text()) + text)

    def check_syntax(self) -> None:
        """Raise `OutputError` if part of the file cannot be parsed."""
        if self._unparsed_text:
            line_number = self.text.removesuffix(self._unparsed_text).count(self._line_ending) + 1
            raise OutputError(
                f"{self.path}, line {line_number}: cannot parse the row that starts with {self._unparsed_text[:40]!r}. "
                "The file was not changed. Correct its quotes or brackets, or delete that row."
            )

    def append_row(self, fields: Fields) -> Row:
        """Append a row with `fields`, completely or not at all, and return it.

        Raises:
            OutputError: The file has a syntax error, or cannot be written.
        """
        self.check_syntax()
        last_text = self.rows[-1].text if self.rows else self._preamble.removeprefix(BYTE_ORDER_MARK)
        if last_text and not last_text.endswith(("\n", "\r")):
            self._rewrite(self.text + self._line_ending)
        row = Row(self.format_row(fields), fields[KEY_COLUMN], str(fields.get(ID_COLUMN) or ""))
        with translate_write_errors(self.path):
            append_bytes(self.path, encode_text(row.text))
            self._signature = get_file_signature(self.path)
        self.rows.append(row)
        return row

    def remove_rows(self, row_indices: Collection[int]) -> None:
        """Rewrite the file atomically without the rows at `row_indices`."""
        retained_text = "".join(row.text for index, row in enumerate(self.rows) if index not in row_indices)
        self._rewrite(self._preamble + retained_text + self._unparsed_text)

    def _rewrite(self, text: str) -> None:
        with translate_write_errors(self.path), write_atomically(self.path) as temporary_path:
            temporary_path.write_bytes(encode_text(text))
        self._signature = None
        self.reload_if_changed()


class JsonLinesFile(RowFile):
    """A file with one JSON object on each line."""

    @override
    def parse_row(self, row: Row) -> dict[str, Any]:
        return json.loads(row.text) if row.text.strip() else {}

    @override
    def format_row(self, fields: Fields) -> str:
        return json.dumps(fields) + self._line_ending

    @override
    def is_incomplete_row(self, text: str) -> bool:
        return text == self._unparsed_text and "\n" not in text

    @override
    def _parse_text(self, text: str) -> None:
        self._preamble = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        self.rows = []
        self._unparsed_text = ""
        lines = io.StringIO(text.removeprefix(BYTE_ORDER_MARK), newline="")
        for line in lines:
            try:
                fields = json.loads(line) if line.strip() else {}
                row = Row(line, str(fields.get(KEY_COLUMN, "")), str(fields.get(ID_COLUMN) or ""))
            except ValueError, AttributeError:
                self._unparsed_text = line + lines.read()
                return
            self.rows.append(row)


class CsvFile(RowFile):
    """A delimited file whose header contains KEY_COLUMN.

    Attributes:
        columns: The field name of each column in the file, or [] if it has no header. A column that the user added
            is named by its index, because its title may be empty or repeated.
    """

    def __init__(self, path: Path, required_columns: Sequence[str], default_delimiter: str = ",") -> None:
        """Set the columns that phonolid writes, and the delimiter of a new file."""
        super().__init__(path)
        self.columns: list[str] = []
        self._required_columns = required_columns
        self._default_delimiter = default_delimiter
        self._delimiter = default_delimiter
        self._has_space_after_delimiter = False
        self._has_decimal_comma = False

    @property
    def default_header(self) -> str:
        """The header line of a new file."""
        return format_csv_rows([self._required_columns], self._default_delimiter)

    def write_header(self) -> None:
        """Replace the content of the file with `default_header`."""
        self._rewrite(self.default_header)

    @override
    def parse_row(self, row: Row) -> dict[str, Any]:
        cells = self._split_cells(row.text)
        fields = dict.fromkeys(self.columns, "")
        for index, cell in enumerate(cells):
            column = self.columns[index] if index < len(self.columns) else f"#{index}"
            fields[column] = unescape_formula(cell)
        return fields

    @override
    def format_row(self, fields: Fields) -> str:
        cells = [fields.get(column) for column in self.columns]
        if self._has_decimal_comma:
            cells = [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in cells]
        return format_csv_rows([cells], self._delimiter).removesuffix("\n") + self._line_ending

    @override
    def is_incomplete_row(self, text: str) -> bool:
        if self._preamble != self.default_header or "\n" in text:
            return False
        return len(self._split_cells(text)) < len(self.columns) - 1  # An editor may omit an empty last cell.

    @override
    def append_row(self, fields: Fields) -> Row:
        if not fields.keys() <= set(self.columns):
            self._add_missing_columns()
        return super().append_row(fields)

    def _add_missing_columns(self) -> None:
        """Add the required columns that the file lacks, to the right of every existing cell."""
        self.check_syntax()
        missing_columns = [column for column in self._required_columns if column not in self.columns]
        cell_counts = [len(self._split_cells(row.text)) for row in self.rows]
        width = max([len(self.columns), *cell_counts])

        def extend_line(text: str, cell_count: int, new_cells: Sequence[str]) -> str:
            if cell_count == 0:
                return text
            cells = [""] * (1 + width - cell_count) + list(new_cells)
            extension = format_csv_rows([cells], self._delimiter).removesuffix("\n") if len(cells) > 1 else ""
            return text.rstrip("\r\n") + extension + self._line_ending

        lines = [extend_line(self._preamble, len(self.columns), missing_columns)]
        for row, cell_count in zip(self.rows, cell_counts, strict=True):
            lines.append(extend_line(row.text, cell_count, [""] * len(missing_columns)))
        self._rewrite("".join(lines))

    @override
    def _parse_text(self, text: str) -> None:
        self.rows = []
        self._unparsed_text = ""
        body_offset = self._parse_header(text)
        self._preamble = text[:body_offset]
        if not self.columns:
            return
        parsed_length = body_offset
        for row_text, cells in self._split_rows(text[body_offset:]):
            fields = dict(zip(self.columns, cells, strict=False))
            key, item_id = (unescape_formula(fields.get(column, "")) for column in (KEY_COLUMN, ID_COLUMN))
            self.rows.append(Row(row_text, key, item_id))
            parsed_length += len(row_text)
        self._unparsed_text = text[parsed_length:]
        self._has_decimal_comma = self._delimiter != "," and any(
            re.fullmatch(r"\d+,\d+", cell)
            for row in self.rows[:DECIMAL_DETECTION_ROW_COUNT]
            for column, cell in self.parse_row(row).items()
            if column in self._required_columns
        )

    def _parse_header(self, text: str) -> int:
        """Set `columns` and the delimiter, and return the offset after the header, or len(text) if there is none."""
        offset = 0
        for line in islice(io.StringIO(text, newline=""), MAX_HEADER_LINE_COUNT):
            offset += len(line)
            for delimiter in DELIMITERS:
                self._delimiter = delimiter
                self._has_space_after_delimiter = f"{delimiter} " in line
                self.columns = self._match_columns(self._split_cells(line.removeprefix(BYTE_ORDER_MARK)))
                if KEY_COLUMN in self.columns and len(set(self.columns) & set(self._required_columns)) > 1:
                    return offset
        self.columns = []
        return len(text)

    def _match_columns(self, titles: Sequence[str]) -> list[str]:
        """Return the field name for each of `titles`. An exact title takes precedence over a retyped one."""
        retyped_columns = {_normalise_title(name): name for name in self._required_columns if name not in titles}
        columns: list[str] = []
        for index, title in enumerate(titles):
            if title in self._required_columns and title not in columns:
                columns.append(title)
            else:
                columns.append(retyped_columns.pop(_normalise_title(title), f"#{index}"))
        return columns

    def _split_cells(self, row_text: str) -> list[str]:
        rows = self._split_rows(row_text)
        return next((cells for _, cells in rows), [])

    def _split_rows(self, text: str) -> Iterator[tuple[str, list[str]]]:
        """Yield the text and the cells of each row, up to the first syntax error."""
        lines = io.StringIO(text, newline="")
        reader = csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=self._has_space_after_delimiter, strict=True
        )
        while (row_offset := lines.tell()) < len(text):
            previous_limit = csv.field_size_limit(MAX_CELL_LENGTH)  # The limit is process-wide.
            try:
                cells = next(reader)
            except csv.Error:
                return
            finally:
                csv.field_size_limit(previous_limit)
            yield text[row_offset : lines.tell()], cells
