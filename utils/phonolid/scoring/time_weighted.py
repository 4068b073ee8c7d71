"""Time-weighted scoring of predicted timelines against reference annotations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.corpus import Utterance

# Predicted segments: start and end in seconds, label, and channel (None for all channels).
Timeline = Sequence[tuple[float, float, str, int | None]]


@dataclass(frozen=True)
class TimeScores:
    """Time-weighted accuracy. Only annotated time is scored, so a recording may be partly annotated.

    A percentage is None if its denominator is zero.

    Attributes:
        time_error_percent: The time with a wrong label, out of the time that is both annotated and labelled.
        unlabelled_percent: The time that no predicted segment covers, out of the annotated time.
        languages: For each label, its `marked_seconds` (annotated time), `precision_percent` and `recall_percent`.
    """

    time_error_percent: float | None
    unlabelled_percent: float | None
    languages: dict[str, dict[str, float | None]]

    @classmethod
    def from_timelines(cls, recordings: Iterable[tuple[Sequence[Utterance], Timeline]]) -> TimeScores:
        """Score recordings, each given as its reference intervals and its predicted timeline."""
        annotated_seconds = defaultdict[str, float](float)  # By reference language.
        scored_seconds = defaultdict[str, float](float)  # Annotated and labelled, by reference language.
        predicted_seconds = defaultdict[str, float](float)  # Annotated and labelled, by predicted label.
        correct_seconds = defaultdict[str, float](float)
        for references, timeline in recordings:
            for reference in references:
                annotated_seconds[reference.language] += (reference.end or reference.start) - reference.start
            for language, label, overlap_seconds in _find_overlaps(references, timeline):
                scored_seconds[language] += overlap_seconds
                predicted_seconds[label] += overlap_seconds
                correct_seconds[label] += overlap_seconds if label == language else 0.0

        languages = {
            language: {
                "marked_seconds": round(annotated_seconds[language], 1),
                "precision_percent": _compute_percent(correct_seconds[language], predicted_seconds[language]),
                "recall_percent": _compute_percent(correct_seconds[language], scored_seconds[language]),
            }
            for language in sorted({*annotated_seconds, *predicted_seconds})
        }
        total_annotated = sum(annotated_seconds.values())
        total_scored = sum(scored_seconds.values())
        total_correct = sum(correct_seconds.values())
        return cls(
            time_error_percent=_compute_percent(total_scored - total_correct, total_scored),
            unlabelled_percent=_compute_percent(max(0, total_annotated - total_scored), total_annotated),
            languages=languages,
        )


def _find_overlaps(references: Sequence[Utterance], timeline: Timeline) -> Iterator[tuple[str, str, float]]:
    """Yield (reference language, predicted label, seconds) for each reference and segment that overlap on a channel."""
    starts = np.array([start for start, _, _, _ in timeline])
    ends = np.array([end for _, end, _, _ in timeline])
    for reference in references:
        overlaps = np.minimum(ends, reference.end or np.inf) - np.maximum(starts, reference.start)
        for index in np.flatnonzero(overlaps > 0).tolist():
            _, _, label, channel = timeline[index]
            if not channel or not reference.channel or channel == reference.channel:
                yield reference.language, label, overlaps[index]


def _compute_percent(numerator: float, denominator: float) -> float | None:
    return round(float(100 * numerator / denominator), 1) if denominator else None
