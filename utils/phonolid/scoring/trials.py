"""Scored trials, their summary statistics, and their TSV file."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.tables import read_tsv, write_tsv
from phonolid.corpus.task import Task
from phonolid.scoring import metrics

UTTERANCE_DURATION = "utterance"  # The `duration` of trials that are single utterances.
SCORE_COLUMN_PREFIX = "score:"
SCORE_DECIMALS = 7
SPEAKER_SEPARATOR = "|"
ESCAPED_SPEAKER_SEPARATOR = "¦"  # A speaker that is named after a piped command in wav.scp contains the separator.


@dataclass(frozen=True)
class Trials:
    """The scored trials of one system, condition and duration.

    Attributes:
        system: The system's name.
        condition: The experimental condition's name.
        duration: The trial duration in seconds, as text, or UTTERANCE_DURATION.
        languages: The language of each score column.
        names: The identifier of each trial.
        speakers: The speakers of each trial.
        labels: The reference language index of each trial, shape (trial_count,).
        scores: Shape (trial_count, language_count). A higher score means a more likely language.
    """

    system: str
    condition: str
    duration: str
    languages: Sequence[str]
    names: Sequence[str]
    speakers: Sequence[Sequence[str]]
    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def from_task(
        cls, system: str, condition: str, duration: str, task: Task, trials: Sequence[Sequence[int]], scores: np.ndarray
    ) -> Trials:
        """Take the languages, names, speakers and labels from `task`. `trials` has each trial's utterance indices."""
        names = [task.get_trial_name(trial) for trial in trials]
        speakers = [sorted({task.utterances[row].speaker_id for row in trial}) for trial in trials]
        labels = task.labels[[trial[0] for trial in trials]]
        return cls(system, condition, duration, task.languages, names, speakers, labels, scores)

    @property
    def decisions(self) -> np.ndarray:
        """The index of each trial's highest-scoring language, or −1 if all of its scores are equal."""
        return np.where(np.ptp(self.scores, axis=1) > 0, self.scores.argmax(axis=1), -1)

    @property
    def error_mask(self) -> np.ndarray:
        """Whether each trial's decision differs from its label. A trial without a decision is an error."""
        return self.decisions != self.labels

    @cached_property
    def speaker_groups(self) -> np.ndarray:
        """The group index of each trial. Trials that share a speaker are in the same group."""
        return metrics.group_trials_by_speaker(self.speakers)

    def compute_summary(self) -> dict[str, object]:
        """Return a row of a results table, with the error rate, its 95% interval, and Cavg of the top decisions."""
        error = metrics.estimate_error_rate(self.error_mask, self.speaker_groups)
        accepted_mask = self.decisions[:, None] == np.arange(len(self.languages))
        return {
            "system": self.system,
            "condition": self.condition,
            "duration": self.duration,
            "trials": len(self.labels),
            "error_percent": round(error.value, 1),
            "ci_low": round(error.low, 1),
            "ci_high": round(error.high, 1),
            "cavg": round(metrics.compute_cavg(accepted_mask, self.labels), 4),
        }

    def compare_with(self, other: Trials) -> tuple[int, metrics.Estimate, float] | None:
        """Run a paired test on the trials whose names occur in both `self` and `other`.

        Returns:
            The number of common trials, the error rate of `other` minus that of `self` in percentage points, and the
            p-value. None if there are no common trials.
        """
        _, indices, other_indices = np.intersect1d(np.array(self.names), np.array(other.names), return_indices=True)
        if not len(indices):
            return None
        groups = np.unique(self.speaker_groups[indices], return_inverse=True)[1]
        difference, p_value = metrics.run_paired_test(self.error_mask[indices], other.error_mask[other_indices], groups)
        return len(indices), difference, p_value


def write_trials(path: Path, trial_sets: Sequence[Trials]) -> None:
    """Write a TSV file with one row per trial and one score column per language."""
    write_tsv(path, [row for trials in trial_sets for row in _format_rows(trials)])


def _format_rows(trials: Trials) -> Iterator[dict[str, object]]:
    score_columns = [SCORE_COLUMN_PREFIX + language for language in trials.languages]
    rounded_scores = trials.scores.round(SCORE_DECIMALS).tolist()
    for name, speakers, label, decision, scores in zip(
        trials.names, trials.speakers, trials.labels, trials.decisions, rounded_scores, strict=True
    ):
        escaped_speakers = [speaker.replace(SPEAKER_SEPARATOR, ESCAPED_SPEAKER_SEPARATOR) for speaker in speakers]
        yield {
            "system": trials.system,
            "condition": trials.condition,
            "duration": trials.duration,
            "trial": name,
            "speakers": SPEAKER_SEPARATOR.join(escaped_speakers),
            "language": trials.languages[label],
            "decision": trials.languages[decision] if decision >= 0 else "",
            **dict(zip(score_columns, scores, strict=True)),
        }


def read_trials(path: Path) -> list[Trials]:
    """Read a file from `write_trials`, and return one Trials per system, condition and duration.

    Raises:
        InvalidArgumentError: The file is not in that format.
    """
    try:
        rows = read_tsv(path)
        languages = [
            column.removeprefix(SCORE_COLUMN_PREFIX) for column in rows[0] if column.startswith(SCORE_COLUMN_PREFIX)
        ]
        rows_by_key = defaultdict(list)
        for row in rows:
            rows_by_key[row["system"], row["condition"], row["duration"]].append(row)
        return [_parse_rows(key, languages, key_rows) for key, key_rows in rows_by_key.items()]
    except LookupError, ValueError, csv.Error:
        raise InvalidArgumentError(
            f"{path}: not a table of trials. Expected an unmodified TARGET.trials.tsv file, with the columns system, "
            f"condition, duration, trial, speakers, language and {SCORE_COLUMN_PREFIX}LANGUAGE."
        ) from None


def _parse_rows(key: tuple[str, str, str], languages: Sequence[str], rows: Sequence[Mapping[str, str]]) -> Trials:
    return Trials(
        *key,
        languages=languages,
        names=[row["trial"] for row in rows],
        speakers=[row["speakers"].split(SPEAKER_SEPARATOR) for row in rows],
        labels=np.array([languages.index(row["language"]) for row in rows]),
        scores=np.array([[float(row[SCORE_COLUMN_PREFIX + language]) for language in languages] for row in rows]),
    )
