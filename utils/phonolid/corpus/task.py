"""A prepared data directory as an identification task: its languages, splits and trials."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from phonolid.common.errors import CorpusError
from phonolid.common.files import read_text
from phonolid.corpus.kaldi import read_kaldi, write_kaldi
from phonolid.corpus.splits import Split, make_splits
from phonolid.corpus.utterance import Utterance

# A longer utterance is split into chunks, from which trials of any duration can be assembled.
MAX_UNSPLIT_SECONDS = 20.0
CHUNK_SECONDS = 5.0
DURATION_TOLERANCE_SECONDS = 1e-6


def split_long_utterance(utterance: Utterance, duration_seconds: float) -> Iterator[tuple[Utterance, float]]:
    """Yield the untranscribed chunks of a long utterance, or a short one unchanged, with durations in seconds."""
    if duration_seconds <= MAX_UNSPLIT_SECONDS:
        yield utterance, duration_seconds
        return
    chunk_count = round(duration_seconds / CHUNK_SECONDS)
    boundaries = [CHUNK_SECONDS * index for index in range(chunk_count)] + [duration_seconds]
    for index, (start, end) in enumerate(pairwise(boundaries)):
        chunk = replace(
            utterance,
            id=f"{utterance.id}-{index:05d}",
            start=utterance.start + start,
            end=utterance.start + end,
            text=None,
            phones=None,
            whole=utterance.id,
        )
        yield chunk, end - start


def group_rows_by_duration(
    rows: Sequence[int], durations_seconds: np.ndarray, min_duration_seconds: float
) -> Iterator[list[int]]:
    """Yield consecutive groups of `rows` that each last at least `min_duration_seconds`.

    `rows` are indices into `durations_seconds`. A shorter remainder is dropped.
    """
    group = []
    group_seconds = 0.0
    for row in rows:
        group.append(row)
        group_seconds += durations_seconds[row]
        if group_seconds >= min_duration_seconds - DURATION_TOLERANCE_SECONDS:
            yield group
            group = []
            group_seconds = 0.0


@dataclass(frozen=True)
class Task:
    """The utterances of an experiment. A row is an index into `utterances`.

    Attributes:
        utterances: All utterances of the data directory.
        durations_seconds: Shape (utterance_count,).
        languages: The target languages. Utterances of other languages are in no split.
    """

    utterances: list[Utterance]
    durations_seconds: np.ndarray
    languages: tuple[str, ...]

    @classmethod
    def read(cls, directory: Path, languages: Sequence[str] | None = None) -> Task:
        """Read a Kaldi data directory that has an utt2dur file.

        Args:
            directory: The data directory.
            languages: The target languages, in the order of the score columns. By default, all of them, sorted.

        Raises:
            CorpusError: The directory is malformed, or lacks one of `languages`.
        """
        utterances = read_kaldi(directory)
        present_languages = sorted({utterance.language for utterance in utterances})
        missing_languages = [language for language in languages or () if language not in present_languages]
        if missing_languages:
            raise CorpusError(
                f'{directory}: no language "{missing_languages[0]}". Choose from: {", ".join(present_languages)}.'
            )
        lines = read_text(directory / "utt2dur", normalise_nfc=False).splitlines()
        durations_by_id = dict(line.split() for line in lines)
        durations_seconds = np.array([float(durations_by_id[utterance.id]) for utterance in utterances])
        return cls(utterances, durations_seconds, tuple(languages or present_languages))

    def write(self, directory: Path) -> None:
        """Write a data directory for `read`."""
        write_kaldi(directory, self.utterances)
        lines = sorted(
            f"{utterance.id} {duration_seconds:.3f}\n"
            for utterance, duration_seconds in zip(self.utterances, self.durations_seconds, strict=True)
        )
        (directory / "utt2dur").write_text("".join(lines), encoding="utf-8", newline="\n")

    @cached_property
    def labels(self) -> np.ndarray:
        """Each utterance's index in `languages`, or -1 if it has another language."""
        language_indices = {language: index for index, language in enumerate(self.languages)}
        return np.array([language_indices.get(utterance.language, -1) for utterance in self.utterances])

    @cached_property
    def speakers(self) -> np.ndarray:
        """Each utterance's speaker index."""
        return np.unique([utterance.speaker_id for utterance in self.utterances], return_inverse=True)[1]

    @cached_property
    def splits(self) -> list[Split]:
        """The corpus's splits, restricted to the target languages."""
        is_target = self.labels >= 0
        return [
            Split(split.name, split.train & is_target, split.held_out & is_target, split.test & is_target)
            for split in make_splits(self.utterances)
        ]

    def select_utterances(self, mask: np.ndarray) -> list[Utterance]:
        """Return the utterances for which the boolean `mask` is true."""
        return [self.utterances[row] for row in np.flatnonzero(mask)]

    def get_trial_name(self, trial: Sequence[int]) -> str:
        """Return the id of a trial's only utterance, or `FIRST..LAST`."""
        first_id = self.utterances[trial[0]].id
        last_id = self.utterances[trial[-1]].id
        return first_id if first_id == last_id else f"{first_id}..{last_id}"

    def make_trials(self, mask: np.ndarray, duration: float | None) -> list[list[int]]:
        """Group utterances into trials, each of one language.

        The chunks of a long enough utterance are not combined with other utterances. In a predefined test subset, a
        speaker with enough speech is not combined with other speakers. The rest are concatenated in speaker order.

        Args:
            mask: The utterances to use.
            duration: The minimum trial duration in seconds. With None, each original utterance is one trial.

        Returns:
            The rows of each trial.
        """
        rows_by_parent = defaultdict(list)
        for row in sorted(np.flatnonzero(mask).tolist(), key=lambda row: self.speakers[row]):
            rows_by_parent[self.utterances[row].whole or self.utterances[row].id].append(row)
        if duration is None:
            return list(rows_by_parent.values())

        speaker_language_indices = self.speakers * len(self.languages) + self.labels
        speaker_seconds = np.bincount(speaker_language_indices[mask], self.durations_seconds[mask])
        rows_by_pool = defaultdict[object, list[int]](list)
        for parent_id, rows in rows_by_parent.items():
            first_row = rows[0]
            if len(rows) > 1 and self.durations_seconds[rows].sum() >= duration:
                rows_by_pool[parent_id] += rows
                continue
            has_separate_trials = (
                self.utterances[first_row].part == "test"
                and speaker_seconds[speaker_language_indices[first_row]] >= duration
            )
            rows_by_pool[self.labels[first_row], self.speakers[first_row] if has_separate_trials else None] += rows
        return [
            trial
            for rows in rows_by_pool.values()
            for trial in group_rows_by_duration(rows, self.durations_seconds, duration)
        ]
