"""Parsing delimited text: the lists that corpora are released with, and tables that spreadsheets export."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from phonolid.common.files import read_text
from phonolid.corpus.report import ValidationReport

DELIMITERS = "\t;,"
MAX_TITLE_LINES = 100
SPLIT_CELL_MESSAGE = "a quoted cell contains a tab or a line break. Remove it."

NumberedRow = tuple[int, list[str]]  # The line number, from 1, and the cells.


def read_numbered_lines(path: Path, report: ValidationReport, *, normalise: bool = True) -> list[tuple[int, str]]:
    """Return the non-blank lines of a file with their line numbers, in Unicode NFC if `normalise` is true.

    If the file cannot be read, the error is added to `report` and the list is empty.
    """
    with report.collect_errors():
        lines = read_text(path, normalise_nfc=normalise).split("\n")
        return [(line_number, line) for line_number, line in enumerate(lines, 1) if line.strip()]
    return []


def read_tsv_rows(path: Path, report: ValidationReport) -> Iterator[NumberedRow]:
    """Yield the non-blank rows of a released TSV file.

    Quotes are ordinary characters unless every cell is quoted: an unbalanced one would make a CSV reader join rows.
    """
    column_count = 0
    for line_number, line in read_numbered_lines(path, report):
        cells = [cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in line.split("\t")]
        column_count = column_count or len(cells)
        if _has_split_cell(cells, column_count):
            report.add_error(path, line_number, SPLIT_CELL_MESSAGE)
        elif any(cells):
            if all(not cell or cell.startswith('"') for cell in cells):
                cells = [unquote_cell(cell) for cell in cells]
            yield line_number, cells


def unquote_cell(cell: str) -> str:
    """Remove CSV quoting from a cell, if it is correctly quoted."""
    if re.fullmatch(r'"(?:[^"]|"")*+"', cell):
        return cell[1:-1].replace('""', '"').strip()
    return cell


def normalise_column_name(cell: str) -> str:
    """Convert a header cell to lower case with underscores: `File Name` becomes `file_name`."""
    return re.sub(r"[\s_-]+", "_", unquote_cell(cell.strip()).lower())


def find_header(lines: list[str], is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Find the header of a table, below any title.

    Args:
        lines: The lines of the file.
        is_header: Tests the normalised column names of a candidate line.

    Returns:
        The header's index in `lines` and its delimiter, or None.
    """
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS:
            if is_header([normalise_column_name(cell) for cell in line.split(delimiter)]):
                return index, delimiter
    return None


def parse_spreadsheet_rows(
    path: Path, lines: list[str], first_index: int, delimiter: str, report: ValidationReport
) -> Iterator[NumberedRow]:
    """Yield the non-blank rows of a table. Each cell is stripped, and its line breaks become spaces.

    Args:
        path: The file, for error messages.
        lines: The lines of the file.
        first_index: The index in `lines` of the first row.
        delimiter: One of DELIMITERS.
        report: Receives an error for each malformed row.
    """
    is_tsv = delimiter == "\t"
    quoting: Literal[0, 3] = csv.QUOTE_NONE if is_tsv else csv.QUOTE_MINIMAL
    terminated_lines = (f"{line}\n" for line in lines[first_index:])
    reader = csv.reader(
        terminated_lines, delimiter=delimiter, quoting=quoting, skipinitialspace=not is_tsv, strict=True
    )
    column_count = 0
    while reader.line_num < len(lines) - first_index:
        line_number = first_index + reader.line_num + 1
        try:
            cells = [cell.replace("\n", " ").strip() for cell in next(reader)]
        except csv.Error as error:
            message = f'the row cannot be parsed ({error}). Close its quotes, and write " in a cell as "".'
            report.add_error(path, line_number, message)
            continue
        column_count = column_count or len(cells)
        if is_tsv and _has_split_cell(cells, column_count):
            report.add_error(path, line_number, SPLIT_CELL_MESSAGE)
        elif any(cells):
            yield line_number, [unquote_cell(cell) for cell in cells] if is_tsv else cells


def _has_split_cell(cells: list[str], column_count: int) -> bool:
    """Return whether a quoted TSV cell was split at an embedded tab or line break."""
    return len(cells) != column_count and any(cell.startswith('"') and cell.count('"') % 2 for cell in cells)
