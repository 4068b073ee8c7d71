"""Writing interval tiers as a Praat TextGrid, new or appended to an existing one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from phonolid.common.files import generate_numbered_names
from phonolid.corpus.annotations.textgrid import INTERVAL_TIER, TextGrid, TextGridTier, format_textgrid, read_textgrid
from phonolid.corpus.annotations.tiers import NUMBER_SUFFIX_FORMAT, Interval

MIN_GAP_SECONDS = 1e-8  # a shorter gap is floating-point error

LabelledSpans = Sequence[tuple[float, float, str]]  # start and end in seconds, and label


def write_textgrid(
    path: Path, duration_seconds: float, tiers: Mapping[str, LabelledSpans], original_path: Path | None = None
) -> None:
    """Write a TextGrid in the long text format, as UTF-8.

    Args:
        path: The output file.
        duration_seconds: The duration of the recording. It is not used with `original_path`.
        tiers: The intervals of each tier, by title. They must be sorted, and overlap by rounding errors at most.
            Gaps become intervals without text, and a title that is taken gets a number.
        original_path: A TextGrid whose time domain and tiers are copied unchanged, ahead of `tiers`.

    Raises:
        AnnotationError: `original_path` is unreadable or malformed.
    """
    times = [time for spans in tiers.values() for start, end, _ in spans for time in (start, end)]
    grid = read_textgrid(original_path) if original_path else TextGrid(0.0, max([duration_seconds, *times]))
    tier_start = min([grid.start, *times])
    tier_end = max([grid.end, *times])
    for name, spans in tiers.items():
        existing_titles = {tier.title for tier in grid.tiers}
        titles = generate_numbered_names(name, NUMBER_SUFFIX_FORMAT)
        title = next(title for title in titles if title not in existing_titles)
        entries = _fill_gaps(spans, tier_start, tier_end)
        grid.tiers.append(TextGridTier(INTERVAL_TIER, title, tier_start, tier_end, entries))
    path.write_text(format_textgrid(grid), encoding="utf-8", errors="replace", newline="\n")


def _fill_gaps(spans: LabelledSpans, tier_start: float, tier_end: float) -> list[Interval]:
    """Return intervals that tile the tier's time domain, as Praat requires."""
    entries = []
    previous_end = tier_start
    for start, end, label in spans:
        if start - previous_end >= MIN_GAP_SECONDS:
            entries.append(Interval(previous_end, start))
        elif entries:
            entries[-1] = entries[-1]._replace(end=start)
        entries.append(Interval(start if entries else tier_start, end, label))
        previous_end = end
    if not entries or tier_end - previous_end >= MIN_GAP_SECONDS:
        entries.append(Interval(previous_end, tier_end))
    return entries
