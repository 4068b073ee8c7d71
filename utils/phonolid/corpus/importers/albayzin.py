"""The Albayzin phonetic corpus of Spanish: `Albayzin1/CF/SUB_APRE/<speaker>/*.SES`, in upper or lower case."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from phonolid.audio.discovery import find_files
from phonolid.corpus.fields import make_id, normalise_nfc
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance

SUBSETS_BY_DIRECTORY = {"SUB_APRE": "train", "SUB_PRUE": "dev"}
ACCENTS_BY_ESCAPE = {"'": "\N{COMBINING ACUTE ACCENT}", "~": "\N{COMBINING TILDE}"}
ESCAPED_LETTER = re.compile(r"'[aeiou]|~n", re.IGNORECASE)
# In a SAM label file, the text follows the fifth comma of the LBR: line, and continues on EXT: lines.
TRANSCRIPT_PATTERN = re.compile(r"^LBR:(?:[^,\n]*,){5}(.*(?:\nEXT:.*)*)", re.MULTILINE)


def scan_utterances(
    root: Path,
    report: ValidationReport,
    languages: Sequence[str] | None,
    *,
    subcorpus: str = "CF",
    escapes: dict[str, str] | None = None,
) -> Iterator[Utterance]:
    """Yield the utterances of Albayzin.

    Args:
        root: The directory that contains the discs.
        report: Receives the errors.
        languages: Unused, since the corpus has one language.
        subcorpus: The parent directory of SUB_APRE and SUB_PRUE.
        escapes: The letter for each escape sequence in the transcripts, other than those like 'a and ~n.
    """
    paths = {(path.parent, path.name.upper()): path for path in find_files(root)}
    for (speaker_directory, file_name), path in paths.items():
        if not file_name.endswith(".SES"):
            continue
        subset_directory = speaker_directory.parent
        subset = SUBSETS_BY_DIRECTORY.get(subset_directory.name.upper())
        if subset is None or subset_directory.parent.name.upper() != subcorpus.upper():
            report.skipped_counts[f"recordings outside {subcorpus}/SUB_APRE and {subcorpus}/SUB_PRUE"] += 1
            continue
        stem = file_name.removesuffix(".SES")
        label_path = paths.get((speaker_directory, f"{stem}.SEO"))
        if label_path is None:
            report.skipped_counts["transcripts whose .SEO file is missing"] += 1
        text = _read_transcript(label_path, escapes or {}, report) if label_path else None
        yield Utterance(make_id(stem), str(path), "es", speaker_directory.name.upper(), text=text, part=subset)


def _read_transcript(label_path: Path, escapes: dict[str, str], report: ValidationReport) -> str | None:
    try:
        content = label_path.read_text(encoding="latin-1")
    except OSError as error:
        report.add_error(label_path, None, f"{error.strerror}. Copy the file again.")
        return None
    match = TRANSCRIPT_PATTERN.search(content)
    if match is None:
        report.add_error(label_path, None, "no LBR: line has text after a fifth comma. Copy the file again.")
        return None
    text = " ".join(match[1].replace("\nEXT:", " ").split())
    for escape, letter in escapes.items():
        text = text.replace(escape, letter)
    return normalise_nfc(ESCAPED_LETTER.sub(_unescape_letter, text)) or None


def _unescape_letter(match: re.Match[str]) -> str:
    return match[0][1] + ACCENTS_BY_ESCAPE[match[0][0]]
