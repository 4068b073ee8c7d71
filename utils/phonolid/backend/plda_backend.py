"""The stored form of the PLDA back end, to which languages and speakers can be added."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from phonolid.backend.enrolment import EnrolmentSet
from phonolid.backend.interface import ScoringBackend
from phonolid.backend.plda import PldaScorer, ScoreModelParameters
from phonolid.common.arrays import compute_slices
from phonolid.common.errors import ModelError
from phonolid.common.stored_types import register_stored_type


@register_stored_type(
    "PldaBackend",
    subsystem_dimensions="subsystem_dimensions",
    parameters="parameters",
    enrolments="enrolments",
    max_effective_speakers="max_effective_speakers",
    separation_scale="separation_scale",
)
@dataclass(frozen=True)
class PldaBackend(ScoringBackend):
    """Enrolled languages, and the score model of each subsystem.

    Attributes:
        subsystem_dimensions: The number of embedding columns of each subsystem.
        parameters: The score model of each subsystem.
        enrolments: The mean embeddings of the languages' speakers and texts.
        max_effective_speakers: The pretrained model's limit on a language's effective speaker count. It also applies to
            the languages that are added to that model.
        separation_scale: How much better separated cross-validation found these languages than typical ones. It affects
            only the predicted error rates.
    """

    embedding_dtype: ClassVar[type[np.floating]] = np.float16

    subsystem_dimensions: tuple[int, ...]
    parameters: tuple[ScoreModelParameters, ...]
    enrolments: EnrolmentSet
    max_effective_speakers: float | None = None
    separation_scale: float = 1.0

    def __post_init__(self) -> None:
        dimension = self.enrolments.means.shape[1]
        if len(self.parameters) != len(self.subsystem_dimensions) or dimension != sum(self.subsystem_dimensions):
            raise ModelError(
                f"subsystem dimensions {self.subsystem_dimensions} do not match {len(self.parameters)} score models "
                f"and enrolled embeddings of dimension {dimension}. Copy or train the model again."
            )

    @property
    def languages(self) -> tuple[str, ...]:
        return self.enrolments.names

    @cached_property
    def log_priors(self) -> np.ndarray:
        return self.enrolments.compute_log_priors()

    @property
    def subsystem_slices(self) -> list[slice]:
        """The columns of an embedding that belong to each subsystem."""
        return compute_slices(self.subsystem_dimensions)

    @cached_property
    def _scorer(self) -> PldaScorer:
        statistics = self.enrolments.compute_statistics()
        return PldaScorer(self.subsystem_slices, self.parameters, statistics, self.max_effective_speakers)

    def get_scorer(self, language_indices: np.ndarray | None = None) -> PldaScorer:
        return self._scorer if language_indices is None else self._scorer.select_languages(language_indices)
