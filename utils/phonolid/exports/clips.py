"""Export of each language's speech as WAV clips, with a manifest."""

import io
import ntpath
import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile

from phonolid.audio import DecodeReport
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import OutputError, PhonolidError
from phonolid.common.files import shorten_file_name, translate_write_errors, write_atomically
from phonolid.common.outputs import generate_numbered_paths, lock_output
from phonolid.common.progress import logger
from phonolid.common.row_files import CsvFile, Fields, Row, contains_undecodable_bytes
from phonolid.corpus import Utterance, load_samples
from phonolid.inference.results import Answer, Segment

MANIFEST_NAME = "manifest.tsv"
TIME_COLUMN = "place_in_source"  # A manifest with this column was written by `cut_clips`.
MANIFEST_COLUMNS = ("path", "language", "confidence", "source", TIME_COLUMN)
MAX_NAME_LENGTH = 100  # Characters of a recording or language name that are used in a path.


def cut_clips(
    folder: str | Path,
    answer: Answer,
    recording: str | Path,
    *,
    channel: int | None = None,
    track: int | None = None,
    source: str | Path | None = None,
) -> list[Path]:
    """Write each segment that has a language to `folder/<language>/*.wav`, and list it in `folder/manifest.tsv`.

    No file is replaced, and no clip or row is repeated, even if a clip was moved to another language's directory.
    Repeating an interrupted call adds whatever is missing. If `manifest.tsv` is the user's own file, the rows are
    written to `manifest-2.tsv`.

    Args:
        folder: The output directory, which is created if necessary.
        answer: The result of identifying `recording`.
        recording: The recording, which names the clips.
        channel: The channel that was identified, counting from 1.
        track: The audio track that was identified, counting from 1.
        source: The file to read the audio from, if `recording` was a pipe.

    Returns:
        The path of each clip, ordered by channel and then by time.

    Raises:
        AudioError: The recording cannot be read.
        OutputError: A clip or the manifest cannot be written.
    """
    segments = [segment for segment in answer.timeline if segment.language]
    segments.sort(key=lambda segment: segment.channel or 0)
    audio_path = str(source or recording)
    utterances = [
        Utterance("", audio_path, segment.label, None, segment.start, segment.end, segment.channel or channel)
        for segment in segments
    ]
    output_directory = Path(folder)
    clip_directory = _get_clip_directory(output_directory.resolve())
    loaded_samples = load_samples(utterances, SAMPLE_RATE, track=track, report=DecodeReport())
    clip_paths = []
    for segment, (_, samples) in zip(segments, loaded_samples, strict=True):
        if isinstance(samples, PhonolidError):
            raise samples
        clip_paths.append(output_directory / clip_directory.add_clip(Path(recording), segment, _encode_wav(samples)))
    return clip_paths


