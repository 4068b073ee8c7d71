"""Finding the audio files in a directory tree."""

import os
import re
from pathlib import Path

from phonolid.common.errors import AudioError

# For a container in which the other files are arbitrary metadata, such as a WebDataset sample.
AUDIO_SUFFIXES = frozenset(
    re.findall(
        r"\S+",
        """
        .wav .wave .flac .mp3 .ogg .oga .opus .m4a .aac .wma .aif .aiff .aifc .au .caf .amr .sph .w64 .wv .ape .gsm
        .ac3 .mka .ul .al .ses .audio .webm .mp4 .mkv .mov .avi .3gp
        """,
    )
)
# This is a deny list, because an allow list would silently omit audio files with unusual extensions.
NON_AUDIO_SUFFIXES = frozenset(
    re.findall(
        r"\S+",
        """
        .txt .text .md .rst .log .csv .tsv .json .jsonl .yaml .yml .toml .xml .html .htm .ini .cfg .conf .lst .scp
        .lab .phn .wrd .trn .trs .stm .ctm .rttm .textgrid .eaf .cha .srt .vtt .lrc .seo .ptlola .arpa
        .pfsx .phonolid .lock
        .m3u .m3u8 .pls .cue .nfo .url .lnk .db .md5 .sha256 .asd .pkf .reapeaks .aup .aup3
        .jpg .jpeg .png .gif .bmp .tif .tiff .webp .heic .svg .ico .pdf .doc .docx .odt .rtf .xls .xlsx .ods .pptx
        .zip .tar .gz .tgz .bz2 .xz .7z .rar .py .pyc .sh .bat .exe .ipynb .npy .npz .ark .pkl .parquet .batch
        """,
    )
)
NON_AUDIO_NAMES = frozenset({"readme", "license", "licence", "copying", "notice", "changelog", "icon\r"})
BACKUP_NAME_PATTERN = re.compile(r"~$|\.eaf\.")  # The backups of text editors and of ELAN.
SYSTEM_DIRECTORY_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def find_audio_files(directory: str | Path) -> list[Path]:
    """Return those results of `find_files` whose names do not identify them as something other than audio."""
    return [path for path in find_files(directory) if _may_be_audio(path)]


def find_files(directory: str | Path) -> list[Path]:
    """Return all non-hidden files under `directory`, sorted.

    Symbolic links are followed, and each directory is visited once.

    Raises:
        AudioError: A directory does not exist or cannot be listed.
    """
    paths: list[Path] = []
    visited_directories = set()
    for parent, directory_names, file_names in os.walk(directory, onerror=_raise_listing_error, followlinks=True):
        parent_path = Path(parent)
        resolved_path = parent_path.resolve()
        if resolved_path in visited_directories:
            directory_names.clear()
            continue
        visited_directories.add(resolved_path)
        directory_names[:] = sorted(name for name in directory_names if not is_hidden(name))
        paths += (parent_path / name for name in file_names if not is_hidden(name))
    return sorted(paths)


def is_hidden(name: str) -> bool:
    """Return whether a file or directory name is hidden, or belongs to the operating system."""
    return name.startswith(".") or name in SYSTEM_DIRECTORY_NAMES


def _may_be_audio(path: Path) -> bool:
    name = path.name.lower()
    return not (
        path.suffix.lower() in NON_AUDIO_SUFFIXES or name in NON_AUDIO_NAMES or BACKUP_NAME_PATTERN.search(name)
    )


def _raise_listing_error(error: OSError) -> None:
    raise AudioError(f"{error.filename}: {error.strerror}. Specify a readable directory.")
