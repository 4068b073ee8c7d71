"""Readers of time-aligned annotations: ELAN (EAF), Praat (TextGrid), RTTM and Kaldi segments files."""

from pathlib import Path

from phonolid.common.errors import AnnotationError
from phonolid.corpus.annotations.eaf import read_eaf_annotations
from phonolid.corpus.annotations.segment_lists import read_segment_list
from phonolid.corpus.annotations.textgrid import read_textgrid_annotations
from phonolid.corpus.annotations.tiers import Annotations

EAF_SUFFIX = ".eaf"
TEXTGRID_SUFFIX = ".textgrid"
SINGLE_RECORDING_SUFFIXES = (EAF_SUFFIX, TEXTGRID_SUFFIX)  # lower case; RTTM and Kaldi files can list many recordings


def read_annotations(path: Path) -> Annotations:
    """Read an EAF file or a TextGrid, by suffix, or any other file as RTTM or Kaldi segments.

    Raises:
        AnnotationError: The file is missing, unreadable or malformed.
    """
    if not path.is_file():
        raise AnnotationError(f"{path}: no such file. Check the path.")
    suffix = path.suffix.lower()
    if suffix == EAF_SUFFIX:
        return read_eaf_annotations(path)
    if suffix == TEXTGRID_SUFFIX:
        return read_textgrid_annotations(path)
    return read_segment_list(path)
