"""Importer for recordings with ELAN or Praat files that say which language is spoken when."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from phonolid.audio.discovery import find_audio_files, find_files
from phonolid.common.errors import AnnotationError, InvalidArgumentError
from phonolid.common.language_codes import find_language
from phonolid.corpus.fields import make_id
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance
lazy from phonolid.corpus.annotations import SINGLE_RECORDING_SUFFIXES, read_annotations
lazy from phonolid.corpus.annotations.language_tiers import LanguageTierReader
lazy from phonolid.corpus.annotations.pairing import PathIndex, find_medium_file, get_recording_name, get_time_origin
lazy from phonolid.corpus.annotations.tiers import Annotations, Interval, normalise_label

MAX_DETECTION_FILE_COUNT = 20  # annotation files that are read to detect the format
MAX_LISTED_TIER_COUNT = 20  # in an error message


def scan_utterances(
    root: Path,
    report: ValidationReport,
    languages: Sequence[str] | None,
    *,
    named: list[str] | None = None,
    tiers: dict[str, str] | None = None,
) -> Iterator[Utterance]:
    """Yield an utterance for each language interval of the annotation files under `root`.

    Args:
        root: A directory, or one EAF file or TextGrid.
        report: Receives the errors, and the counts of unused files, tiers and annotations.
        languages: The requested languages. Tier names and labels are recognised as languages if they are among these
            or among the pretrained model's.
        named: Further language names to recognise, without restricting the corpus to them.
        tiers: The language of every annotation in a tier, by the tier's title, or its name without `@speaker`.
    """
    directory = root if root.is_dir() else root.parent
    tier_languages = _normalise_tier_languages(tiers or {})
    reader = LanguageTierReader([*(languages or ()), *(named or ())], tier_languages)
    finder = _RecordingFinder(directory)
    annotation_paths: dict[Path, Path] = {}  # by recording
    tier_titles: dict[str, None] = {}
    unused_tier_names = set(tier_languages)
    first_path_without_language = None
    for path in _find_annotation_files(root):
        with report.collect_errors():
            annotations = read_annotations(path)
            for tier in annotations.tiers:
                tier_titles[tier.title] = None
                unused_tier_names -= {normalise_label(tier.title), tier.name}
            intervals = reader.read_intervals(annotations, report.skipped_counts)
            if not intervals:
                first_path_without_language = first_path_without_language or path
                report.skipped_counts["files in which no tier says which language is spoken"] += 1
                continue
            recording, origin_seconds = finder.find_recording(annotations)
            first_path = annotation_paths.setdefault(recording, path)
            if first_path != path:
                raise AnnotationError(f"{path}: {first_path} annotates the same recording, {recording}. Remove one.")
            path_components = path.relative_to(directory).parts
            for index, interval in enumerate(intervals):
                times = Interval(interval.start, interval.end).shift(origin_seconds)
                if times.defect:
                    report.skipped_counts[f"annotations, each of which {times.defect}"] += 1
                    continue
                yield Utterance(
                    make_id(*path_components, f"{index:05d}"),
                    str(recording),
                    interval.language,
                    interval.speaker,
                    max(0.0, times.start),
                    times.end,
                    interval.channel,
                )

    listed_titles = ", ".join(list(tier_titles)[:MAX_LISTED_TIER_COUNT]) or "none"
    for name in sorted(unused_tier_names):
        report.add_error(root, None, f'no annotation file has a tier "{name}". Choose from: {listed_titles}.')
    if first_path_without_language and not annotation_paths:
        report.add_error(
            first_path_without_language,
            None,
            f'no tier says which language is spoken (tiers: {listed_titles}). Add a tier "language", '
            "assign a transcript tier its language (tier NAME=LANGUAGE), or list your own languages.",
        )
    if root.is_dir():
        unannotated_count = len(set(finder.recordings) - set(annotation_paths))
        if unannotated_count:
            report.skipped_counts["recordings without an annotation file"] = unannotated_count


def is_annotated_corpus(root: Path, languages: Sequence[str] | None) -> bool:
    """Return whether `root` is an annotation file, or a directory whose languages are given by annotation files.

    Language directories may have transcripts or phonolid's timelines beside their audio, and are not such a corpus.
    """
    if root.is_file():
        return root.suffix.lower() in SINGLE_RECORDING_SUFFIXES
    paths = _find_annotation_files(root)
    if not paths:
        return False
    reader = LanguageTierReader(languages or ())
    directory_names = [path.name for path in root.iterdir() if path.is_dir()]
    for path in paths[:: 1 + len(paths) // MAX_DETECTION_FILE_COUNT]:
        with suppress(AnnotationError):
            annotated_languages = reader.find_languages(read_annotations(path))
            has_language_directory = any(find_language(name, directory_names) for name in annotated_languages)
            if annotated_languages and not has_language_directory:
                return True
    return all(path.parent == root for path in find_audio_files(root))


def _normalise_tier_languages(tiers: Mapping[str, str]) -> dict[str, str]:
    for name, language in tiers.items():
        if not language.strip():
            raise InvalidArgumentError(f'tiers: the language of tier "{name}" is empty. Give a language name.')
    return {normalise_label(name): normalise_label(language) for name, language in tiers.items()}


def _find_annotation_files(root: Path) -> list[Path]:
    paths = find_files(root) if root.is_dir() else [root]
    return [path for path in paths if path.suffix.lower() in SINGLE_RECORDING_SUFFIXES]


class _RecordingFinder:
    """Finds the recordings of the annotation files in a directory tree, which it lists at most once."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @cached_property
    def recordings(self) -> list[Path]:
        return find_audio_files(self._directory)

    @cached_property
    def _index(self) -> PathIndex:
        return PathIndex.from_recordings(self.recordings)

    def find_recording(self, annotations: Annotations) -> tuple[Path, float]:
        """Return the recording and its time origin in seconds.

        It is the first linked medium that exists. Otherwise it is found by the name of a medium, which has moved, or
        by the name of the annotation file.

        Raises:
            AnnotationError: No recording, or more than one, has such a name.
        """
        for medium in annotations.media:
            recording = find_medium_file(annotations, medium)
            if recording:
                return recording, medium.origin_seconds
        for medium in annotations.media:
            for location in medium.locations:
                recording = self._find_by_name(Path(location).name, annotations.path)
                if recording:
                    return recording, medium.origin_seconds
        name = get_recording_name(annotations.path)
        recording = self._find_by_name(name, annotations.path)
        if recording:
            return recording, get_time_origin(annotations, recording)
        expected_name = Path(annotations.media[0].locations[0]).name if annotations.media else name
        raise AnnotationError(
            f"{annotations.path}: its recording, {expected_name}, was not found. Put the two in one directory."
        )

    def _find_by_name(self, name: str, annotation_path: Path) -> Path | None:
        candidates = self._index.find_nearest([name], annotation_path.parent)
        # A WAV file beside a video of the same name is the video's audio track.
        candidates = [path for path in candidates if path.suffix.lower() == ".wav"] or candidates
        if len(candidates) > 1:
            raise AnnotationError(
                f"{annotation_path}: its recording may be {candidates[0]} or {candidates[1]}. "
                "Put it in a directory with only the right one."
            )
        return candidates[0] if candidates else None
