"""Output of one result per item as a table, JSON Lines or CSV."""

import json
from collections.abc import Sequence
from typing import Any

from phonolid.cli.formatters import ResultFormatter
from phonolid.common.tables import format_csv_rows
from phonolid.corpus.items import Item

MAX_PATH_COLUMN_WIDTH = 70
DEFAULT_PATH_COLUMN_WIDTH = 40  # For items that are read lazily.


class TablePrinter:
    """Formats results as aligned columns for a terminal."""

    def __init__(self, formatter: ResultFormatter[Any], items: Sequence[Item] | None) -> None:
        self._formatter = formatter
        self._path_width = DEFAULT_PATH_COLUMN_WIDTH
        if items is not None:
            self._path_width = min(MAX_PATH_COLUMN_WIDTH, max(map(len, ["file", *map(_get_display_name, items)])))
        title = "item" if items is None or any(item.source_path for item in items) else "file"
        self.header = self._format_row(title, *formatter.table_titles, "speech", "")

    def format_result(self, item: Item, result: Any) -> str:
        cells = self._formatter.to_table_cells(result)
        notes = ["failed" if result.failed else result.reason, *cells.notes, *result.warnings]
        duration = f"{result.speech_seconds:.1f} s"
        note = "; ".join(filter(None, notes))
        row = self._format_row(_get_display_name(item), cells.decision, cells.probability, duration, note)
        return row + "".join(make_printable_line(f"    {line}") for line in cells.detail_lines)

    def _format_row(self, path: str, decision: str, probability: str, duration: str, note: str) -> str:
        return make_printable_line(
            f"{path:<{self._path_width}}  {decision:<22}  {probability:>11}  {duration:>8}  {note}"
        )


class JsonLinesPrinter:
    """Formats each result as one JSON object."""

    header = ""

    def __init__(self, formatter: ResultFormatter[Any]) -> None:
        self._formatter = formatter

    def get_fields(self, item: Item, result: Any) -> dict[str, Any]:
        item_fields = {name: value for name, value in _get_item_fields(item).items() if value is not None}
        return {"path": item.path, **item_fields, **self._formatter.to_json_record(result)}

    def format_result(self, item: Item, result: Any) -> str:
        return json.dumps(self.get_fields(item, result)) + "\n"


class CsvPrinter:
    """Formats each result as one CSV row. If `has_ids`, it ends with the item's id, times and channel."""

    def __init__(self, formatter: ResultFormatter[Any], *, has_ids: bool = False) -> None:
        self._formatter = formatter
        self._has_ids = has_ids
        self.columns = list(self.get_fields(Item("", ""), formatter.make_failure("")))
        self.header = format_csv_rows([self.columns])

    def get_fields(self, item: Item, result: Any) -> dict[str, Any]:
        item_fields = _get_item_fields(item) if self._has_ids else {}
        return {"path": item.path, **self._formatter.to_csv_cells(result), **item_fields}

    def format_result(self, item: Item, result: Any) -> str:
        return format_csv_rows([self.get_fields(item, result).values()])


def make_printable_line(line: str) -> str:
    """Replace control characters, so that a file name cannot send escape sequences to the terminal."""
    return "".join(character if character.isprintable() else "?" for character in line.rstrip()) + "\n"


def _get_item_fields(item: Item) -> dict[str, Any]:
    return {"id": item.id, "start": item.start if item.is_segment else None, "end": item.end, "channel": item.channel}


def _get_display_name(item: Item) -> str:
    return item.id if item.id and item.source_path else item.path
