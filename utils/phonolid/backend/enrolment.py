"""Enrolled languages: one mean embedding for each speaker and each text, to which more can be added at any time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

from phonolid.common.arrays import compute_group_means, normalise_length
from phonolid.common.errors import ModelError
from phonolid.common.stored_types import register_stored_type

# A record's weight is size / (size + half saturation), because more data from one source adds little information.
SPEAKER_HALF_SATURATION_SECONDS = 30.0
TEXT_HALF_SATURATION_LETTERS = 500.0
SINGLE_SOURCE_LOG_PRIOR = -4.0

# Reserved values of a record's speaker hash.
TEXT_SOURCE = -1
POOLED_SPEAKERS = -2

# The columns of an enrolment record. Their values are keys on disk.
LANGUAGE_INDEX = "language"
SPEAKER_HASH = "key"
DATA_SIZE = "amount"  # seconds of speech, or letters of text
WEIGHT = "worth"  # the effective speaker count; for pooled speakers, the sum over them
SPEAKER_COUNT = "count"  # 1, except for pooled speakers
RECORD_DTYPE = np.dtype(
    [(LANGUAGE_INDEX, "<i8"), (SPEAKER_HASH, "<i8"), (DATA_SIZE, "<f8"), (WEIGHT, "<f8"), (SPEAKER_COUNT, "<i8")]
)


def hash_speaker_name(name: str | None) -> int:
    """Return a checksum that recognises a speaker without storing the name. All unnamed speakers share one value."""
    return crc32((name or "").encode(errors="surrogateescape"))


class EnrolmentStatistics(NamedTuple):
    """The sufficient statistics of the enrolled languages, one row for each.

    Attributes:
        speech_sums: The weighted sum of the speakers' mean embeddings, shape (language_count, dimension).
        speaker_counts: The sum of those weights, which is the effective speaker count, shape (language_count,).
        text_sums: The weighted sum of the texts' embeddings, shape (language_count, dimension).
        text_weights: The sum of those weights, shape (language_count,).
    """

    speech_sums: np.ndarray
    speaker_counts: np.ndarray
    text_sums: np.ndarray
    text_weights: np.ndarray

    def select_columns(self, columns: slice) -> EnrolmentStatistics:
        """Return the statistics of some embedding columns."""
        return self._replace(speech_sums=self.speech_sums[:, columns], text_sums=self.text_sums[:, columns])

    def estimate_mean_norms(self, subsystem_slices: Sequence[slice]) -> np.ndarray:
        """Estimate the norm of each language's true mean, shape (subsystem_count, language_count).

        The estimate discounts the sampling noise of few speakers, and the component that a language shares with its
        nearest neighbour, which may be a recording channel.
        """
        squared_norms = []
        for columns in subsystem_slices:
            sums = self.speech_sums[:, columns]
            directions = normalise_length(sums)
            cosines = directions @ directions.T
            np.fill_diagonal(cosines, 0)
            squared_norms.append(np.square(sums).sum(axis=1) * (1 - cosines.max(axis=1)).clip(0))
        return np.sqrt(np.array(squared_norms) / (self.speaker_counts * (self.speaker_counts + 1) + 1e-12))


@register_stored_type("Languages", names="names", records="sources", means="means")
@dataclass(frozen=True)
class EnrolmentSet:
    """The enrolment records of some languages. `a + b` merges two sets, and pools equal speakers of equal languages.

    Attributes:
        names: The language names, sorted.
        records: One for each speaker, text or group of pooled speakers, of RECORD_DTYPE, shape (record_count,).
        means: The mean embedding of each record, shape (record_count, dimension).
    """

    names: tuple[str, ...]
    records: np.ndarray
    means: np.ndarray

    def __post_init__(self) -> None:
        is_consistent = (
            self.records.dtype == RECORD_DTYPE
            and self.means.ndim == 2
            and self.records.shape == self.means.shape[:1]
            and np.isin(self.records[LANGUAGE_INDEX], np.arange(len(self.names))).all()
        )
        if not is_consistent:
            raise ModelError(
                f"records of shape {self.records.shape} do not match {len(self.names)} languages and means of "
                f"shape {self.means.shape}. Copy or train the model again."
            )

    @classmethod
    def from_embeddings(
        cls, languages: Sequence[str], speaker_hashes: np.ndarray, data_sizes: np.ndarray, embeddings: np.ndarray
    ) -> EnrolmentSet:
        """Build a set from one language name, speaker hash, data size and mean embedding for each record."""
        names, language_indices = np.unique(languages, return_inverse=True)
        records = _make_records(language_indices, speaker_hashes, data_sizes)
        return _merge_records(tuple(names.tolist()), records, embeddings)

    @classmethod
    def make_empty(cls, dimension: int) -> EnrolmentSet:
        """Return a set without languages, for embeddings of `dimension`."""
        return cls((), np.empty(0, RECORD_DTYPE), np.empty((0, dimension), np.float16))

    def __add__(self, other: EnrolmentSet) -> EnrolmentSet:
        names = tuple(sorted({*self.names, *other.names}))
        reindexed_records = []
        for operand in (self, other):
            new_indices = np.array([names.index(name) for name in operand.names], int)
            records = operand.records.copy()
            records[LANGUAGE_INDEX] = new_indices[operand.records[LANGUAGE_INDEX]]
            reindexed_records.append(records)
        return _merge_records(names, np.concatenate(reindexed_records), np.vstack([self.means, other.means]))

    def select_languages(self, names: Sequence[str]) -> EnrolmentSet:
        """Return the records of the languages in `names`."""
        language_indices = np.flatnonzero(np.isin(self.names, names))
        selected_mask = np.isin(self.records[LANGUAGE_INDEX], language_indices)
        records = self.records[selected_mask]
        records[LANGUAGE_INDEX] = np.searchsorted(language_indices, records[LANGUAGE_INDEX])
        return EnrolmentSet(tuple(self.names[index] for index in language_indices), records, self.means[selected_mask])

    def truncate_means(self, dimension: int) -> EnrolmentSet:
        """Return a set whose means have only their first `dimension` columns."""
        return EnrolmentSet(self.names, self.records, self.means[:, :dimension])

    def pool_speakers(self, max_separate_count: int) -> EnrolmentSet:
        """Pool all but each language's `max_separate_count` speakers with the most speech, and round to float16."""
        is_reserved = self.records[SPEAKER_HASH] < 0
        order = np.lexsort((-self.records[DATA_SIZE], is_reserved, self.records[LANGUAGE_INDEX]))
        records = self.records[order]
        ranks = np.arange(len(records)) - np.searchsorted(records[LANGUAGE_INDEX], records[LANGUAGE_INDEX])
        records[SPEAKER_HASH][(ranks >= max_separate_count) & (records[SPEAKER_HASH] != TEXT_SOURCE)] = POOLED_SPEAKERS
        merged = _merge_records(self.names, records, self.means[order])
        return EnrolmentSet(self.names, merged.records, merged.means.astype(np.float16))

    def subtract_group_medians(self, language_groups: np.ndarray) -> EnrolmentSet:
        """Subtract from each mean the median of its language's group, shrunk towards zero for small groups.

        Args:
            language_groups: The group label of each language, shape (language_count,).
        """
        means = self.means.astype(np.float32)
        record_groups = language_groups[self.records[LANGUAGE_INDEX]]
        for group in np.unique(record_groups):
            group_mask = record_groups == group
            record_count = group_mask.sum()
            means[group_mask] -= np.median(means[group_mask], axis=0) * (record_count - 1) / (record_count + 3)
        return EnrolmentSet(self.names, self.records, means.astype(self.means.dtype))

    def limit_weights(self, max_effective_speakers: float) -> EnrolmentSet:
        """Limit each record's weight, so that speech which is added later soon outweighs it.

        Each mean is lengthened to the norm that the mean of so few speakers would have.
        """
        records = self.records.copy()
        records[WEIGHT] = records[WEIGHT].clip(max=max_effective_speakers)
        norm_scales = np.sqrt((1 + 1 / records[WEIGHT]) / (1 + 1 / self.records[WEIGHT]))
        return EnrolmentSet(self.names, records, (self.means * norm_scales[:, None]).astype(self.means.dtype))

    def sum_by_language(self, column: str, *, text: bool = False) -> np.ndarray:
        """Return each language's sum of a record `column` over its speakers or, if `text`, over its texts."""
        records = self.records[(self.records[SPEAKER_HASH] == TEXT_SOURCE) == text]
        return np.bincount(records[LANGUAGE_INDEX], records[column], len(self.names))

    def compute_log_priors(self) -> np.ndarray:
        """Return 0 for each language, or SINGLE_SOURCE_LOG_PRIOR if its only record is one pooled speaker.

        That case is a pretrained language from one corpus without speaker labels, which would otherwise attract
        false alarms from the well-enrolled languages.
        """
        is_reliable = (self.records[SPEAKER_HASH] != POOLED_SPEAKERS) | (self.records[SPEAKER_COUNT] > 1)
        has_reliable_record = np.isin(np.arange(len(self.names)), self.records[LANGUAGE_INDEX][is_reliable])
        return np.where(has_reliable_record, 0, SINGLE_SOURCE_LOG_PRIOR)

    def compute_statistics(self, record_indices: np.ndarray | slice = slice(None)) -> EnrolmentStatistics:
        """Return the statistics of all records, or of those at `record_indices`."""
        records = self.records[record_indices]
        language_count = len(self.names)
        # The first language_count rows accumulate speech, and the remaining ones text.
        rows = records[LANGUAGE_INDEX] + language_count * (records[SPEAKER_HASH] == TEXT_SOURCE)
        shape = (2 * language_count, len(records))
        weight_matrix = csr_array((records[WEIGHT].astype(np.float32), (rows, np.arange(len(records)))), shape)
        speech_sums, text_sums = np.split(weight_matrix @ self.means[record_indices].astype(np.float32, copy=False), 2)
        speaker_counts, text_weights = np.split(np.bincount(rows, records[WEIGHT], shape[0]), 2)
        return EnrolmentStatistics(speech_sums, speaker_counts, text_sums, text_weights)


