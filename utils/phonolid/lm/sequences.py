"""Multi-phone units ("sequences"), selected by Algorithm 1 of the Basque–Spanish paper.

The algorithm ranks all phone n-grams of a corpus, labels their non-overlapping occurrences in rank order, and deletes
the n-grams with too few labelled occurrences. Three arrays hold its state:

- `corpus`: all utterances' phones, with _BOUNDARY before, between and after the utterances.
- `ranks`: element [i, n] is the rank of the n-gram that starts at index i of `corpus`, or _NO_RANK.
- `labels`: element i is the rank of the unit that starts at index i, _UNLABELLED, _CONTINUATION or _BOUNDARY.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.stored_types import register_stored_type
from phonolid.kernels.jit import kernel
from phonolid.lm.ngram import TokenSequences

PHONE_SEPARATOR = "_"  # Phone transcripts use the same separator, so no phone name contains it.

_NO_RANK = np.iinfo(np.int32).max
_UNLABELLED = -1  # a phone that is not part of a multi-phone unit
_CONTINUATION = -2  # a phone of a multi-phone unit, other than the first
_BOUNDARY = -3


@register_stored_type("Units", phones="phones", sequences="sequences")
@dataclass(frozen=True)
class UnitInventory:
    """The units of an n-gram model: the phones, with indices from 0, followed by the multi-phone units.

    Attributes:
        phones: The name of each phone.
        sequences: The phone indices of each multi-phone unit, in rank order.
    """

    phones: tuple[str, ...]
    sequences: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def from_names(cls, names: Sequence[str]) -> UnitInventory:
        """Return the inventory whose `names` property equals `names`."""
        phones = tuple(name for name in names if PHONE_SEPARATOR not in name)
        sequences = tuple(tuple(map(phones.index, name.split(PHONE_SEPARATOR))) for name in names[len(phones) :])
        return cls(phones, sequences)

    @cached_property
    def pronunciations(self) -> list[tuple[int, ...]]:
        """The phone indices of each unit."""
        return [*((phone,) for phone in range(len(self.phones))), *self.sequences]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each unit, such as `a` or `t_a`."""
        return tuple(
            PHONE_SEPARATOR.join(self.phones[phone] for phone in pronunciation) for pronunciation in self.pronunciations
        )

    def convert_to_units(self, phone_sequences: TokenSequences) -> list[np.ndarray]:
        """Replace the occurrences of each multi-phone unit with its index, in rank order and from left to right.

        Args:
            phone_sequences: The phone indices of each utterance.

        Returns:
            The unit indices of each utterance.
        """
        if not self.sequences or not phone_sequences:
            return list(phone_sequences)
        corpus = _concatenate_with_boundaries(phone_sequences)
        sequence_ranks = {sequence: rank for rank, sequence in enumerate(self.sequences)}
        max_length = max(map(len, self.sequences))
        ranks = np.full((len(corpus), max_length + 1), _NO_RANK, np.int32)
        for length in range(2, max_length + 1):
            starts, ngrams, ngram_indices = _extract_ngrams(corpus, length, len(self.phones))
            ngram_ranks = np.array([sequence_ranks.get(tuple(ngram), _NO_RANK) for ngram in ngrams.tolist()], np.int32)
            ranks[starts, length] = ngram_ranks[ngram_indices]
        labels = _label_corpus(corpus, ranks)
        units = np.where(labels >= 0, labels + len(self.phones), corpus)[labels != _CONTINUATION]
        utterances = np.split(units, np.flatnonzero(units == _BOUNDARY))[1:-1]
        return [utterance[1:] for utterance in utterances]  # Each starts with its boundary.

    def convert_to_phones(self, units: np.ndarray) -> np.ndarray:
        """Return the concatenated phone indices of `units`, an array of unit indices."""
        return np.array([phone for unit in units.tolist() for phone in self.pronunciations[unit]], np.int32)


def find_sequence_units(
    phone_sequences: TokenSequences, phones: Sequence[str], *, max_length: int, min_count: int
) -> UnitInventory:
    """Select the multi-phone units of a corpus with Algorithm 1.

    Candidates are ranked by decreasing length, then by decreasing frequency, then in reverse alphabetical order.

    Args:
        phone_sequences: The phone indices of each utterance.
        phones: The name of each phone.
        max_length: The largest number of phones in a unit (the paper's N).
        min_count: The smallest number of labelled occurrences of a unit (the paper's MIN).

    Returns:
        An inventory of `phones` and the selected units.

    Raises:
        InvalidArgumentError: If `len(phones) ** max_length` does not fit in an int64.
    """
    corpus = _concatenate_with_boundaries(phone_sequences)
    candidates: list[list[int]] = []
    alphabetical_ranks = np.argsort(np.argsort(phones))
    ranks = np.full((len(corpus), max_length + 1), _NO_RANK, np.int32)
    for length in range(max_length, 1, -1):
        starts, ngrams, ngram_indices = _extract_ngrams(corpus, length, len(phones))
        counts = np.bincount(ngram_indices, minlength=len(ngrams))
        sort_order = np.lexsort([*-alphabetical_ranks[ngrams.T[::-1]], -counts])  # The last key is the primary one.
        ranks[starts, length] = len(candidates) + np.argsort(sort_order)[ngram_indices]
        candidates += ngrams[sort_order].tolist()

    occurrence_count = np.count_nonzero(ranks != _NO_RANK)
    occurrences = np.argsort(ranks, axis=None, kind="stable")[:occurrence_count]
    rank_offsets = np.searchsorted(ranks.ravel()[occurrences], np.arange(len(candidates) + 1))
    # Labelling from the start, as `convert_to_units` does, can differ from the local relabelling of step 7.
    # Both are therefore repeated until no candidate is deleted.
    while True:
        labels = _label_corpus(corpus, ranks)
        _delete_rare_candidates(labels, ranks, occurrences, rank_offsets, min_count)
        remaining_count = np.count_nonzero(ranks != _NO_RANK)
        if remaining_count == occurrence_count:
            break
        occurrence_count = remaining_count
    return UnitInventory(tuple(phones), tuple(tuple(candidates[rank]) for rank in np.unique(labels[labels >= 0])))


