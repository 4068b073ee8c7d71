"""Finding the annotation file that belongs to a recording."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from phonolid.audio import get_audio_duration
from phonolid.audio.discovery import find_audio_files, find_files
from phonolid.common.errors import AnnotationError, AudioError
from phonolid.corpus.annotations import EAF_SUFFIX, SINGLE_RECORDING_SUFFIXES, read_annotations
from phonolid.corpus.annotations.pairing import (
    PathIndex,
    find_matching_medium,
    find_medium_file,
    get_recording_name,
    is_same_recording,
)
from phonolid.corpus.annotations.segment_lists import RTTM_SUFFIX
from phonolid.corpus.annotations.tiers import Annotations

MAX_CANDIDATE_COUNT = 8  # equally plausible annotation files that are read to find the one that links a recording
MAX_DURATION_DIFFERENCE_SECONDS = 1.0  # between a recording and a converted or denoised copy of it


class RecordingOwnership:
    """Decides which of several recordings with the same name an annotation file refers to."""

    def __init__(self, get_recordings: Callable[[], Sequence[Path]]) -> None:
        self._get_recordings = get_recordings

    @cached_property
    def _index(self) -> PathIndex:
        return PathIndex.from_recordings(self._get_recordings())

    def find_competitor(self, recording: Path, name: str, annotation_path: Path) -> Path | None:
        """Return another recording called `name` that matches the annotation file's directory at least as well."""
        if annotation_path.parent.resolve() == recording.parent.resolve():
            return None
        nearest = self._index.find_nearest([name], annotation_path.parent)[:MAX_CANDIDATE_COUNT]
        return next((path for path in nearest if not is_same_recording(path, recording)), None)


class AnnotationDirectory:
    """A directory tree of annotation files. A look-up takes a time that does not depend on their number."""

    def __init__(self, directory: Path, recordings: Sequence[Path]) -> None:
        """`recordings` lists all recordings that will be looked up, where that is known."""
        self._directory = directory
        self._ownership = RecordingOwnership(lambda: [*recordings, *find_audio_files(directory)])

    @cached_property
    def _paths(self) -> list[Path]:
        suffixes = (*SINGLE_RECORDING_SUFFIXES, RTTM_SUFFIX)
        return [path for path in find_files(self._directory) if path.suffix.lower() in suffixes]

    @cached_property
    def _stem_index(self) -> PathIndex:
        return PathIndex((path.stem, path) for path in self._paths)

    @cached_property
    def _timeline_index(self) -> PathIndex:
        """The files that phonolid has written, which are used only where the user has none."""
        return PathIndex((get_recording_name(path), path) for path in self._paths if ".languages" in path.stem)

    @cached_property
    def _paths_by_link(self) -> dict[Path | str, list[Path]]:
        """The EAF files by each medium that they link: by its resolved path or, if it has moved, by its name."""
        paths_by_link = defaultdict(list)
        for path in self._paths:
            if path.suffix.lower() == EAF_SUFFIX:
                with suppress(AnnotationError):  # a malformed file affects only the recording that it is named after
                    for link in _list_links(read_annotations(path)):
                        paths_by_link[link].append(path)
        return dict(paths_by_link)

    @cached_property
    def _moved_link_index(self) -> PathIndex:
        links = self._paths_by_link.items()
        return PathIndex((link, path) for link, paths in links if isinstance(link, str) for path in paths)

    def find_annotations(self, recording: Path) -> Annotations:
        """Read the file that is named after `recording`, or else the EAF file that links it.

        Raises:
            AnnotationError: No file, or more than one, belongs to `recording`, or its file is malformed.
        """
        names = (recording.name, recording.stem)
        searches: list[Callable[[], Sequence[Path]]] = [
            lambda: self._stem_index.find_nearest(names, recording.parent),
            lambda: self._timeline_index.find_nearest(names, recording.parent),
            lambda: self._paths_by_link.get(recording.resolve(), []),
            lambda: self._moved_link_index.find_nearest([recording.name], recording.parent),
        ]
        reasons = []
        for search in searches:
            paths = search()
            if len(paths) > MAX_CANDIDATE_COUNT:
                reasons.append(f"{len(paths)} files in other directories have its name")
                continue
            matches = []
            for annotations in map(read_annotations, paths):
                other_recording = self._find_other_recording(annotations, recording)
                if other_recording:
                    reasons.append(f"{annotations.path} matches {other_recording}")
                else:
                    matches.append(annotations)
            if len(matches) > 1:
                raise AnnotationError(
                    f"{recording}: both {matches[0].path} and {matches[1].path} annotate it. "
                    "Remove one, or pass the file instead of the directory."
                )
            if matches:
                return matches[0]
        reason = f" ({reasons[0]})" if reasons else ""
        raise AnnotationError(
            f"{self._directory}: no annotation file belongs to {recording}{reason}. "
            "Put one with the recording's name beside it."
        )

    def _find_other_recording(self, annotations: Annotations, recording: Path) -> Path | None:
        """Return the recording that `annotations` belongs to instead of `recording`, or None."""
        medium = find_matching_medium(annotations, recording)
        if medium is None:
            linked_file = _find_linked_file(annotations)
            if linked_file:
                return linked_file
        elif find_medium_file(annotations, medium):
            return None
        return self._ownership.find_competitor(recording, recording.stem, annotations.path)


def _list_links(annotations: Annotations) -> set[Path | str]:
    links: set[Path | str] = set()
    for medium in annotations.media:
        file = find_medium_file(annotations, medium)
        links.update([file.resolve()] if file else (Path(location).name for location in medium.locations))
    return links


def _find_linked_file(annotations: Annotations) -> Path | None:
    return next(filter(None, (find_medium_file(annotations, medium) for medium in annotations.media)), None)


def check_linked_recording(annotations: Annotations, recording: Path) -> list[str]:
    """Check an annotation file that the user paired with `recording` explicitly, and return any warning.

    If the file links another recording of the same duration, `recording` may be a converted or denoised copy of it.

    Raises:
        AnnotationError: The file links a recording of another duration.
    """
    linked_file = _find_linked_file(annotations)
    if not linked_file or not recording.is_file() or find_matching_medium(annotations, recording):
        return []
    message = f"{annotations.path}: it links {linked_file}, not {recording}"
    with suppress(AudioError):
        linked_seconds = get_audio_duration(linked_file)
        recording_seconds = get_audio_duration(recording)
        if abs(linked_seconds - recording_seconds) > MAX_DURATION_DIFFERENCE_SECONDS:
            raise AnnotationError(
                f"{message}; they last {linked_seconds:.1f} s and {recording_seconds:.1f} s. "
                "Use the linked recording, or link this one in ELAN."
            )
    return [f"{message}. Its times are applied to {recording.name}."]
