"""Manifests: CSV or TSV files with one row per utterance, as people and spreadsheets write them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from phonolid.common.errors import CorpusError
from phonolid.common.files import read_text
from phonolid.corpus.delimited import find_header, normalise_column_name, parse_spreadsheet_rows
from phonolid.corpus.fields import (
    check_language_names,
    make_id,
    make_ids_from_paths,
    normalise_nfc,
    parse_channel,
    resolve_listed_path,
)
from phonolid.corpus.importers.time_columns import (
    TimeColumn,
    detect_decimal_separator,
    find_time_columns,
    parse_row_times,
)
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance

COLUMN_ALIASES = {  # The accepted header names of each column, in order of priority.
    "path": (
        "path",
        "file",
        "filename",
        "file_name",
        "file_path",
        "audio",
        "audio_path",
        "audio_file",
        "audio_filepath",
        "filepath",
        "wav",
        "wav_filename",
    ),
    "language": ("language", "lang", "locale", "language_code"),
    "speaker": ("speaker", "speaker_id", "client_id", "participant", "spk_id", "spk"),
    "text": ("text", "transcript", "transcription", "sentence"),
    "channel": ("channel",),
    "style": ("style",),
    "part": ("part", "split"),
    "id": ("id",),
}
REQUIRED_COLUMNS = ("path", "language")
STYLES = ("fixed", "short", "spontaneous")
SUBSET_ALIASES = {"training": "train", "valid": "dev", "validation": "dev", "eval": "test"}


class _Row(NamedTuple):
    line_number: int
    cells: dict[str, str]  # For each key of COLUMN_ALIASES. A missing cell is "".
    time_cells: dict[TimeColumn, str]


def scan_utterances(root: Path, report: ValidationReport, languages: Sequence[str] | None) -> Iterator[Utterance]:
    """Yield one utterance for each valid row of the manifest `root`. The caller filters them by `languages`.

    Raises:
        CorpusError: The header is missing or ambiguous.
    """
    rows = list(_read_rows(root, report, REQUIRED_COLUMNS))
    check_language_names(((row.cells["language"], root, row.line_number) for row in rows), report)
    for _, utterance in _convert_rows(root, rows, report):
        yield utterance


def scan_unlabelled_rows(path: Path, report: ValidationReport) -> Iterator[tuple[int, Utterance]]:
    """Yield the line number and the utterance of each valid row. Its language is "" if the row has none.

    The columns that only training uses are ignored, and ids need not be unique.
    """
    ignored_cells = {"style": "", "part": ""}
    rows = [row._replace(cells=row.cells | ignored_cells) for row in _read_rows(path, report, ("path",))]
    return _convert_rows(path, rows, report, require_unique_ids=False)


def find_manifest_header(path: Path, lines: list[str], required_columns: Sequence[str]) -> tuple[int, str]:
    """Return the index in `lines` of the header, and its delimiter.

    Raises:
        CorpusError: No line has `required_columns`.
    """

    def has_columns(columns: Sequence[str], min_cell_count: int, names: list[str]) -> bool:
        return len(names) >= min_cell_count and set(columns) <= _find_column_indices(names).keys()

    # A title such as "Audio" is also a header with one column, so the more specific headers are tried first.
    for columns, min_cell_count in ((REQUIRED_COLUMNS, 2), (required_columns, 2), (required_columns, 1)):
        if header_location := find_header(lines, partial(has_columns, columns, min_cell_count)):
            return header_location
    description = " and ".join(f'"{column}"' for column in required_columns)
    noun = "columns" if len(required_columns) > 1 else "column"
    raise CorpusError(f"{path}: no line names the {noun} {description}. Add a header that does.")


def _convert_rows(
    root: Path, rows: list[_Row], report: ValidationReport, *, require_unique_ids: bool = True
) -> Iterator[tuple[int, Utterance]]:
    decimal_separator = detect_decimal_separator([cell for row in rows for cell in row.time_cells.values()])
    listed_paths = {row.cells["path"] for row in rows}
    audio_paths = {listed_path: resolve_listed_path(listed_path, root.parent) for listed_path in listed_paths}
    recording_ids = _make_recording_ids(set(audio_paths.values()), root.parent)

    first_lines_by_id: dict[str, int] = {}
    for row in rows:
        with report.collect_errors(root, row.line_number):
            audio_path = audio_paths[row.cells["path"]]
            start, end = parse_row_times(row.time_cells, decimal_separator)
            utterance = _make_utterance(row.cells, audio_path, recording_ids[audio_path], start, end)
            first_line = first_lines_by_id.setdefault(utterance.id, row.line_number)
            if require_unique_ids and first_line != row.line_number:
                raise CorpusError(f'duplicate id "{utterance.id}", first on line {first_line}. Rename or remove one.')
            yield row.line_number, utterance


def _read_rows(path: Path, report: ValidationReport, required_columns: Sequence[str]) -> Iterator[_Row]:
    lines = read_text(path, normalise_nfc=False).split("\n")
    header_index, delimiter = find_manifest_header(path, lines, required_columns)
    rows = parse_spreadsheet_rows(path, lines, header_index, delimiter, report)
    header_line_number, header = next(rows, (0, []))
    try:
        column_indices, time_columns = _parse_header(header)
    except CorpusError as error:
        raise CorpusError(f"{path}, line {header_line_number}: {error}") from None

    for line_number, cells in rows:
        if any(cells[len(header) :]):
            remedy = "Remove the extra tab" if delimiter == "\t" else f"Quote a cell that contains {delimiter!r}"
            report.add_error(path, line_number, f"the row has more cells than the header's {len(header)}. {remedy}.")
            continue
        if cells == header:  # Concatenated manifests repeat the header.
            continue
        cells = cells + [""] * (len(header) - len(cells))
        named_cells = dict.fromkeys(COLUMN_ALIASES, "")
        for column, index in column_indices.items():
            named_cells[column] = cells[index] if column == "path" else _normalise_cell(cells[index])
        empty_columns = [column for column in required_columns if not named_cells[column]]
        if empty_columns:
            report.add_error(path, line_number, f"the row has no {empty_columns[0]}. Fill it in, or remove the row.")
            continue
        yield _Row(line_number, named_cells, {column: _normalise_cell(cells[column.index]) for column in time_columns})


def _parse_header(header: list[str]) -> tuple[dict[str, int], list[TimeColumn]]:
    """Return the index of each recognised column of COLUMN_ALIASES, and the time columns."""
    names = [normalise_column_name(cell) for cell in header]
    column_indices = _find_column_indices(names)
    time_columns = find_time_columns(header)
    used_indices = [*column_indices.values(), *(column.index for column in time_columns)]
    repeated_names = [names[index] for index in used_indices if names.count(names[index]) > 1]
    if repeated_names:
        raise CorpusError(f'two columns are named "{repeated_names[0]}". Rename one.')
    return column_indices, time_columns


def _find_column_indices(header_names: list[str]) -> dict[str, int]:
    column_indices = {}
    for column, aliases in COLUMN_ALIASES.items():
        present_aliases = [alias for alias in aliases if alias in header_names]
        if present_aliases:
            column_indices[column] = header_names.index(present_aliases[0])
    return column_indices


def _normalise_cell(cell: str) -> str:
    """Remove invisible differences: decomposed accents, and repeated or no-break spaces."""
    return " ".join(normalise_nfc(cell).split())


def _make_recording_ids(paths: set[Path], base_directory: Path) -> dict[Path, str]:
    """Return an id for each path that does not depend on the order of the rows."""
    sorted_paths = sorted(paths)
    relative_paths = [
        path.relative_to(base_directory if path.is_relative_to(base_directory) else path.anchor)
        for path in sorted_paths
    ]
    return dict(zip(sorted_paths, make_ids_from_paths([path.parts or ("",) for path in relative_paths]), strict=True))


def _make_utterance(
    cells: dict[str, str], audio_path: Path, recording_id: str, start: float, end: float | None
) -> Utterance:
    channel = parse_channel(cells["channel"]) if cells["channel"] else None
    default_id = recording_id
    if channel:
        default_id += f"-{channel}"
    if start or end:
        default_id += f"-{round(start * 1000):08d}"
    if end:
        default_id += f"-{round(end * 1000):08d}"
    return Utterance(
        id=make_id(cells["id"] or default_id),
        audio=str(audio_path),
        language=cells["language"],
        speaker=cells["speaker"] or None,
        start=start,
        end=end,
        channel=channel,
        text=cells["text"] or None,
        style=_parse_style(cells["style"].lower()),
        part=_parse_subset(cells["part"].lower()),
    )


def _parse_style(cell: str) -> str | None:
    if cell and cell not in STYLES:
        raise CorpusError(f'"{cell}" is not a style. Write one of {", ".join(STYLES)}, or rename the column.')
    return cell or None


def _parse_subset(cell: str) -> str | None:
    subset = SUBSET_ALIASES.get(cell, cell)
    if subset and not re.fullmatch(r"train|dev|test|fold[0-9]+", subset):
        raise CorpusError(f'"{cell}" is not a subset. Write train, dev, test or fold0, fold1..., or rename the column.')
    return subset or None
