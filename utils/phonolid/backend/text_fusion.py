"""The back end of a model with text: calibrated n-gram scores, added to the PLDA scores.

The last columns of such a model's embedding are the n-gram scores per second of speech, one for each text. A trial's
mean embedding therefore holds its mean scores. docs/methods.md defines the symbols.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phonolid.backend.enrolment import EnrolmentSet
from phonolid.backend.interface import TrialEmbeddings
from phonolid.backend.plda import REFERENCE_PHONE_CONFIDENCE, PldaScorer
from phonolid.backend.plda_backend import PldaBackend
from phonolid.common.errors import ModelError
from phonolid.common.stored_types import register_stored_type

HALF_SATURATION_PHONE_COUNT = 2000  # the length of a text whose LLRs have half of the variance of an unlimited one


@register_stored_type(
    "TextCalibration",
    scale="scale",
    threshold="threshold",
    half_saturation_seconds="half_saturation_seconds",
    confidence_exponent="confidence_exponent",
    fusion_weight="fusion_weight",
    embedding_weight="embedding_weight",
    max_llr_variance="max_llr_variance",
)
@dataclass(frozen=True)
class TextCalibration:
    """The map from an n-gram score per second to an LLR. The defaults are the starting point of the fit.

    Attributes:
        scale: The LLR for each nat of n-gram score, in a short trial of clean speech.
        threshold: How far the score per second exceeds the text's cohort score where the LLR is 0.
        half_saturation_seconds: The speech duration at which the LLR is half of its limit.
        confidence_exponent: The exponent with which the LLR shrinks as the phone confidence falls.
        fusion_weight: The factor on the LLR of a language that also has enrolled speech.
        embedding_weight: The factor on the PLDA LLR of a language that has only text. Its embedding was predicted from
            the same text, so the two LLRs are not independent.
        max_llr_variance: The variance of the LLR for each effective second, with unlimited text. It affects only the
            predicted error rates.
    """

    scale: float = 0.3
    threshold: float = 0.0
    half_saturation_seconds: float = 15.0
    confidence_exponent: float = 0.8
    fusion_weight: float = 0.7
    embedding_weight: float = 0.7
    max_llr_variance: float = 2.0

    def compute_effective_seconds[Seconds: (float, np.ndarray)](self, speech_seconds: Seconds) -> Seconds:
        """Return the duration that independent frames would need to be as informative as one speaker's frames."""
        return speech_seconds * self.half_saturation_seconds / (speech_seconds + self.half_saturation_seconds)


@register_stored_type("TextEnrolment", language="language", phone_count="phone_count", cohort_score="cohort_score")
@dataclass(frozen=True)
class TextEnrolment:
    """What the back end knows of one language's text.

    Attributes:
        language: The name of the language.
        phone_count: The length of the text.
        cohort_score: The median score per second of speech in other languages, under the n-grams of the text.
    """

    language: str
    phone_count: int
    cohort_score: float