def _concatenate_with_boundaries(phone_sequences: TokenSequences) -> np.ndarray:
    boundary = np.array([_BOUNDARY])
    arrays = [boundary]
    for phone_sequence in phone_sequences:
        arrays += [phone_sequence, boundary]
    return np.concatenate(arrays).astype(np.int32)


def _extract_ngrams(corpus: np.ndarray, length: int, phone_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find all n-grams of `length` phones that do not cross a boundary.

    Returns:
        The start index of each occurrence; the distinct n-grams, shape (ngram_count, length); and the index of each
        occurrence among the distinct n-grams.
    """
    if phone_count**length >= 2**63:
        raise InvalidArgumentError(
            f"Units of {length} phones from an inventory of {phone_count} cannot be indexed with 63 bits. "
            "Reduce the maximum unit length."
        )
    windows = np.lib.stride_tricks.sliding_window_view(np.append(corpus, [_BOUNDARY] * length), length)
    starts = np.flatnonzero(windows.min(axis=1) >= 0)
    keys = windows[starts] @ phone_count ** np.arange(length)
    _, first_occurrences, ngram_indices = np.unique(keys, return_index=True, return_inverse=True)
    return starts, windows[starts[first_occurrences]], ngram_indices


def _label_corpus(corpus: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    labels = np.where(corpus == _BOUNDARY, _BOUNDARY, _UNLABELLED).astype(np.int32)
    _label_utterances(labels, ranks)
    return labels


@kernel
def _label_utterances(labels: np.ndarray, ranks: np.ndarray) -> None:
    for index in range(1, len(labels)):
        if labels[index - 1] == _BOUNDARY:
            _label_run(index, labels, ranks)


@kernel
def _label_run(index: int, labels: np.ndarray, ranks: np.ndarray) -> None:
    """Label the run of unlabelled phones that contains `index`, repeatedly taking the lowest rank that still fits."""
    if labels[index] != _UNLABELLED:
        return
    run_start = index
    while labels[run_start - 1] == _UNLABELLED:
        run_start -= 1
    run_end = index
    while labels[run_end] == _UNLABELLED:
        run_end += 1
    while True:
        best_rank = _NO_RANK
        best_start = 0
        best_length = 0
        for start in range(run_start, run_end):
            length = 1
            while labels[start + length - 1] == _UNLABELLED and length < ranks.shape[1]:
                if ranks[start, length] < best_rank:
                    best_rank = ranks[start, length]
                    best_start = start
                    best_length = length
                length += 1
        if best_rank == _NO_RANK:
            return
        labels[best_start : best_start + best_length] = _CONTINUATION
        labels[best_start] = best_rank


@kernel
def _delete_rare_candidates(
    labels: np.ndarray, ranks: np.ndarray, occurrences: np.ndarray, rank_offsets: np.ndarray, min_count: int
) -> None:
    """Run steps 4 to 9: delete each candidate with fewer than `min_count` labels, and relabel its phones.

    One pass suffices, because relabelling never removes a label of a candidate that has been kept.

    Args:
        labels: Updated in place.
        ranks: Updated in place.
        occurrences: The flat indices into `ranks` of all candidates' occurrences, sorted by rank.
        rank_offsets: The index in `occurrences` at which each rank starts, shape (candidate_count + 1,).
        min_count: The paper's MIN.
    """
    column_count = ranks.shape[1]
    for rank in range(len(rank_offsets) - 1):
        flat_indices = occurrences[rank_offsets[rank] : rank_offsets[rank + 1]]
        length = flat_indices[0] % column_count
        labelled_starts = [index // column_count for index in flat_indices if labels[index // column_count] == rank]
        if len(labelled_starts) < min_count:
            for flat_index in flat_indices:
                ranks[flat_index // column_count, length] = _NO_RANK
            for start in labelled_starts:
                labels[start : start + length] = _UNLABELLED
            for start in labelled_starts:
                _label_run(start, labels, ranks)
