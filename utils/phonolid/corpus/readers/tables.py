"""The layouts that `train` reads, as items. CSV manifests and Kaldi data directories need no labels."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from phonolid.audio import is_command
from phonolid.corpus import kaldi
from phonolid.corpus.importers import manifest
from phonolid.corpus.importing import FORMATS, detect_published_format, scan_corpus
from phonolid.corpus.items import Item
from phonolid.corpus.readers.lines import check_line_lengths
from phonolid.corpus.reading import sort_by_recording
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance

ERROR_LOCATION = re.compile(r"(.*?(?:, line ([0-9]+))?): ")  # The prefix of a message in a ValidationReport.


def read_table_items(path: Path) -> list[Item]:
    """Return an item for each row of a CSV or TSV manifest, in the order of the file."""
    check_line_lengths(path)
    report = ValidationReport()
    rows = manifest.scan_unlabelled_rows(path, report)
    items = [Item.from_utterance(utterance, path, line_number=line_number) for line_number, utterance in rows]
    return sorted([*items, *_convert_errors(report, path)], key=lambda item: item.line_number or 0)


def read_kaldi_items(path: Path, *, allow_commands: bool = False) -> list[Item]:
    """Return an item for each utterance of a Kaldi data directory, given the directory or its wav.scp."""
    directory = path if path.is_dir() else path.parent
    for name in ("wav.scp", "segments", *kaldi.UTTERANCE_FIELDS_BY_FILE):
        if (directory / name).is_file():
            check_line_lengths(directory / name)
    report = ValidationReport()
    items = [
        Item.from_utterance(utterance, directory, is_trusted_command=allow_commands and is_command(utterance.audio))
        for utterance in _group_by_recording(kaldi.scan_unlabelled_utterances(directory, report))
    ]
    return [*items, *_convert_errors(report, directory)]


def read_imported_items(path: Path, format: str) -> list[Item]:
    """Return an item for each utterance that the importer `format` finds, which is what `train` would use."""
    report = ValidationReport()
    utterances = scan_corpus(path, format, report, languages=None, tiers=None, options={})
    report.log_skipped(path)
    items = [Item.from_utterance(utterance, path) for utterance in _group_by_recording(utterances)]
    return [*items, *_convert_errors(report, path)]


def add_corpus_ids(directory: Path, items: list[Item]) -> list[Item]:
    """Return the files `items` of `directory` with their ids and labels, if it is a published corpus."""
    format = detect_published_format(directory)
    if format in (None, "kaldi"):
        return items
    report = ValidationReport()
    utterances: dict[Path, Utterance] = {}
    with report.collect_errors():  # Every file is identified, so an error in the tables only costs some ids.
        for utterance in FORMATS[str(format)](directory, report, None):
            utterances[Path(utterance.audio)] = utterance

    def add_id(item: Item) -> Item:
        utterance = utterances.get(Path(item.path))
        if utterance is None:
            return item
        return replace(item, id=utterance.id, language=utterance.language, speaker=utterance.speaker)

    return list(map(add_id, items))


def _group_by_recording(utterances: Iterable[Utterance]) -> list[Utterance]:
    """Make the segments of each recording consecutive, so that it is decoded once. Other corpora keep their order."""
    utterances = list(utterances)
    has_segments = any(utterance.start or utterance.end for utterance in utterances)
    return sort_by_recording(utterances) if has_segments else utterances


def _convert_errors(report: ValidationReport, source_path: Path) -> Iterator[Item]:
    for message in report.errors:
        match = ERROR_LOCATION.match(message)
        line_number = int(match[2]) if match and match[2] else None
        yield Item.from_error(match[1] if match else str(source_path), message, source_path, line_number=line_number)
