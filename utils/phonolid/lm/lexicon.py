"""Reading pronunciation lexicons in Kaldi, CMUdict or spreadsheet format, with one word and its phones per line."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from phonolid.common.errors import CorpusError
from phonolid.common.files import read_text
from phonolid.corpus.delimited import NumberedRow, find_header, normalise_column_name, parse_spreadsheet_rows
from phonolid.corpus.fields import normalise_nfc
from phonolid.corpus.report import ValidationReport

WORD_COLUMNS = {"word", "words", "spelling", "orthography"}
PHONE_COLUMNS = {"phones", "phonemes", "pronunciation", "transcription", "ipa"}
_COMMENT_PATTERN = re.compile(r"\s*(;;;|#\s|#$)")
_VARIANT_NUMBER_PATTERN = re.compile(r"(?<=.)\([0-9]+\)$")  # as in CMUdict's "read(2)"
_PROBABILITY_PATTERN = re.compile(r"[0-9]+\.[0-9]+")  # the field before the phones in Kaldi's lexiconp.txt


def read_lexicon(path: str | Path) -> dict[str, tuple[str, ...]]:
    """Read a pronunciation lexicon.

    Args:
        path: A UTF-8 file, delimited by white space, tabs, semicolons or commas, with or without a header.

    Returns:
        The first listed pronunciation of each word. The words are case-folded and in Unicode NFC.

    Raises:
        CorpusError: If the lexicon is empty or has a malformed line.
    """
    path = Path(path)
    report = ValidationReport()
    lexicon: dict[str, tuple[str, ...]] = {}
    for line_number, (word, *cells) in _read_entries(path, report):
        with report.collect_errors(path, line_number):
            normalised_word = normalise_nfc(_VARIANT_NUMBER_PATTERN.sub("", word).casefold())
            lexicon.setdefault(normalised_word, _parse_phones(word, cells))
    if report.errors:
        raise CorpusError(report.errors[0])
    if not lexicon:
        raise CorpusError(f"{path}: the lexicon is empty. Write one word and its phones on each line.")
    return lexicon


def _parse_phones(word: str, cells: list[str]) -> tuple[str, ...]:
    """Return the phones in `cells`, which are the fields after `word`."""
    cell_phones = [[phone for phone in cell.split() if not _PROBABILITY_PATTERN.fullmatch(phone)] for cell in cells]
    phones = tuple(chain.from_iterable(cell_phones))
    if not word or not phones:
        entry = " ".join([word, *cells]).strip()
        raise CorpusError(f'expected a word and its phones, got "{entry}". Complete the line, or remove it.')
    # The phones must be all in one cell or one per cell. More words than phones indicates swapped columns.
    non_empty_cell_count = sum(map(bool, cell_phones))
    if 1 < non_empty_cell_count < len(phones) or len(word.split()) > len(phones):
        raise CorpusError(
            f'cannot determine which column holds the phones of "{word}". Add a header with "word" and "phones".'
        )
    return phones


def _read_entries(path: Path, report: ValidationReport) -> Iterator[NumberedRow]:
    """Yield the line number and fields of each entry. The first field is the word, and the others hold phones."""
    lines = ["" if _COMMENT_PATTERN.match(line) else line for line in read_text(path).split("\n")]
    if header := find_header(lines, _is_header):
        yield from _select_named_columns(parse_spreadsheet_rows(path, lines, *header, report))
    elif delimiter := _detect_delimiter(lines):
        yield from parse_spreadsheet_rows(path, lines, 0, delimiter, report)
    else:
        # A CSV reader would misread the double quote, which is a stress mark in SAMPA.
        for line_number, line in enumerate(lines, 1):
            fields = line.split()
            if fields and not _is_header([field.lower() for field in fields]):
                yield line_number, fields


def _is_header(column_names: list[str]) -> bool:
    return not WORD_COLUMNS.isdisjoint(column_names) and not PHONE_COLUMNS.isdisjoint(column_names)


def _select_named_columns(rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    """Use the header, which is the first of `rows`, to reduce each other row to its word and its phones."""
    _, header_cells = next(rows, (0, []))
    column_names = [normalise_column_name(cell) for cell in header_cells]
    for line_number, cells in rows:
        named_cells = list(zip_longest(column_names, cells, fillvalue=""))
        word = next((cell for name, cell in named_cells if name in WORD_COLUMNS), "")
        phones = next((cell for name, cell in named_cells if name in PHONE_COLUMNS), "")
        unnamed_cells = [cell for name, cell in named_cells if not name]  # The phones may continue, one per cell.
        yield line_number, [word, phones, *unnamed_cells]


def _detect_delimiter(lines: list[str]) -> str | None:
    """Return the semicolon, comma or tab that follows the word on more than half of the entries, or None."""
    entries = [line for line in lines if line.strip()]
    counts = {delimiter: sum(delimiter in entry.split()[0] for entry in entries) for delimiter in ";,"}
    counts["\t"] = sum("\t" in entry.rstrip() for entry in entries)
    return next((delimiter for delimiter, count in counts.items() if 2 * count > len(entries)), None)
