"""Parsing and checking the values that several corpus formats share: ids, languages, times, channels and paths."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from phonolid.common.errors import CorpusError
from phonolid.common.language_codes import find_language, merge_language_names
from phonolid.corpus.report import InvalidSegmentError, ValidationReport

CHANNELS_BY_NAME = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}
END_OF_RECORDING = -1  # Kaldi's end time for a segment that extends to the end of its recording.
MAX_TIME_SECONDS = 1e9


def normalise_nfc(text: str) -> str:
    """Return `text` in Unicode normalisation form C, in which accents are precomposed."""
    return unicodedata.normalize("NFC", text)


def make_id(*components: str) -> str:
    """Join `components` with hyphens, and replace whitespace and undecodable bytes with underscores."""
    return re.sub(r"[\s\ud800-\udfff]", "_", normalise_nfc("-".join(components)))


def make_ids_from_paths(paths: list[tuple[str, ...]]) -> list[str]:
    """Return an id for each tuple of path components: its directories and stem, with `~N` appended to duplicates."""
    ids = [make_id(*components[:-1], Path(components[-1]).stem) for components in paths]
    total_counts = Counter(ids)
    running_counts = Counter[str]()
    for index, base_id in enumerate(ids):
        if total_counts[base_id] > 1:
            running_counts[base_id] += 1
            ids[index] = f"{base_id}~{running_counts[base_id]}"
    return ids


def glob_nested(root: Path, patterns: Sequence[str]) -> list[Path]:
    """Return the sorted matches in `root` or, if there are none, one or two levels below it, where archives unpack."""
    matches = {path for pattern in patterns for path in root.glob(pattern)}
    if not matches:
        prefixes = ("[!._]*/", "[!._]*/[!._]*/")
        matches = {path for prefix in prefixes for pattern in patterns for path in root.glob(prefix + pattern)}
    return sorted(matches)


def match_languages(names: Iterable[str], languages: Sequence[str] | None) -> dict[str, str]:
    """Map each of a corpus's language names that is requested to the name that its utterances get.

    Args:
        names: The language names in the corpus.
        languages: The requested languages, whose spelling is used. None requests all languages.
    """
    if languages is None:
        return merge_language_names(names)
    merged_names = merge_language_names(names, languages)
    return {name: merged_name for name, merged_name in merged_names.items() if merged_name in languages}


def check_languages_present(root: Path, languages: Sequence[str] | None, names: Collection[str]) -> None:
    """Raise CorpusError if one of the requested `languages` matches none of the corpus's `names`."""
    if languages is None:
        return
    matched_languages = set(match_languages(names, languages).values())
    # A language that is requested twice, as `es` and `spa`, is matched under only one of those names.
    missing = [f'"{language}"' for language in languages if not find_language(language, matched_languages)]
    if missing:
        raise CorpusError(f"{root}: unknown language {', '.join(missing)}. Choose from: {', '.join(sorted(names))}.")


def select_language_tables(
    root: Path, language_by_table: dict[Path, str], languages: Sequence[str] | None, table_description: str
) -> dict[Path, str]:
    """Return the entries of `language_by_table` whose language is requested.

    Raises:
        CorpusError: There are no tables, or a requested language has none.
    """
    if not language_by_table:
        raise CorpusError(
            f"{root}: no directory contains {table_description}. Specify the parent of the language directories."
        )
    check_languages_present(root, languages, set(language_by_table.values()))
    selected_names = match_languages(language_by_table.values(), languages)
    return {table: name for table, name in language_by_table.items() if name in selected_names}


def check_language_names(occurrences: Iterable[tuple[str, Path, int | None]], report: ValidationReport) -> None:
    """Report language names that are not UTF-8, or that differ from another only in case or surrounding spaces.

    Args:
        occurrences: Each language name, with the file and line in which it occurs.
        report: Receives the errors.
    """
    first_spellings: dict[str, str] = {}
    for language, path, line in occurrences:
        if re.search("[\ud800-\udfff]", language):
            report.add_error(path, line, "the language name is not UTF-8. Rename it.")
            continue
        first_spelling = first_spellings.setdefault(language.strip().casefold(), language)
        if first_spelling != language:
            message = f'language "{language}" is spelled "{first_spelling}" elsewhere. Use one spelling.'
            report.add_error(path, line, message)


def parse_seconds(value: str) -> float:
    """Parse a time in seconds. Raise InvalidSegmentError if it is not a number of plausible magnitude."""
    try:
        seconds = float(value)
    except ValueError:
        seconds = math.nan
    if not abs(seconds) < MAX_TIME_SECONDS:  # The negated form also catches NaN.
        raise InvalidSegmentError(f'"{value}" is not a time. Write a number of seconds, such as 12.5.')
    return seconds


def validate_segment_times(start: float, end: float | None) -> tuple[float, float | None]:
    """Return a segment's start and end in seconds, with END_OF_RECORDING converted to None.

    Raises:
        InvalidSegmentError: The start is negative, or is not before the end.
    """
    if end == END_OF_RECORDING:
        end = None
    if start < 0:
        raise InvalidSegmentError(f"the start, {start:g} s, is negative. Correct the times.")
    if end is not None and end <= start:
        raise InvalidSegmentError(f"the start, {start:g} s, is not before the end, {end:g} s. Correct the times.")
    return start, end


def parse_channel(value: str) -> int:
    """Parse a channel number from 1, or a name in CHANNELS_BY_NAME. Raise InvalidSegmentError for anything else."""
    if match := re.fullmatch(r"0*([1-9][0-9]{0,2})([.,]0*)?", value):
        return int(match[1])
    if value.lower() in CHANNELS_BY_NAME:
        return CHANNELS_BY_NAME[value.lower()]
    raise InvalidSegmentError(f'"{value}" is not a channel. Count channels from 1, or write A or B.')


def resolve_listed_path(listed_path: str, *base_directories: Path) -> Path:
    """Resolve a path from a list or table against the first base directory in which it exists.

    Lists are copied between operating systems, so backslash separators and both Unicode normalisation forms are tried.

    Returns:
        The existing path or, if there is none, `listed_path` under the first base directory.
    """
    for base_directory in base_directories:
        for spelling in (listed_path, listed_path.replace("\\", "/")):
            if path := _find_existing_path(base_directory / spelling):
                return path
    return base_directories[0] / listed_path


def _find_existing_path(path: Path) -> Path | None:
    try:
        if path.exists():
            return path
        parent = None if str(path).isascii() else _find_existing_path(path.parent)
        if parent is None:
            return None
        candidates = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
        return next(filter(Path.exists, candidates), None)
    except OSError:  # The name is too long for the file system.
        return None