def _make_records(language_indices: np.ndarray, speaker_hashes: np.ndarray, data_sizes: np.ndarray) -> np.ndarray:
    is_text = speaker_hashes == TEXT_SOURCE
    weights = data_sizes / (
        data_sizes + np.where(is_text, TEXT_HALF_SATURATION_LETTERS, SPEAKER_HALF_SATURATION_SECONDS)
    )
    columns = [language_indices, speaker_hashes, data_sizes, weights, np.ones(len(speaker_hashes), int)]
    return np.rec.fromarrays(columns, RECORD_DTYPE).view(RECORD_DTYPE, np.ndarray)


def _merge_records(names: tuple[str, ...], records: np.ndarray, means: np.ndarray) -> EnrolmentSet:
    """Return a set with one record for each pair of language and speaker hash."""
    pairs, groups = np.unique(np.c_[records[LANGUAGE_INDEX], records[SPEAKER_HASH]], axis=0, return_inverse=True)
    groups = groups.ravel()
    merged = _make_records(pairs[:, 0], pairs[:, 1], np.bincount(groups, records[DATA_SIZE]))
    is_pooled = merged[SPEAKER_HASH] == POOLED_SPEAKERS
    for column in (WEIGHT, SPEAKER_COUNT):
        merged[column] = np.where(is_pooled, np.bincount(groups, records[column]), merged[column])
    mean_weights = np.where(records[SPEAKER_HASH] == POOLED_SPEAKERS, records[WEIGHT], records[DATA_SIZE])
    return EnrolmentSet(names, merged, compute_group_means(means.astype(np.float32, copy=False), groups, mean_weights))
