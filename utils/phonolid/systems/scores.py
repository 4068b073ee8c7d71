"""The interface between systems and back ends: score arrays, and their files in a stage's output directory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Protocol

import numpy as np

from phonolid.common.archive import save_archive

SYSTEMS_FILE = "systems.phonolid"


@dataclass(frozen=True)
class Scores:
    """Log probabilities and the lengths that they cover.

    The two are stored separately so that utterances can be summed into trials before length normalisation.
    A subsystem is one recogniser or one classifier.

    Attributes:
        totals: Total log probabilities, shape (utterance_count, subsystem_count, language_count).
        lengths: The normaliser of each total (phones, frames or seconds), with the same shape.
    """

    totals: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of_stream(cls, totals: np.ndarray, lengths: np.ndarray) -> Scores:
        """Create the scores of one subsystem.

        Args:
            totals: Total log probabilities, shape (utterance_count, language_count).
            lengths: The length of each utterance, shape (utterance_count,).
        """
        subsystem_totals = totals[:, None]
        return cls(subsystem_totals, np.broadcast_to(lengths[:, None, None], subsystem_totals.shape))

    @classmethod
    def from_single_language(
        cls, totals: np.ndarray, lengths: np.ndarray, language_index: int, language_count: int
    ) -> Scores:
        """Create the scores of a subsystem that scores one language and gives 0 to all others.

        Args:
            totals: Total log probabilities under that language, shape (utterance_count,).
            lengths: The length of each utterance, shape (utterance_count,).
            language_index: The column that receives `totals`.
            language_count: The number of columns.
        """
        return cls.of_stream(np.outer(totals, np.eye(language_count)[language_index]), lengths)

    @classmethod
    def concatenate(cls, blocks: Sequence[Scores], axis: int = 1) -> Scores:
        """Concatenate `blocks` along the subsystem axis (1) or the utterance axis (0)."""
        totals = np.concatenate([block.totals for block in blocks], axis)
        lengths = np.concatenate([block.lengths for block in blocks], axis)
        return cls(totals, lengths)

    def __getitem__(self, rows: np.ndarray | slice) -> Scores:
        return Scores(self.totals[rows], self.lengths[rows])

    @property
    def normalised(self) -> np.ndarray:
        """`totals` divided by `lengths`, or 0 where the length is 0."""
        return self.totals / np.where(self.lengths > 0, self.lengths, np.inf)

    def sum_by_trial(self, trials: Sequence[Sequence[int]]) -> Scores:
        """Sum the totals and the lengths of each trial's utterances.

        Args:
            trials: The row indices of each trial's utterances. No trial may be empty.

        Returns:
            Scores with one row per trial.
        """
        rows = np.array([row for trial in trials for row in trial], np.int64)
        offsets = np.cumsum([0, *map(len, trials)])[:-1]
        return Scores(np.add.reduceat(self.totals[rows], offsets), np.add.reduceat(self.lengths[rows], offsets))


class AudioSource(Protocol):
    """A few seconds of speech that can be read at any sample rate."""

    def get_samples(self, sample_rate: int) -> np.ndarray:
        """Return the mono float32 samples at `sample_rate` Hz, shape (sample_count,)."""


class System(Protocol):
    """A language identification system, which scores audio under each language."""

    @property
    def sample_rate(self) -> int:
        """The sample rate in Hz of the system's front end."""

    def score(self, chunks: Sequence[AudioSource]) -> Scores:
        """Score chunks of speech, and return one row per chunk."""


@dataclass(frozen=True)
class SplitScores:
    """A system's scores on every utterance of a task, for one train/test split.

    Attributes:
        scores: One row per utterance of the task. Utterances that were not scored are all zero.
        calibration_mask: The utterances on which a back end may be fitted, shape (utterance_count,).
    """

    scores: Scores
    calibration_mask: np.ndarray

    @classmethod
    def from_rows(cls, scores: Scores, rows: Sequence[int], calibration_mask: np.ndarray) -> SplitScores:
        """Expand the scores of some utterances to the whole task.

        Args:
            scores: One row per element of `rows`.
            rows: The utterance index of each row of `scores`. Rows with the same index are summed.
            calibration_mask: Shape (utterance_count,).
        """
        shape = (len(calibration_mask), *scores.totals.shape[1:])
        indices = np.array(rows, int)
        totals = np.zeros(shape)
        lengths = np.zeros(shape)
        np.add.at(totals, indices, scores.totals)
        np.add.at(lengths, indices, scores.lengths)
        return cls(Scores(totals, lengths), calibration_mask)

    def __add__(self, other: SplitScores) -> SplitScores:
        totals = self.scores.totals + other.scores.totals
        lengths = self.scores.lengths + other.scores.lengths
        return SplitScores(Scores(totals, lengths), self.calibration_mask)

    def write(self, directory: Path, split_name: str, *systems: System) -> None:
        """Write the scores to `<split_name>.npz` in `directory`.

        The first call for a directory also writes `systems` to SYSTEMS_FILE, from which a model can be exported.
        """
        np.savez(
            directory / f"{split_name}.npz",
            calibration=self.calibration_mask,
            totals=self.scores.totals,
            lengths=self.scores.lengths,
        )
        if not (directory / SYSTEMS_FILE).exists():
            save_archive(directory / SYSTEMS_FILE, systems)

    @classmethod
    def read(cls, subsystem_directories: Sequence[str], split_name: str) -> SplitScores:
        """Read one split's scores from several subsystems, and concatenate them along the subsystem axis.

        Args:
            subsystem_directories: For each subsystem, its directory, or its shards' directories joined by commas.
            split_name: The name that was passed to `write`.

        Returns:
            The scores, with the intersection of the subsystems' calibration masks.
        """
        subsystems = [
            reduce(add, (_read_shard(Path(shard), split_name) for shard in directories.split(",")))
            for directories in subsystem_directories
        ]
        scores = Scores.concatenate([subsystem.scores for subsystem in subsystems])
        return cls(scores, np.all([subsystem.calibration_mask for subsystem in subsystems], axis=0))


def _read_shard(directory: Path, split_name: str) -> SplitScores:
    with np.load(directory / f"{split_name}.npz") as arrays:
        return SplitScores(Scores(arrays["totals"], arrays["lengths"]), arrays["calibration"])
