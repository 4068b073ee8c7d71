"""The back end of a fixed classifier, such as an exported PPRLM system, whose embedding is its vector of scores."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from phonolid.backend.calibration import DurationCalibration
from phonolid.backend.interface import ScoringBackend, TrialEmbeddings, TrialScorer
from phonolid.common.stored_types import register_stored_type

MIN_OUT_OF_SET_SCORE = 1e-6


@register_stored_type(
    "ClassifierBackend",
    language_names="languages",
    calibration="calibration",
    out_of_set_score="out_of_set_score",
    confidence_exponent="confidence_exponent",
)
@dataclass(frozen=True)
class ClassifierBackend(ScoringBackend):
    """Calibrates a classifier's duration-normalised scores into log-likelihood ratios.

    Attributes:
        language_names: The language of each score column.
        calibration: The scale of the scores, as a function of the speech duration.
        out_of_set_score: The score at which a language and the out-of-set hypothesis are equally likely.
        confidence_exponent: The LLRs are multiplied by the phone confidence raised to this power.
    """

    embedding_dtype: ClassVar[type[np.floating]] = np.float32

    language_names: tuple[str, ...]
    calibration: DurationCalibration
    out_of_set_score: float
    confidence_exponent: float = 0.0

    @property
    def languages(self) -> tuple[str, ...]:
        return self.language_names

    @property
    def log_priors(self) -> np.ndarray:
        return np.zeros(len(self.language_names))

    def get_scorer(self, language_indices: np.ndarray | None = None) -> TrialScorer:
        if language_indices is None:
            language_indices = np.arange(len(self.language_names))
        return partial(self._score_trials, language_indices)

    def _score_trials(self, language_indices: np.ndarray, trials: TrialEmbeddings) -> np.ndarray:
        scores = trials.embeddings[:, language_indices].astype(np.float64)
        margins = scores - max(self.out_of_set_score, MIN_OUT_OF_SET_SCORE)
        confidence_scales = (trials.phone_confidences[:, None] + 1e-6) ** self.confidence_exponent
        return self.calibration.compute_logits(margins, trials.speech_seconds) * confidence_scales
