"""CSV, TSV and Markdown tables in which every cell is displayed as text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from phonolid.common.files import read_text

FORMULA_PREFIX_PATTERN = r"[=+\-@\t\r]"  # A spreadsheet evaluates a cell that starts with one of these.
MARKDOWN_SYNTAX_PATTERN = r"[|<\[\\*`~]|&(?=#?\w+;)|(?<![^\W_])_"  # An underscore inside a word is literal.
MIN_MARKDOWN_COLUMN_WIDTH = 3


def escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate. Other values are returned unchanged."""
    if isinstance(cell, str) and re.match(f"'*{FORMULA_PREFIX_PATTERN}", cell):
        return f"'{cell}"
    return cell


def unescape_formula(cell: str) -> str:
    """Invert `escape_formula`."""
    return re.sub(f"^'(?='*{FORMULA_PREFIX_PATTERN})", "", cell) if cell.startswith("'") else cell


def format_csv_rows(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    """Return `rows` as CSV text with escaped formulas. Each row ends with a line feed, and None is an empty cell."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(map(escape_formula, row) for row in rows)
    return text.getvalue()


def write_tsv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write `rows` to `path` under a header of all their keys, in order of first appearance."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = ([row.get(column) for column in columns] for row in rows)
    path.write_text(format_csv_rows([columns, *cells], "\t"), encoding="utf-8", newline="")


def read_tsv(path: Path) -> list[dict[str, str]]:
    """Read a table that `write_tsv` wrote, and return each row as a mapping from column name to cell."""
    reader = csv.reader(io.StringIO(read_text(path)), delimiter="\t")
    rows = [list(map(unescape_formula, cells)) for cells in reader if any(cells)]
    return [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]


def format_markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table with escaped cells and aligned columns, so that it is also readable in a terminal."""
    cells = [list(map(_escape_markdown, row)) for row in [header, *rows]]
    widths = [max(MIN_MARKDOWN_COLUMN_WIDTH, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |\n" for row in cells)


def _escape_markdown(cell: object) -> str:
    single_line = re.sub(r"[\r\n]+", " ", str(cell))
    return re.sub(MARKDOWN_SYNTAX_PATTERN, r"\\\g<0>", single_line)
