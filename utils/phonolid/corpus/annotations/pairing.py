"""Pairing annotation files with recordings, by the media that they link and by their names."""

import filecmp
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from phonolid.common.errors import AnnotationError
from phonolid.corpus.annotations.tiers import Annotations, Medium
from phonolid.corpus.fields import normalise_nfc, resolve_listed_path


class PathIndex:
    """Finds files by name, in a time that does not depend on the number of files.

    Of several files with one name, it prefers those whose directories share the most trailing components with a
    given directory. That selects the directory itself, or else its counterpart in a parallel tree, such as
    `audio/day1` for `annotations/day1`.
    """

    def __init__(self, entries: Iterable[tuple[str, Path]]) -> None:
        """Index each path under its name. A path may be listed under several names."""
        self._paths: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        components_by_directory: dict[Path, tuple[str, ...]] = {}
        for name, path in dict.fromkeys((normalise_recording_name(name), path) for name, path in entries):
            directory = path.parent
            if directory not in components_by_directory:
                components_by_directory[directory] = _get_components(directory)
            components = components_by_directory[directory]
            for index in range(len(components) + 1):
                self._paths[name, *components[index:]].append(path)

    @classmethod
    def from_recordings(cls, recordings: Iterable[Path]) -> PathIndex:
        """Index each recording under its file name and its stem."""
        return cls((name, path) for path in recordings for name in (path.name, path.stem))

    def find_nearest(self, names: Sequence[str], directory: Path) -> Sequence[Path]:
        """Return the paths that match `directory` best among those under `names`; an earlier name wins a tie."""
        known_names = [name for name in map(normalise_recording_name, names) if (name,) in self._paths]
        if not known_names:
            return []
        components = _get_components(directory)
        keys = ((name, *components[index:]) for index in range(len(components) + 1) for name in known_names)
        return next(self._paths[key] for key in keys if key in self._paths)


def normalise_recording_name(name: str) -> str:
    """Return a comparison key: tools replace whitespace in ids with underscores, and macOS decomposes accents."""
    return re.sub(r"\s", "_", normalise_nfc(name))


def _get_components(directory: Path) -> tuple[str, ...]:
    return tuple(map(normalise_nfc, directory.resolve().parts))


def get_recording_name(annotation_path: Path) -> str:
    """Return `talk` for talk.eaf, and `talk.wav` for the talk.wav.languages.eaf that phonolid writes."""
    return re.sub(r"\.languages(-\d+)?$", "", annotation_path.stem)


def find_medium_file(annotations: Annotations, medium: Medium) -> Path | None:
    """Return the absolute path of `medium`, or None if it is neither at its locations nor beside the EAF file."""
    for location in [*medium.locations, *(Path(location).name for location in medium.locations)]:
        path = resolve_listed_path(location, annotations.path.parent)
        if os.path.isfile(path):  # noqa: PTH113 (false, and not an error, for a name that is too long)
            return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would rename a symbolic link)
    return None


def is_same_recording(first: Path, second: Path) -> bool:
    """Return whether two paths are one file, identical copies, or two formats of a recording in one directory."""
    if normalise_nfc(first.stem) == normalise_nfc(second.stem) and first.parent.resolve() == second.parent.resolve():
        return True
    try:
        return first.samefile(second) or filecmp.cmp(first, second, shallow=False)
    except OSError:
        return False


def find_matching_medium(annotations: Annotations, recording: Path) -> Medium | None:
    """Return the linked medium that `recording` is, or None.

    A medium that exists must be the same recording. One that has moved is matched by its name.
    """
    scored_media = []
    for medium in annotations.media:
        file = find_medium_file(annotations, medium)
        score = max(_count_matching_components(Path(location), recording) for location in medium.locations)
        if file is None:
            if score:
                scored_media.append(((False, score), medium))
        elif is_same_recording(file, recording):
            scored_media.append(((True, score), medium))
    return max(scored_media, key=lambda pair: pair[0])[1] if scored_media else None


def _count_matching_components(location: Path, recording: Path) -> int:
    """Count how many of the stem, the suffix and the directories, in that order, are equal."""

    def list_components(path: Path) -> list[str]:
        return [
            normalise_recording_name(component) for component in (path.stem, path.suffix, *reversed(path.parent.parts))
        ]

    matches = map(operator.eq, list_components(location), list_components(recording.absolute()), strict=False)
    return sum(takewhile(bool, matches))


def get_time_origin(annotations: Annotations, recording: Path) -> float:
    """Return the seconds to add to the times of `annotations` to get times in `recording`.

    Raises:
        AnnotationError: The linked media have different origins, and `recording` is none of them.
    """
    origins = {medium.origin_seconds for medium in annotations.media}
    if len(origins) <= 1:
        return origins.pop() if origins else 0.0
    medium = find_matching_medium(annotations, recording)
    if medium is not None:
        return medium.origin_seconds
    # A processed copy of a medium usually keeps the name.
    named_media = [
        medium
        for medium in annotations.media
        if any(_count_matching_components(Path(location), recording) for location in medium.locations)
    ]
    if len({medium.origin_seconds for medium in named_media}) == 1:
        return named_media[0].origin_seconds
    descriptions = [f"{Path(medium.locations[0]).name} at {medium.origin_seconds:g} s" for medium in annotations.media]
    raise AnnotationError(
        f"{annotations.path}: its media have different time origins ({', '.join(descriptions)}), "
        f"and {recording} is none of them. Link that recording in ELAN."
    )
