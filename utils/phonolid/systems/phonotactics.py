"""Phonotactic models: n-grams over phones, or over units that are sequences of phones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from phonolid.common.errors import ModelError
from phonolid.common.stored_types import register_stored_type
from phonolid.decoding.constrained import SearchGraph
from phonolid.lm.arpa import read_arpa, write_arpa
from phonolid.lm.ngram import NGram, NGramCounts, TokenSequences, interpolate_models
from phonolid.lm.sequences import UnitInventory, find_sequence_units


@register_stored_type("Phonotactics", units="units", ngram="ngram")
@dataclass(frozen=True)
class PhonotacticModel:
    """One language's n-gram, with the inventory that maps phones to the n-gram's units."""

    units: UnitInventory
    ngram: NGram

    def score(self, phone_sequences: TokenSequences) -> np.ndarray:
        """Return the log probability of each sequence of phone ids, shape (sequence_count,)."""
        return self.ngram.score_sequences(self.units.convert_to_units(phone_sequences))

    @cached_property
    def graph(self) -> SearchGraph:
        """The search graph for constrained decoding under this model."""
        return SearchGraph(self.units, self.ngram)

    def write(self, path: Path) -> None:
        """Write the n-gram to `path` in ARPA format."""
        write_arpa(path, self.ngram)

    @classmethod
    def read(cls, path: Path, phones: Sequence[str]) -> PhonotacticModel:
        """Read a model from an ARPA file.

        Args:
            path: An ARPA file whose vocabulary is `phones`, in order, followed by any sequence units.
            phones: The phones of the recogniser that the model will be used with.

        Raises:
            ModelError: The vocabulary does not start with `phones`.
        """
        ngram = read_arpa(path)
        ngram_phones = ngram.words[: len(phones)]
        if ngram_phones != tuple(phones):
            raise ModelError(
                f"{path}: the n-gram's phones ({' '.join(ngram_phones)}) differ from the recogniser's "
                f"({' '.join(phones)}). Train both on the same data directory."
            )
        return cls(UnitInventory.from_names(ngram.words), ngram)


@dataclass(frozen=True)
class EstimationOptions:
    """Options for estimating a phonotactic model.

    Attributes:
        order: The n-gram order: 2 for bigrams, 3 for trigrams.
        pool_weight: The strength of smoothing toward the model of all sequences. 0 gives plain Witten–Bell smoothing.
        max_sequence_length: The maximum number of phones in a unit, N in Algorithm 1 of the Basque–Spanish paper.
            1 uses single phones only.
        min_sequence_count: The minimum number of occurrences of a multi-phone unit, MIN in Algorithm 1.
    """

    order: int = 2
    pool_weight: float = 0.0
    max_sequence_length: int = 1
    min_sequence_count: int = 1


@dataclass(frozen=True)
class PhonotacticEstimator:
    """Estimates models from weighted subsets of a pool of phone sequences, and shares n-gram counts between them.

    Attributes:
        pool: The phone ids of each sequence.
        phones: The phone names, indexed by id.
        options: The n-gram's order, smoothing and units.
    """

    pool: TokenSequences
    phones: Sequence[str]
    options: EstimationOptions

    def __call__(self, weights: np.ndarray, interpolation_weights: np.ndarray | None = None) -> PhonotacticModel:
        """Estimate one model.

        Args:
            weights: The weight of each sequence of the pool, shape (sequence_count,).
            interpolation_weights: If given, the model is interpolated half and half with a second model that is
                estimated with these weights.
        """
        units = self._find_units(weights)
        if units.sequences:
            counts = NGramCounts(units.convert_to_units(self.pool), units.names, self.options.order)
        else:
            counts = self._phone_counts
        ngram = counts.estimate_model(weights, self.options.pool_weight)
        if interpolation_weights is not None:
            ngram = interpolate_models(ngram, counts.estimate_model(interpolation_weights, self.options.pool_weight))
        return PhonotacticModel(units, ngram)

    def _find_units(self, weights: np.ndarray) -> UnitInventory:
        if self.options.max_sequence_length <= 1:
            return UnitInventory(tuple(self.phones))
        return find_sequence_units(
            [self.pool[row] for row in np.flatnonzero(weights).tolist()],
            self.phones,
            max_length=self.options.max_sequence_length,
            min_count=self.options.min_sequence_count,
        )

    @cached_property
    def _phone_counts(self) -> NGramCounts:
        return NGramCounts(self.pool, self.phones, self.options.order)
