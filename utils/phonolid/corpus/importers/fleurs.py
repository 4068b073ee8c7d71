"""FLEURS: `<language>/{train,dev,test}.tsv`, with one audio directory for each subset."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from phonolid.corpus.delimited import read_tsv_rows, unquote_cell
from phonolid.corpus.fields import glob_nested, make_id, select_language_tables
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import STANDARD_SUBSETS, Utterance

LANGUAGES_BY_DIRECTORY = {"cmn_hans_cn": "zh-CN"}  # Any other directory, such as en_us, starts with its language code.


def scan_utterances(
    root: Path,
    report: ValidationReport,
    languages: Sequence[str] | None,
    *,
    audio_folder: str = "audio/{part}",
    codes: dict[str, str] | None = None,
) -> Iterator[Utterance]:
    """Yield the utterances of a FLEURS download.

    Args:
        root: The directory of a language, or one up to two levels above it.
        report: Receives the errors.
        languages: The languages to read. None reads all.
        audio_folder: The audio directory, relative to the language's. `{part}` stands for the subset.
        codes: The language name to use for a directory, by directory name.
    """
    languages_by_directory = LANGUAGES_BY_DIRECTORY | (codes or {})
    all_tables = {
        table: languages_by_directory.get(table.parent.name, table.parent.name.split("_")[0])
        for table in glob_nested(root, [f"{subset}.tsv" for subset in STANDARD_SUBSETS])
    }
    language_by_table = select_language_tables(root, all_tables, languages, "train.tsv, dev.tsv or test.tsv")
    audio_directories = {table: _find_audio_directory(table, audio_folder) for table in language_by_table}
    directories_with_audio = {table.parent for table in language_by_table if audio_directories[table]}
    for directory in sorted({table.parent for table in language_by_table} - directories_with_audio):
        message = "no subset has audio. Unpack audio/test.tar.gz, or the archive of another subset, in audio/."
        report.add_error(directory, None, message)

    for table, language in language_by_table.items():
        audio_directory = audio_directories[table]
        if audio_directory is None:
            report.skipped_counts[f"{table.stem} subsets whose audio is missing or not unpacked"] += 1
            continue
        for line_number, cells in read_tsv_rows(table, report):
            if len(cells) < 3 or not cells[1]:
                message = "the row lacks a file name or a text. Use the table as it was released."
                report.add_error(table, line_number, message)
                continue
            # The first column identifies the sentence, which several speakers read. No column identifies the speaker.
            path = audio_directory / cells[1]
            text = unquote_cell(cells[2]) or None
            yield Utterance(make_id(language, path.stem), str(path), language, text=text, part=table.stem)


def _find_audio_directory(table: Path, directory_template: str) -> Path | None:
    """An archive unpacks to a directory named after its subset, which may also be directly beside the table."""
    candidates = (table.parent / template.replace("{part}", table.stem) for template in (directory_template, "{part}"))
    return next(filter(Path.is_dir, candidates), None)
