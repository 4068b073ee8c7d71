"""Resolving overlaps between language intervals, so that no speech is used twice or in two languages."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# A remainder of a trimmed interval that is shorter than this is usually the pause between two nested intervals.
MIN_REMAINDER_SECONDS = 0.3


class LanguageInterval(NamedTuple):
    """Speech in one language, with times in seconds. A speaker or channel of None stands for any."""

    start: float
    end: float
    language: str
    speaker: str | None
    channel: int | None
    rank: tuple[int, ...]  # of two intervals with equal times, the one with the higher rank takes precedence


class _Claim(NamedTuple):
    """The part of an interval that remains after intervals with precedence are subtracted."""

    start: float
    end: float
    interval_index: int


def resolve_overlaps(intervals: Sequence[LanguageInterval]) -> tuple[list[LanguageInterval], list[LanguageInterval]]:
    """Assign each instant of a speaker's speech to one interval: the shortest, which is the most specific.

    An interval absorbs nested intervals of its own language, so that an utterance is not cut into its words.
    Intervals of different speakers or channels are simultaneous speech, and do not affect one another.

    Returns:
        The resolved intervals, in the order of `intervals`, and the conflicts: one interval for each span to which
        tiers of equal rank give different languages. The time of a conflict is in no resolved interval.
    """
    conflict_indices = _find_conflicts(intervals)

    def get_precedence(index: int) -> tuple[float, list[int], bool]:
        interval = intervals[index]
        return interval.end - interval.start, [-value for value in interval.rank], interval.speaker is None

    # The claims of one speaker and channel are disjoint and sorted by time.
    claims_by_source: dict[tuple[str | None, int | None], list[_Claim]] = defaultdict(list)
    for index in sorted(range(len(intervals)), key=get_precedence):
        interval = intervals[index]
        source_claims = claims_by_source[interval.speaker, interval.channel]
        overlap_slice = _find_overlapping(source_claims, interval)
        retained_claims = [
            claim
            for claim in source_claims[overlap_slice]
            if claim.interval_index in conflict_indices or not _can_absorb(interval, intervals[claim.interval_index])
        ]
        blocking_claims = list(retained_claims)
        for (speaker, channel), claims in claims_by_source.items():
            is_compatible = are_compatible(speaker, interval.speaker) and are_compatible(channel, interval.channel)
            if is_compatible and claims is not source_claims:
                blocking_claims += claims[_find_overlapping(claims, interval)]
        remainders = _subtract_claims(_Claim(interval.start, interval.end, index), blocking_claims)
        source_claims[overlap_slice] = sorted([*retained_claims, *remainders])

    resolved = []
    conflicts = []
    all_claims = (claim for claims in claims_by_source.values() for claim in claims)
    for claim in sorted(all_claims, key=lambda claim: (claim.interval_index, claim.start)):
        interval = intervals[claim.interval_index]
        remainder = interval._replace(start=claim.start, end=claim.end)
        if claim.interval_index in conflict_indices:
            conflicts.append(remainder)
        elif claim.end - claim.start >= min(MIN_REMAINDER_SECONDS, (interval.end - interval.start) / 2):
            resolved.append(remainder)
    return resolved, conflicts


def are_compatible(first: object, second: object) -> bool:
    """Return whether two speakers, or two channels, can be the same. None stands for any."""
    return first is None or second is None or first == second


def _find_conflicts(intervals: Sequence[LanguageInterval]) -> set[int]:
    """Return the indices of the intervals that differ from another in nothing but the language."""
    groups = defaultdict(list)
    for index, interval in enumerate(intervals):
        groups[interval._replace(language="")].append(index)
    conflict_indices = set()
    for indices in groups.values():
        if len({intervals[index].language for index in indices}) > 1:
            conflict_indices.update(indices)
    return conflict_indices


def _find_overlapping(claims: Sequence[_Claim], interval: LanguageInterval) -> slice:
    first = bisect_right(claims, interval.start, key=lambda claim: claim.end)
    last = bisect_left(claims, interval.end, key=lambda claim: claim.start)
    return slice(first, last)


def _can_absorb(outer: LanguageInterval, inner: LanguageInterval) -> bool:
    is_nested = outer.start <= inner.start and inner.end <= outer.end
    return is_nested and outer.language == inner.language


def _subtract_claims(claim: _Claim, blocking_claims: Sequence[_Claim]) -> Iterator[_Claim]:
    start = claim.start
    for blocking_claim in sorted(blocking_claims):
        if start < blocking_claim.start:
            yield claim._replace(start=start, end=blocking_claim.start)
        start = max(start, blocking_claim.end)
    if start < claim.end:
        yield claim._replace(start=start)
