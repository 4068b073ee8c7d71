"""The report of a training run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phonolid.inference.identifier import Identifier
from phonolid.inference.summary import Summary, summarise
from phonolid.scoring import metrics
from phonolid.training.embedding_table import EmbeddingTable


@dataclass(frozen=True)
class Report:
    """What `train` enrolled, and its cross-validation on that audio in chunks of a few seconds.

    Attributes:
        summary: The summary of the trained model.
        learnt: The languages of this run's audio and text.
        speech_seconds: The duration of this run's speech, by language.
        one_speaker: Its languages that have one speaker or no speaker names. They make `error_percent` optimistic.
        pieces: The number of chunks that were cross-validated.
        error_percent: The cross-validated error with its 95% interval, or None without audio or with one language.
        confused: `(true language, predicted language, count)`, most frequent first.
    """

    summary: Summary
    learnt: list[str]
    speech_seconds: dict[str, float]
    one_speaker: list[str]
    pieces: int = 0
    error_percent: metrics.Estimate | None = None
    confused: Sequence[tuple[str, str, int]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the report as a JSON record."""
        error = self.error_percent
        return {
            "summary": self.summary.to_dict(),
            "learnt": self.learnt,
            "speech_seconds": self.speech_seconds,
            "one_speaker": self.one_speaker,
            "pieces": self.pieces,
            "error_percent": error
            and {"value": float(error.value), "low": float(error.low), "high": float(error.high)},
            "confused": [list(confusion) for confusion in self.confused],
        }


def make_report(
    model: Identifier, table: EmbeddingTable, languages: list[str], validation_rows: np.ndarray, llrs: np.ndarray
) -> Report:
    """Return the report of enrolling `languages` in `model`, from the held-out `llrs` of `validation_rows`."""
    original_rows = np.flatnonzero(table.is_original)
    labels = table.labels[original_rows]
    speech_seconds = np.bincount(labels, table.speech_seconds[original_rows]).tolist()
    report = Report(
        summary=summarise(model),
        learnt=languages,
        speech_seconds=dict(zip(table.languages, speech_seconds, strict=True)),
        one_speaker=[table.languages[label] for label in table.single_speaker_labels],
    )
    if len(model.languages) < 2:
        return report
    scores = llrs[table.is_original[validation_rows]] + model.backend.log_priors
    reference = np.array(table.languages)[labels]
    predicted = np.array(model.languages)[scores.argmax(axis=1)]
    is_error = reference != predicted
    confusion_counts = Counter(zip(reference[is_error].tolist(), predicted[is_error].tolist(), strict=True))
    speaker_groups = np.unique(table.group_ids[original_rows], return_inverse=True)[1]
    return replace(
        report,
        pieces=len(original_rows),
        error_percent=metrics.estimate_error_rate(is_error, speaker_groups),
        confused=[(*pair, count) for pair, count in confusion_counts.most_common()],
    )