class _ClipDirectory:
    """A directory of clips and its manifest, which is parsed again only when something else changes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._manifests: dict[Path, CsvFile] = {}
        self._indexed_manifest: CsvFile | None = None
        self._rows_by_clip_name: dict[str, Row] = {}

    def add_clip(self, recording: Path, segment: Segment, wav_bytes: bytes) -> Path:
        """Store a clip and its row unless they exist, and return the clip's path relative to the directory."""
        fields = {
            "language": segment.label,
            "confidence": segment.confidence,
            "source": str(recording.resolve()).encode(errors="replace").decode(),
            TIME_COLUMN: f"{segment.start} to {segment.end} s",
        }
        with lock_output(self._path / MANIFEST_NAME), translate_write_errors(self._path):
            manifest = self._load_manifest()
            requested_path = self._path / _make_safe_name(segment.label) / _make_clip_name(recording, segment)
            clip_path = self._choose_clip_path(requested_path, wav_bytes, manifest, fields)
            if not clip_path.exists():
                with translate_write_errors(clip_path), write_atomically(clip_path) as temporary_path:
                    temporary_path.write_bytes(wav_bytes)
            relative_path = clip_path.relative_to(self._path)
            fields["path"] = relative_path.as_posix()
            if manifest.complete_partial_row([manifest.format_row(fields)]):
                self._index_rows(manifest)
            clip_name = _normalise_clip_name(clip_path.name)
            if clip_name not in self._rows_by_clip_name:
                self._rows_by_clip_name[clip_name] = manifest.append_row(fields)
        return relative_path

    def _load_manifest(self) -> CsvFile:
        """Return the first manifest that is new or was written by `cut_clips`, and index its rows."""
        for path in generate_numbered_paths(self._path / MANIFEST_NAME):
            manifest = self._manifests.setdefault(path, CsvFile(path, MANIFEST_COLUMNS, "\t"))
            was_reloaded = manifest.reload_if_changed()
            if not was_reloaded and manifest is self._indexed_manifest:
                break
            if was_reloaded and contains_undecodable_bytes(manifest.text):
                del self._manifests[path]
                raise OutputError(f"{path}: not UTF-8 text. The file was not changed. Save it again as UTF-8.")
            if not manifest.columns and not manifest.text:
                manifest.write_header()
            if TIME_COLUMN in manifest.columns:
                if path.name != MANIFEST_NAME and manifest is not self._indexed_manifest:
                    logger.warning("%s has other columns, so the clips are listed in %s.", MANIFEST_NAME, path)
                self._index_rows(manifest)
                break
        return manifest

    def _index_rows(self, manifest: CsvFile) -> None:
        self._indexed_manifest = manifest
        self._rows_by_clip_name = {_normalise_clip_name(row.key): row for row in manifest.rows}

    def _choose_clip_path(self, requested_path: Path, wav_bytes: bytes, manifest: CsvFile, fields: Fields) -> Path:
        """Return the existing clip with this content, in any language's directory, or else an unused path."""
        language_directories = [path for path in self._path.iterdir() if path.is_dir()]
        for candidate in generate_numbered_paths(requested_path):
            existing_paths = list(_find_existing_paths(language_directories, candidate.name))
            for path in existing_paths:
                if path.read_bytes() == wav_bytes:
                    return path
            if not existing_paths and self._is_name_available(candidate.name, manifest, fields):
                break
        return candidate

    def _is_name_available(self, clip_name: str, manifest: CsvFile, fields: Fields) -> bool:
        """Return false if `clip_name` belongs to a deleted clip of another segment, whose row is still listed."""
        row = self._rows_by_clip_name.get(_normalise_clip_name(clip_name))
        if row is None:
            return True
        row_fields = manifest.parse_row(row)
        columns = row_fields.keys() & {"language", "source", TIME_COLUMN}
        return all(row_fields[column].strip() == fields[column] for column in columns)


@lru_cache(maxsize=1)
def _get_clip_directory(path: Path) -> _ClipDirectory:
    """Reuse the last directory, so that a batch does not parse the whole manifest for each recording."""
    return _ClipDirectory(path)


def _find_existing_paths(directories: list[Path], name: str) -> Iterator[Path]:
    return (directory / name for directory in directories if (directory / name).exists())


def _normalise_clip_name(path: str) -> str:
    """Return the file name in `path`, independent of directory separators and of Unicode form."""
    return unicodedata.normalize("NFC", ntpath.basename(path.strip()))


def _encode_wav(samples: np.ndarray) -> bytes:
    """Return `samples` as a 16-bit WAV file, scaled down if they would clip."""
    wav_file = io.BytesIO()
    soundfile.write(wav_file, samples / max(1, abs(samples).max(initial=0)), SAMPLE_RATE, format="WAV")
    return wav_file.getvalue()


def _make_clip_name(recording: Path, segment: Segment) -> str:
    channel_suffix = f"_{segment.channel}" if segment.channel else ""
    return f"{_make_safe_name(recording.stem)}_{round(1000 * segment.start):08d}{channel_suffix}.wav"


def _make_safe_name(name: str) -> str:
    """Return `name` as a valid file name that is neither hidden nor a spreadsheet formula."""
    safe_name = re.sub(r'[\x00-\x1f/\\:*?"<>|\ud800-\udfff]|^[.=+@-]', "_", name)[:MAX_NAME_LENGTH]
    if sys.platform == "win32" and ntpath.isreserved(safe_name):  # Some language codes, such as "con", are devices.
        safe_name = f"_{safe_name}_"
    return shorten_file_name(safe_name)
