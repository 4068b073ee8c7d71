"""Output of report tables that have no special layout."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from phonolid.common.tables import format_markdown_table, write_tsv


def write_table(
    output_directory: Path,
    rows: Sequence[Mapping[str, object]],
    *,
    title: str,
    corpus_description: str,
    caption: str,
    stem: str = "table",
) -> None:
    """Write `rows` to `<stem>.tsv`, with `corpus_description` in a `speech` column, and to `<stem>.md`."""
    write_tsv(output_directory / f"{stem}.tsv", [{**row, "speech": corpus_description} for row in rows])
    header = [column.replace("_", " ") for column in rows[0]]
    table = format_markdown_table(header, (list(row.values()) for row in rows))
    markdown = f"## {title} ({corpus_description})\n\n{caption}\n\n{table}"
    (output_directory / f"{stem}.md").write_text(markdown, encoding="utf-8")
