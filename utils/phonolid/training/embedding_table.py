"""The embeddings of a corpus: one row for each augmented copy of each speech chunk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from phonolid.backend.enrolment import LANGUAGE_INDEX, WEIGHT, EnrolmentSet, hash_speaker_name
from phonolid.backend.interface import TrialEmbeddings
from phonolid.backend.wccn import WCCN_OPTIONS, apply_within_class_inverse
from phonolid.common.arrays import compute_group_means, compute_weighted_mean, group_rows
from phonolid.corpus import Utterance
from phonolid.corpus.splits import INNER_FOLD_COUNT
from phonolid.training.augmented_copies import ENROLLED_AUGMENTATIONS, Augmentation

MAX_EXCERPT_COUNT = 100  # cross-validation groups of a language that has neither speakers nor enough recordings
MAX_RESIDUAL_COUNT = 4000  # bounds the memory of within-class adaptation
METADATA_DTYPE = np.dtype(
    [("utterance_index", int), ("augmentation", int), ("speech_seconds", float), ("phone_confidence", float)]
)
METADATA_FILE = "rows.npy"
EMBEDDINGS_FILE = "vectors.npy"


@dataclass(frozen=True)
class EmbeddingTable:
    """Chunk embeddings in utterance order. A chunk's augmented copies follow its original.

    Attributes:
        utterances: The corpus.
        metadata: Of METADATA_DTYPE, shape (row_count,).
        embeddings: Float16, shape (row_count, dimension). It may be memory-mapped, so that memory does not grow with
            the amount of audio.
    """

    utterances: Sequence[Utterance]
    metadata: np.ndarray
    embeddings: np.ndarray

    def __len__(self) -> int:
        return len(self.metadata)

    @property
    def utterance_indices(self) -> np.ndarray:
        """The index in `utterances` of each row."""
        return self.metadata["utterance_index"]

    @property
    def augmentations(self) -> np.ndarray:
        """The Augmentation of each row."""
        return self.metadata["augmentation"]

    @property
    def speech_seconds(self) -> np.ndarray:
        """The speech duration of each row."""
        return self.metadata["speech_seconds"]

    @cached_property
    def is_original(self) -> np.ndarray:
        """Whether each row is unaugmented."""
        return self.augmentations == Augmentation.ORIGINAL

    @cached_property
    def is_enrolled(self) -> np.ndarray:
        """Whether each row has one of the ENROLLED_AUGMENTATIONS."""
        return np.isin(self.augmentations, ENROLLED_AUGMENTATIONS)

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """The sorted language names."""
        return tuple(sorted({utterance.language for utterance in self.utterances}))

    @cached_property
    def labels(self) -> np.ndarray:
        """The index in `languages` of each row."""
        indices = {name: index for index, name in enumerate(self.languages)}
        return np.array([indices[utterance.language] for utterance in self.utterances], np.int64)[
            self.utterance_indices
        ]

    @cached_property
    def speaker_hashes(self) -> np.ndarray:
        """The speaker of each row."""
        hashes = [hash_speaker_name(utterance.speaker) for utterance in self.utterances]
        return np.array(hashes, np.int64)[self.utterance_indices]

    @cached_property
    def speaker_counts(self) -> np.ndarray:
        """The number of speakers of each language."""
        pairs = np.unique(np.c_[self.labels, self.speaker_hashes], axis=0)
        return np.bincount(pairs[:, 0], minlength=len(self.languages))

    @property
    def single_speaker_labels(self) -> np.ndarray:
        """The indices of the languages that have one speaker, or no speaker names."""
        return np.flatnonzero(self.speaker_counts < 2)

    @cached_property
    def group_ids(self) -> np.ndarray:
        """The cross-validation group of each row, which must not be in both the enrolment and the test data.

        It is the speaker. For a language with one speaker it is the recording or, with few recordings, an excerpt.
        """
        group_ids = self.speaker_hashes.copy()
        for label in self.single_speaker_labels:
            rows = np.flatnonzero(self.labels == label)
            recordings = [self.utterances[index].audio for index in self.utterance_indices[rows]]
            unit_indices = np.unique(recordings, return_inverse=True)[1]
            if len(set(recordings)) < INNER_FOLD_COUNT:
                unit_indices = np.cumsum(self.is_original[rows]) - 1  # the chunk index
            unit_count = int(unit_indices.max(initial=0)) + 1
            first_id = (label + 1) << 32  # above every speaker hash
            group_ids[rows] = first_id + unit_indices * min(unit_count, MAX_EXCERPT_COUNT) // unit_count
        return group_ids

    @cached_property
    def _pooling_weights(self) -> np.ndarray:
        return self.speech_seconds + 1e-6

    def pool_trials(self, trials: Sequence[np.ndarray]) -> TrialEmbeddings:
        """Return the duration-weighted mean of each trial, which is an array of row indices."""
        weights = self._pooling_weights
        confidences = self.metadata["phone_confidence"]
        return TrialEmbeddings(
            embeddings=np.array([compute_weighted_mean(self.embeddings, rows, weights) for rows in trials]),
            speech_seconds=np.array([weights[rows].sum() for rows in trials]),
            phone_confidences=np.array([confidences[rows] @ weights[rows] / weights[rows].sum() for rows in trials]),
        )

    def compute_speaker_means(
        self, rows: np.ndarray | None = None, speaker_ids: np.ndarray | None = None
    ) -> EnrolmentSet:
        """Return the unadapted mean embedding of each speaker of each language.

        Args:
            rows: The indices of the rows to use. The default is all.
            speaker_ids: An id for every row of the table, to use in place of the speaker hashes.
        """
        if rows is None:
            rows = np.arange(len(self))
        if speaker_ids is None:
            speaker_ids = self.speaker_hashes
        groups = group_rows(rows[self.is_enrolled[rows]], self.labels, speaker_ids)
        first_rows = [group[0] for group in groups]
        original_seconds = self.speech_seconds * self.is_original
        return EnrolmentSet.from_embeddings(
            languages=[self.languages[label] for label in self.labels[first_rows]],
            speaker_hashes=speaker_ids[first_rows],
            data_sizes=np.array([original_seconds[group].sum() for group in groups]),
            embeddings=self.pool_trials(groups).embeddings,
        )

    def enrol_rows(
        self,
        subsystem_slices: Sequence[slice],
        rows: np.ndarray,
        speaker_ids: np.ndarray | None = None,
        max_residual_count: int = MAX_RESIDUAL_COUNT,
    ) -> EnrolmentSet:
        """Return the speaker means, shifted so that each language's mean is adapted to the within-class covariance.

        Args:
            subsystem_slices: The column ranges that are adapted separately. Columns after the last are dropped.
            rows: The indices of the rows to use.
            speaker_ids: An id for every row of the table, to use in place of the speaker hashes.
            max_residual_count: The size of the random sample of rows that represents the covariance.
        """
        enrolments = self.compute_speaker_means(rows, speaker_ids).truncate_means(subsystem_slices[-1].stop)
        record_labels = enrolments.records[LANGUAGE_INDEX]
        language_means = compute_group_means(enrolments.means, record_labels, enrolments.records[WEIGHT] + 1e-9)
        rows = rows[self.is_enrolled[rows]]
        labels = np.unique(self.labels[rows], return_inverse=True)[1]
        sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:max_residual_count])
        residuals = np.empty((len(sample), language_means.shape[1]), np.float32)
        for residual, row, label in zip(residuals, rows[sample], labels[sample], strict=True):
            np.subtract(self.embeddings[row, : len(residual)], language_means[label], out=residual)
        weights = self._pooling_weights[rows[sample], None].clip(max=WCCN_OPTIONS.full_weight_seconds)
        residuals *= np.sqrt(weights, dtype=np.float32)
        adapted_means = np.hstack(
            [
                apply_within_class_inverse(language_means[:, columns], residuals[:, columns])
                for columns in subsystem_slices
            ]
        )
        return replace(enrolments, means=enrolments.means + (adapted_means - language_means)[record_labels])

    def write_files(self, directory: Path) -> None:
        """Write the arrays, but not the utterances, to `directory`."""
        np.save(directory / METADATA_FILE, self.metadata)
        np.save(directory / EMBEDDINGS_FILE, self.embeddings)

    @classmethod
    def read_files(cls, directory: Path, utterances: Sequence[Utterance]) -> EmbeddingTable:
        """Memory-map the table that `write_files` wrote for `utterances`."""
        return cls(utterances, np.load(directory / METADATA_FILE), np.load(directory / EMBEDDINGS_FILE, "r"))

    @classmethod
    def concatenate(cls, tables: Sequence[EmbeddingTable]) -> EmbeddingTable:
        """Return one table with the utterances and rows of all `tables`."""
        metadata = np.concatenate([table.metadata for table in tables])
        utterance_offsets = np.cumsum([0, *(len(table.utterances) for table in tables)])[:-1]
        metadata["utterance_index"] += np.repeat(utterance_offsets, [len(table) for table in tables])
        utterances = [utterance for table in tables for utterance in table.utterances]
        return cls(utterances, metadata, np.vstack([table.embeddings for table in tables]))
