"""OpenSLR's crowdsourced Basque (76) and Spanish (61, 71 to 75): directories of WAV files with a `line_index.tsv`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from phonolid.audio.discovery import find_files
from phonolid.corpus.delimited import read_tsv_rows
from phonolid.corpus.fields import make_id
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance

# An id such as euf_01234_0123456789 starts with two letters for a language or a country, and one for the gender.
LANGUAGES_BY_PREFIX = {"eu": "eu"} | dict.fromkeys(["ar", "cl", "co", "pe", "pr", "ve", "es"], "es")


def scan_utterances(
    root: Path,
    report: ValidationReport,
    languages: Sequence[str] | None,
    *,
    codes: dict[str, str] | None = None,
    speaker_fields: int = 2,
) -> Iterator[Utterance]:
    """Yield the utterances of unpacked OpenSLR archives.

    Args:
        root: The directory that contains the archives' contents.
        report: Receives the errors.
        languages: Unused. The caller filters the utterances.
        codes: Additions to LANGUAGES_BY_PREFIX.
        speaker_fields: How many underscore-separated fields at the start of an id identify the speaker.
    """
    languages_by_prefix = LANGUAGES_BY_PREFIX | (codes or {})
    paths = find_files(root)
    audio_by_id = {path.stem: path for path in paths if path.suffix.lower() == ".wav"}
    text_by_id: dict[str, str] = {}
    for index_path in (path for path in paths if "line_index" in path.name and path.suffix == ".tsv"):
        for line_number, cells in read_tsv_rows(index_path, report):
            id_cell, *text_cells = filter(None, cells)  # Some rows have two consecutive tabs.
            if not re.fullmatch(r"\w+_\w+(\.wav)?", id_cell):
                message = "the row is not an id, a tab and a text. Use the index as it was released."
                report.add_error(index_path, line_number, message)
                continue
            clip_id = id_cell.removesuffix(".wav")
            text_by_id[clip_id] = text_cells[0] if text_cells else ""
            # An index that was downloaded separately, such as line_index_female.tsv, may list absent clips.
            if index_path.name == "line_index.tsv":
                audio_by_id.setdefault(clip_id, index_path.parent / f"{clip_id}.wav")

    for clip_id, path in audio_by_id.items():
        prefix = clip_id[:2]
        if prefix in languages_by_prefix:
            speaker = "_".join(clip_id.split("_")[:speaker_fields]) or None
            # Archives that are unpacked into one directory overwrite each other's index, so the text may be missing.
            text = text_by_id.get(clip_id) or None
            yield Utterance(make_id(clip_id), str(path), languages_by_prefix[prefix], speaker, text=text)
        elif clip_id in text_by_id:
            message = f'the language of "{clip_id}" is unknown. Add "{prefix}" to the option codes.'
            report.add_error(path.parent, None, message)
        else:
            report.skipped_counts["files that are in no index and have an unknown language"] += 1
