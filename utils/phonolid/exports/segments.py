"""The segments that a user already has, to be labelled with their boundaries unchanged."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from pathlib import Path

from phonolid.common.errors import AnnotationError, InvalidArgumentError
from phonolid.common.progress import logger
from phonolid.corpus.annotations import EAF_SUFFIX, SINGLE_RECORDING_SUFFIXES, read_annotations
from phonolid.corpus.annotations.pairing import get_time_origin
from phonolid.corpus.annotations.tiers import Annotations, Interval, Tier, normalise_label
from phonolid.exports.segment_channels import are_segments_on_first_channel, has_several_channels
from phonolid.exports.segment_ids import RecordingIdResolver
from phonolid.exports.segment_sources import AnnotationDirectory, RecordingOwnership, check_linked_recording
from phonolid.inference.results import Span

MAX_WARNING_COUNT = 5  # per recording
MAX_QUOTED_LABEL_LENGTH = 40


@dataclass(frozen=True)
class ReferenceSegments:
    """The segments of one recording.

    Attributes:
        path: The annotation file.
        intervals: Each segment with its tier, in the order of `spans`. Times are in the recording, and a start may
            be negative.
        warnings: A message for each annotation or line that was skipped, and for a doubtful pairing.
    """

    path: Path
    intervals: Sequence[tuple[Tier, Interval]]
    warnings: tuple[str, ...] = ()

    @property
    def spans(self) -> list[Span]:
        """The (start, end, channel) of each segment in seconds, sorted, for `Identifier.identify`."""
        return [_make_span(tier, interval) for tier, interval in self.intervals]


def _make_span(tier: Tier, interval: Interval) -> tuple[float, float, int | None]:
    return max(0.0, interval.start), interval.end, tier.channel


@dataclass(frozen=True)
class Segments:
    """A source of existing segments for one recording or many.

    Attributes:
        path: An EAF file, a TextGrid, an RTTM file, a Kaldi `segments` file or its data directory, or a directory
            tree of EAF, TextGrid and RTTM files that link their recordings or are named after them.
        tiers: The titles of the tiers to use. The default is all independent tiers of an EAF file, and the first
            interval tier of a TextGrid that has text.
        recordings: All recordings that will be looked up, if known. Where several have the same name, this prevents
            one from getting the segments of another.
        channel: The channel that the caller identifies by default. RTTM's channel 1 then does not override it.
        track: The 1-based audio track that the caller identifies.
    """

    path: str | Path
    tiers: Sequence[str] = ()
    _: KW_ONLY
    recordings: Sequence[str | Path] = ()
    channel: int | None = None
    track: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | Path):
            raise InvalidArgumentError(f"path must be a str or a Path, got {self.path!r}.")
        if isinstance(self.tiers, str) or not all(isinstance(title, str) for title in self.tiers or ()):
            raise InvalidArgumentError(f'tiers must be a list of tier titles, such as ["words"], got {self.tiers!r}.')

    @cached_property
    def _source(self) -> Annotations | AnnotationDirectory:
        path = Path(self.path)
        if not path.is_dir():
            return read_annotations(path)
        if (path / "segments").is_file():
            return read_annotations(path / "segments")
        return AnnotationDirectory(path, list(map(Path, self.recordings)))

    @cached_property
    def _id_resolver(self) -> RecordingIdResolver:
        assert isinstance(self._source, Annotations)
        return RecordingIdResolver(self._source, RecordingOwnership(lambda: list(map(Path, self.recordings))))

    @cached_property
    def _logged_warnings(self) -> set[str]:
        return set()

    @property
    def is_single_recording(self) -> bool:
        """Whether `path` is an EAF file or a TextGrid. Raises AnnotationError if `path` is an unreadable file."""
        return isinstance(self._source, Annotations) and Path(self.path).suffix.lower() in SINGLE_RECORDING_SUFFIXES

    def of(
        self, recording: str | Path, *, allow_name_mismatch: bool = True, log_warnings: bool = True
    ) -> ReferenceSegments:
        """Return the segments of `recording`. Malformed lines and annotations without usable times are skipped.

        Args:
            recording: The path of the audio file.
            allow_name_mismatch: Whether an RTTM or Kaldi file that lists only one recording applies to `recording`
                whatever its id. Pass False when looking up several recordings.
            log_warnings: Whether to log the result's warnings, each at most once.

        Raises:
            AnnotationError: The annotation file is missing, malformed or ambiguous, belongs to another recording,
                lacks one of `tiers`, or has no usable segment.
        """
        recording = Path(recording)
        if isinstance(self._source, AnnotationDirectory):
            annotations = self._source.find_annotations(recording)
            warnings = []
        else:
            annotations = self._source
            warnings = check_linked_recording(annotations, recording)

        if annotations.recording_tiers:
            resolver = self._id_resolver if annotations is self._source else RecordingIdResolver(annotations)
            tiers, skip_reasons = resolver.find_tiers(recording, allow_name_mismatch=allow_name_mismatch)
            tiers = self._resolve_channels(tiers, recording)
        else:
            tiers = self._select_tiers(annotations)
            skip_reasons = []

        origin_seconds = get_time_origin(annotations, recording)
        intervals = []
        for tier in tiers:
            for interval in _list_segments(tier):
                shifted = interval.shift(origin_seconds)
                if shifted.defect:
                    skip_reasons.append(_describe_defect(annotations.path, tier, shifted))
                else:
                    intervals.append((tier, shifted))
        if not intervals:
            no_segments = f"{annotations.path}: it has no segments of {recording.name}. Check the ids and tiers."
            raise AnnotationError(skip_reasons[0] if skip_reasons else no_segments)
        intervals.sort(key=lambda pair: (*_make_span(*pair)[:2], pair[0].channel or 0))

        warnings += [f"Skipped: {reason}" for reason in skip_reasons[:MAX_WARNING_COUNT]]
        if len(skip_reasons) > MAX_WARNING_COUNT:
            warnings.append(f"{annotations.path}: skipped {len(skip_reasons)} segments of {recording.name} in total.")
        if log_warnings:
            self._log_once(warnings)
        return ReferenceSegments(annotations.path, intervals, tuple(warnings))

    def _select_tiers(self, annotations: Annotations) -> list[Tier]:
        if not self.tiers:
            tiers = [tier for tier in annotations.tiers if _list_segments(tier) and not tier.depth]
            if annotations.path.suffix.lower() == EAF_SUFFIX:
                return tiers
            return ([tier for tier in tiers if tier.intervals] or tiers)[:1]
        tiers_by_title = defaultdict(list)  # Praat allows several tiers with one title
        for tier in annotations.tiers:
            tiers_by_title[normalise_label(tier.title)].append(tier)
        selected_tiers = []
        for title in map(normalise_label, self.tiers):
            matches = tiers_by_title.get(title) or [tier for tier in annotations.tiers if tier.name == title]
            if not matches:
                raise AnnotationError(
                    f'{annotations.path}: no tier "{title}" with intervals. Choose from: {", ".join(tiers_by_title)}.'
                )
            selected_tiers += matches
        return list(dict.fromkeys(selected_tiers))

    def _resolve_channels(self, tiers: list[Tier], recording: Path) -> list[Tier]:
        """Replace the channel by None where all segments of a list have the same one, and it means the downmix."""
        if len({tier.channel for tier in tiers}) != 1 or tiers[0].channel is None:
            return tiers
        is_default_channel = all(tier.is_default_channel for tier in tiers)
        if is_default_channel and self.channel:
            uses_channel = False
        elif not recording.is_file():  # a pipe can be read only once
            uses_channel = not is_default_channel
        elif not has_several_channels(recording, self.track):  # possibly one side of a call, in a file of its own
            uses_channel = False
        elif is_default_channel:
            intervals = [interval for tier in tiers for interval in tier.intervals if not interval.defect]
            uses_channel = are_segments_on_first_channel(recording, intervals, self.track)
        else:
            uses_channel = True
        return tiers if uses_channel else [replace(tier, channel=None) for tier in tiers]

    def _log_once(self, warnings: Sequence[str]) -> None:
        for warning in warnings:
            if warning not in self._logged_warnings:
                self._logged_warnings.add(warning)
                logger.warning("%s", warning)


def _list_segments(tier: Tier) -> Sequence[Interval]:
    """In a TextGrid, intervals without text are pauses, unless the tier has boundaries and no text at all."""
    if not tier.intervals and len(tier.empty_intervals) > 1:
        return tier.empty_intervals
    return tier.intervals


def _describe_defect(path: Path, tier: Tier, interval: Interval) -> str:
    location = "" if math.isnan(interval.start) else f" at {interval.start:g} s"
    label = " ".join(interval.label.split())[:MAX_QUOTED_LABEL_LENGTH]
    return f'{path}: in tier "{tier.title}", "{label}"{location} {interval.defect}. Correct its times.'
