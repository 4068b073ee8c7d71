"""Writing a timeline as an ELAN, Praat, RTTM or Audacity file, or as a plot."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from phonolid.audio import get_audio_duration
from phonolid.common.errors import InvalidArgumentError
from phonolid.common.files import IMAGE_SUFFIXES, generate_numbered_names
from phonolid.common.outputs import write_output_file
from phonolid.corpus.annotations import EAF_SUFFIX, SINGLE_RECORDING_SUFFIXES, TEXTGRID_SUFFIX
from phonolid.corpus.annotations.segment_lists import RTTM_SUFFIX
from phonolid.corpus.annotations.tiers import CHANNEL_SUFFIX_FORMAT, NUMBER_SUFFIX_FORMAT
from phonolid.exports.praat import LabelledSpans, write_textgrid
from phonolid.exports.segments import ReferenceSegments
from phonolid.inference.results import Answer, Segment
lazy from phonolid.exports.elan import write_labelled_eaf, write_new_eaf
lazy from phonolid.exports.timeline_plot import plot_timeline

AUDACITY_SUFFIX = ".txt"
TIMELINE_SUFFIXES = (EAF_SUFFIX, TEXTGRID_SUFFIX, RTTM_SUFFIX, AUDACITY_SUFFIX, *IMAGE_SUFFIXES)
LANGUAGE_TIER_NAME = "language"
MAX_ROUNDING_OVERLAP_SECONDS = 0.0015  # RTTM's start plus duration can exceed the next start by 1 ms


def write_timeline(
    path: str | Path,
    answer: Answer,
    recording: str | Path,
    *,
    given: ReferenceSegments | None = None,
    channel: int | None = None,
    track: int | None = None,
    source: str | Path | None = None,
) -> Path:
    """Write `answer.timeline` to a file, without replacing one that was edited or belongs to another recording.

    Args:
        path: The output file. Its suffix selects the format: .eaf, .TextGrid, .rttm, .txt for Audacity labels, or
            .png, .pdf or .svg for a plot.
        answer: The result of `Identifier.identify` for `recording`.
        recording: The audio file, which the output names or links.
        given: The segments that were labelled. If they are from an EAF file or a TextGrid and `path` has the same
            format, the output is a copy of that file with language tiers added.
        channel: The 1-based channel that was identified, if one was selected. RTTM records it.
        track: The 1-based audio track that was identified.
        source: A file with the audio, if `recording` was a pipe.

    Returns:
        The path that was written: `path`, or a numbered alternative if `path` is taken.

    Raises:
        InvalidArgumentError: The suffix is unknown, or `answer` does not have one segment for each of `given`.
        AnnotationError: The file of `given` can no longer be read.
        AudioError: The format needs the audio, and it cannot be read.
        OutputError: The file cannot be written.
    """
    path = Path(path)
    recording = Path(recording)
    suffix = path.suffix.lower()
    if suffix not in TIMELINE_SUFFIXES:
        raise InvalidArgumentError(
            f'{path}: no timeline format has the suffix "{path.suffix}". '
            "Use .eaf, .TextGrid, .rttm, .txt, .png, .pdf or .svg."
        )
    segments = answer.timeline
    audio = source or recording
    original = given if given and suffix in SINGLE_RECORDING_SUFFIXES and given.path.suffix.lower() == suffix else None
    if original and len(original.intervals) != len(segments):
        raise InvalidArgumentError(
            f"{path}: answer has {len(segments)} segments, but given has {len(original.intervals)}. "
            "Pass the result of identify(..., segments=given.spans)."
        )

    def write_file(temporary_path: Path) -> None:
        if suffix == EAF_SUFFIX and original:
            write_labelled_eaf(temporary_path, path.parent, original, [segment.label for segment in segments])
        elif suffix == EAF_SUFFIX:
            write_new_eaf(
                temporary_path, path.parent, recording, _assign_tiers(segments, lambda segment: segment.label)
            )
        elif suffix == TEXTGRID_SUFFIX and original:
            tiers = _make_textgrid_tiers(_restore_boundaries(segments, original))
            write_textgrid(temporary_path, 0.0, tiers, original.path)
        elif suffix == TEXTGRID_SUFFIX:
            write_textgrid(temporary_path, get_audio_duration(audio, track=track), _make_textgrid_tiers(segments))
        elif suffix == RTTM_SUFFIX:
            _write_lines(temporary_path, (_format_rttm_line(recording.stem, segment, channel) for segment in segments))
        elif suffix == AUDACITY_SUFFIX:
            _write_lines(temporary_path, map(_format_audacity_line, segments))
        else:
            plot_timeline(temporary_path, answer, recording.name, audio, track)

    return write_output_file(path, write_file, source=recording)


def _restore_boundaries(segments: Sequence[Segment], given: ReferenceSegments) -> list[Segment]:
    """Return `segments` with the times of `given`, which may extend beyond either end of the recording."""
    return [
        replace(segment, start=interval.start, end=interval.end)
        for segment, (_, interval) in zip(segments, given.intervals, strict=True)
    ]


def _make_textgrid_tiers(segments: Sequence[Segment]) -> dict[str, LabelledSpans]:
    tiers = _assign_tiers(segments, lambda _: LANGUAGE_TIER_NAME) or {LANGUAGE_TIER_NAME: []}
    return {title: [(segment.start, segment.end, segment.label) for segment in tier] for title, tier in tiers.items()}


def _assign_tiers(segments: Sequence[Segment], get_tier_name: Callable[[Segment], str]) -> dict[str, list[Segment]]:
    """Group segments by tier title. A segment that would overlap another goes to a numbered tier of the same name."""
    tiers: dict[str, list[Segment]] = {}
    for segment in sorted(segments, key=lambda segment: segment.start):
        titles = generate_numbered_names(get_tier_name(segment) + _format_channel(segment), NUMBER_SUFFIX_FORMAT)
        title = next(title for title in titles if title not in tiers or _can_follow(tiers[title][-1], segment))
        tier = tiers.setdefault(title, [])
        if tier and tier[-1].end > segment.start:
            tier[-1] = replace(tier[-1], end=segment.start)
        tier.append(segment)
    return dict(sorted(tiers.items()))


def _can_follow(previous: Segment, segment: Segment) -> bool:
    """Return whether `segment` starts after `previous` ends, apart from a rounding error."""
    tolerance_seconds = min(MAX_ROUNDING_OVERLAP_SECONDS, (previous.end - previous.start) / 4)
    return previous.end - segment.start <= tolerance_seconds


def _format_channel(segment: Segment) -> str:
    return CHANNEL_SUFFIX_FORMAT.format(segment.channel) if segment.channel else ""


def _format_rttm_line(recording_name: str, segment: Segment, default_channel: int | None) -> str:
    """Languages are written as speakers, because diarisation scorers read only SPEAKER lines."""
    recording_id = re.sub(r"\s", "_", recording_name)
    label = re.sub(r"\s", "_", segment.label)
    channel = segment.channel or default_channel or 1
    times = f"{segment.start:.3f} {segment.end - segment.start:.3f}"
    return f"SPEAKER {recording_id} {channel} {times} <NA> <NA> {label} {segment.confidence:.3f} <NA>\n"


def _format_audacity_line(segment: Segment) -> str:
    label = " ".join(segment.label.split())
    return f"{segment.start:.6f}\t{segment.end:.6f}\t{label}{_format_channel(segment)}\n"


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(lines), encoding="utf-8", errors="replace", newline="\n")
