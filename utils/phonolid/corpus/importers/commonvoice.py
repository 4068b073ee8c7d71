"""Mozilla Common Voice: scripted speech in `<locale>/clips/`, and Spontaneous Speech in `audios/`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from phonolid.corpus.delimited import read_tsv_rows, unquote_cell
from phonolid.corpus.fields import glob_nested, make_id, normalise_nfc, resolve_listed_path, select_language_tables
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import STANDARD_SUBSETS, Utterance

# The locale follows this prefix in the file name. The table's `language` column has a name instead of a code.
SPONTANEOUS_TABLE_PREFIX = "ss-corpus-"
LANGUAGE_MISMATCH_TAG = "dataset-language-audio-mismatch"
SINGLE_WORD_SEGMENT = "benchmark"  # Releases call it "Benchmark" or "Singleword Benchmark".
NON_SPEECH_TAG = re.compile(r"\[[^\]]*\]")  # For example, [noise].


def scan_utterances(
    root: Path, report: ValidationReport, languages: Sequence[str] | None, *, table: str | list[str] | None = None
) -> Iterator[Utterance]:
    """Yield the utterances of a Common Voice download.

    Args:
        root: The directory of a locale, or one up to two levels above it.
        report: Receives the errors.
        languages: The languages to read. None reads all.
        table: The file name of the clip table, or several. train.tsv, dev.tsv and test.tsv also set the subset.
    """
    table_names = [table] if isinstance(table, str) else table or ["validated.tsv"]
    locale_by_table = _find_scripted_tables(root, table_names[:1])
    if table is None:
        for path in glob_nested(root, [f"{SPONTANEOUS_TABLE_PREFIX}*.tsv"]):
            locale_by_table[path] = path.stem.removeprefix(SPONTANEOUS_TABLE_PREFIX)
        if not locale_by_table:  # Some downloads lack validated.tsv.
            locale_by_table = _find_scripted_tables(root, [f"{subset}.tsv" for subset in STANDARD_SUBSETS])
    for first_table, locale in select_language_tables(root, locale_by_table, languages, table_names[0]).items():
        if first_table.name.startswith(SPONTANEOUS_TABLE_PREFIX):
            yield from _read_spontaneous_table(first_table, locale, report)
        else:
            for path in [first_table, *map(first_table.with_name, table_names[1:])]:
                yield from _read_scripted_table(path, locale, report)


def _find_scripted_tables(root: Path, table_names: list[str]) -> dict[Path, str]:
    return {path: normalise_nfc(path.parent.name) for path in glob_nested(root, table_names)}


def _read_rows(table: Path, file_column: str, report: ValidationReport) -> Iterator[dict[str, str]]:
    rows = read_tsv_rows(table, report)
    line_number, header = next(rows, (1, []))
    header = [name.lower() for name in header]
    if file_column not in header or "client_id" not in header:
        message = f"the header must contain client_id and {file_column}. Use the table as it was released."
        report.add_error(table, line_number, message)
        return
    for line_number, cells in rows:
        row = dict(zip(header, cells, strict=False))
        if row.get(file_column):
            yield row
        else:
            report.add_error(table, line_number, f"the {file_column} cell is empty. Correct or remove the row.")


def _read_spontaneous_table(table: Path, locale: str, report: ValidationReport) -> Iterator[Utterance]:
    rows = list(_read_rows(table, "audio_file", report))
    # Only transcribed recordings have a subset. The others take their speaker's, to keep the split speaker-disjoint.
    subset_by_speaker = {row.get("client_id"): row["split"] for row in rows if row.get("split") in STANDARD_SUBSETS}
    for row in rows:
        if LANGUAGE_MISMATCH_TAG in row.get("quality_tags", ""):
            report.skipped_counts["recordings tagged as another language"] += 1
            continue
        path = table.parent / "audios" / row["audio_file"]
        speaker = row.get("client_id") or None
        text = " ".join(NON_SPEECH_TAG.sub(" ", row.get("transcription", "")).split()) or None
        subset = row.get("split")
        if subset not in STANDARD_SUBSETS:
            subset = subset_by_speaker.get(speaker) if speaker else None
        yield Utterance(make_id(path.stem), str(path), locale, speaker, text=text, style="spontaneous", part=subset)


def _read_scripted_table(table: Path, locale: str, report: ValidationReport) -> Iterator[Utterance]:
    subset = table.stem if table.stem in STANDARD_SUBSETS else None
    for row in _read_rows(table, "path", report):
        if SINGLE_WORD_SEGMENT in row.get("segment", "").lower():
            report.skipped_counts["single words of the Benchmark segment"] += 1
            continue
        path = table.parent / "clips" / row["path"]
        if not path.suffix:  # The first release lists clips without their extension.
            path = path.with_suffix(".mp3")
        audio = path if row["path"].isascii() else resolve_listed_path(path.name, path.parent)
        text = row.get("sentence", "")
        # Old releases apply CSV quoting to a sentence with quotes. In new releases, quotes belong to the sentence.
        if '""' in text:
            text = unquote_cell(text)
        speaker = row.get("client_id") or None
        yield Utterance(make_id(path.stem), str(audio), locale, speaker, text=text or None, part=subset)