@dataclass(frozen=True, kw_only=True)
class TextFusionScorer(PldaScorer):
    """A TrialScorer that adds the text LLRs to the PLDA LLRs.

    Attributes:
        languages: The names of the scored languages.
        texts: The model's texts, in the order of the embedding's last columns. Some may be of other languages.
        calibration: Converts their scores.
    """

    languages: tuple[str, ...]
    texts: tuple[TextEnrolment, ...]
    calibration: TextCalibration

    @cached_property
    def _text_assignment(self) -> np.ndarray:
        """1 where a text is of a language and otherwise 0, shape (text_count, language_count)."""
        return np.array([[text.language == name for name in self.languages] for text in self.texts], float)

    @cached_property
    def _text_weights(self) -> np.ndarray:
        return np.where(self.statistics.speaker_counts > 0, self.calibration.fusion_weight, 1)

    @cached_property
    def _plda_weights(self) -> np.ndarray:
        has_only_text = (self.statistics.speaker_counts == 0) & self._text_assignment.any(axis=0)
        return np.where(has_only_text, self.calibration.embedding_weight, 1)

    def select_languages(self, language_indices: np.ndarray) -> PldaScorer:
        statistics = super().select_languages(language_indices).statistics
        return replace(
            self, statistics=statistics, languages=tuple(self.languages[index] for index in language_indices)
        )

    def replace_enrolments(self, enrolments: EnrolmentSet, record_indices: np.ndarray) -> PldaScorer:
        return replace(self, statistics=enrolments.compute_statistics(record_indices), languages=enrolments.names)

    def _compute_text_slopes(self, trials: TrialEmbeddings) -> np.ndarray:
        """Return the LLR for each unit of a language's n-gram score per second, shape (trial_count, language_count)."""
        calibration = self.calibration
        confidence_scales = (trials.phone_confidences / REFERENCE_PHONE_CONFIDENCE) ** calibration.confidence_exponent
        slopes = calibration.scale * calibration.compute_effective_seconds(trials.speech_seconds) * confidence_scales
        return np.outer(slopes, self._text_weights)

    def _subtract_text_offsets(self, text_scores: np.ndarray) -> np.ndarray:
        """Return how far `text_scores` per second, shape (row_count, text_count), exceed those whose LLR is 0.

        The result has shape (row_count, language_count), and is 0 for a language without text.
        """
        cohort_scores = np.array([text.cohort_score for text in self.texts])
        offsets = self.calibration.threshold + cohort_scores
        return (text_scores - offsets) @ self._text_assignment

    def fuse_llrs(self, trials: TrialEmbeddings, plda_llrs: np.ndarray) -> np.ndarray:
        """Return the weighted sum of `plda_llrs` and the LLRs of the n-gram scores in `trials`."""
        excess_scores = self._subtract_text_offsets(trials.embeddings[:, -len(self.texts) :])
        return self._plda_weights * plda_llrs + self._compute_text_slopes(trials) * excess_scores

    def __call__(self, trials: TrialEmbeddings) -> np.ndarray:
        return self.fuse_llrs(trials, super().__call__(trials))

    def compute_llr_weights(self, trial: TrialEmbeddings, subsystem_index: int) -> np.ndarray:
        return self._plda_weights[:, None] * super().compute_llr_weights(trial, subsystem_index)

    def compute_text_weights(self, trial: TrialEmbeddings) -> np.ndarray:
        """Return the derivative of a single `trial`'s LLRs by its n-gram scores, shape (language_count, text_count)."""
        return (self._compute_text_slopes(trial) * self._text_assignment).T

    def predict_llr_covariance(
        self, speech_seconds: float, separation_scale: float, speaker_counts: np.ndarray | None
    ) -> np.ndarray:
        phone_counts = np.array([text.phone_count for text in self.texts]) @ self._text_assignment
        max_variance = self.calibration.max_llr_variance * self.calibration.compute_effective_seconds(speech_seconds)
        text_variances = max_variance * self._text_weights * phone_counts / (phone_counts + HALF_SATURATION_PHONE_COUNT)
        plda_covariance = super().predict_llr_covariance(speech_seconds, separation_scale, speaker_counts)
        return plda_covariance * np.sqrt(np.outer(self._plda_weights, self._plda_weights)) + np.diag(text_variances)


@register_stored_type(
    "TextFusionBackend",
    subsystem_dimensions="subsystem_dimensions",
    parameters="parameters",
    enrolments="enrolments",
    max_effective_speakers="max_effective_speakers",
    separation_scale="separation_scale",
    texts="texts",
    calibration="calibration",
)
@dataclass(frozen=True, kw_only=True)
class TextFusionBackend(PldaBackend):
    """A PldaBackend whose embeddings end with the n-gram scores of some texts.

    Attributes:
        texts: One for each language with text, in the order of the embedding's last columns.
        calibration: Converts their scores.
    """

    texts: tuple[TextEnrolment, ...]
    calibration: TextCalibration

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown_names := {text.language for text in self.texts} - set(self.languages):
            raise ModelError(
                f"the texts of {sorted(unknown_names)} belong to none of its languages. Copy or train the model again."
            )

    @cached_property
    def _scorer(self) -> TextFusionScorer:
        return TextFusionScorer(
            self.subsystem_slices,
            self.parameters,
            self.enrolments.compute_statistics(),
            self.max_effective_speakers,
            languages=self.languages,
            texts=self.texts,
            calibration=self.calibration,
        )
