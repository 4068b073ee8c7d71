"""PLDA scoring of length-normalised embeddings, in a whitened space where both covariances are spherical.

A language is a direction, estimated with an uncertainty that depends on its speakers and its text. The score of a trial
is a log-likelihood ratio of its cosine to that direction. docs/methods.md derives the formulas and defines the symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import erf
from typing import NamedTuple

import numpy as np

from phonolid.backend.enrolment import EnrolmentSet, EnrolmentStatistics
from phonolid.backend.interface import TrialEmbeddings
from phonolid.common.arrays import normalise_length
from phonolid.common.stored_types import register_stored_type

REFERENCE_PHONE_CONFIDENCE = 0.62  # q₀, the mean on clean speech
DECORRELATION_RIDGE = 0.3
SIMULATED_TRIAL_COUNT = 20_000  # over all languages, for the predicted error rate
MIN_SIMULATED_TRIALS_PER_LANGUAGE = 20


class ScoreInputs(NamedTuple):
    """Everything that the LLRs of some trials depend on, apart from the model parameters.

    The first two arrays broadcast to (subsystem_count, trial_count, language_count), and the others to
    (trial_count, language_count).

    Attributes:
        cosines: The cosine between each trial and each language's direction.
        signal_gains: d, each language's between-class variance relative to that of a typical language.
        speech_seconds: The speech duration of each trial.
        phone_confidences: The phone confidence of each trial.
        speaker_counts: The effective number of enrolment speakers of each language.
        text_weights: The effective amount of enrolment text of each language, from 0 to 1.
    """

    cosines: np.ndarray
    signal_gains: np.ndarray
    speech_seconds: np.ndarray
    phone_confidences: np.ndarray
    speaker_counts: np.ndarray
    text_weights: np.ndarray

    @classmethod
    def concatenate(cls, batches: Sequence[ScoreInputs]) -> ScoreInputs:
        """Join the trials of `batches`, which have equal language counts."""
        fields = zip(*(np.broadcast_arrays(*batch) for batch in batches), strict=True)
        cosines, signal_gains, *shared_fields = (np.concatenate(arrays, axis=1) for arrays in fields)
        return cls(cosines, signal_gains, *(array[0] for array in shared_fields))

    def select_subsystems(self, index: int | Sequence[int]) -> ScoreInputs:
        """Index the subsystem axis."""
        return self._replace(cosines=self.cosines[index], signal_gains=self.signal_gains[index])


@register_stored_type(
    "Scatter",
    max_target_cosine="likeness",
    half_saturation_speakers="speakers",
    half_saturation_seconds="seconds",
    variance_floor="noise",
    variance_slope="kinship",
    confidence_exponent="clarity_power",
    speakers_per_text="text_speakers",
    reference_norm="length",
)
@dataclass(frozen=True)
class ScoreModelParameters:
    """The distribution of one subsystem's cosines in target and non-target trials.

    Attributes:
        max_target_cosine: ρ₀, the target cosine in the limit of unlimited enrolment and test speech.
        half_saturation_speakers: α, the speaker count at which half of a language mean's variance is signal.
        half_saturation_seconds: h, the speech duration at which half of a trial's variance is signal.
        variance_floor: v, the variance of the cosine between unrelated embeddings.
        variance_slope: κ, the additional variance for each unit of ρ², which similarity between languages causes.
        confidence_exponent: γ, the exponent with which the variance grows as the phone confidence falls.
        speakers_per_text: The number of speakers to which unlimited text is equivalent.
        reference_norm: a, the norm of a typical language's mean over unlimited speakers. It is measured, not fitted.
    """

    max_target_cosine: float = 0.5
    half_saturation_speakers: float = 1.2
    half_saturation_seconds: float = 25.0
    variance_floor: float = 0.002
    variance_slope: float = 0.05
    confidence_exponent: float = 0.6
    speakers_per_text: float = 0.4
    reference_norm: float | None = None

    def predict_cosines(self, inputs: ScoreInputs) -> tuple[np.ndarray, np.ndarray]:
        """Return ρ, the expected cosine of a target trial, and σ², the variance of any cosine, for one subsystem."""
        speaker_counts = (
            inputs.signal_gains * inputs.speaker_counts + self.speakers_per_text * inputs.text_weights + 1e-12
        )
        effective_seconds = inputs.signal_gains * inputs.speech_seconds
        enrolment_signal_fraction = speaker_counts / (speaker_counts + self.half_saturation_speakers)
        trial_signal_fraction = effective_seconds / (effective_seconds + self.half_saturation_seconds)
        target_cosines = self.max_target_cosine * np.sqrt(enrolment_signal_fraction * trial_signal_fraction)
        variance_scales = (REFERENCE_PHONE_CONFIDENCE / (inputs.phone_confidences + 1e-6)) ** self.confidence_exponent
        return target_cosines, (self.variance_floor + self.variance_slope * target_cosines**2) * variance_scales

    def compute_llrs(self, inputs: ScoreInputs) -> np.ndarray:
        """Return log N(cosine; ρ, σ²) − log N(cosine; 0, σ²) for one subsystem."""
        target_cosines, variances = self.predict_cosines(inputs)
        return target_cosines * (inputs.cosines - target_cosines / 2) / variances

    def compute_directions(self, statistics: EnrolmentStatistics) -> np.ndarray:
        """Return each language's unit direction in one subsystem, shape (language_count, dimension).

        The speech and text directions are added, each at the norm that a sum over its effective speakers would have.
        """

        def scale_to_expected_norm(sums: np.ndarray, speaker_counts: np.ndarray) -> np.ndarray:
            norms = np.sqrt(speaker_counts * (speaker_counts + self.half_saturation_speakers), dtype=np.float32)
            return normalise_length(sums) * norms[:, None]

        if not statistics.text_weights.any():
            return normalise_length(statistics.speech_sums)
        speech = scale_to_expected_norm(statistics.speech_sums, statistics.speaker_counts)
        text = scale_to_expected_norm(statistics.text_sums, self.speakers_per_text * statistics.text_weights)
        return normalise_length(speech + text)


def sum_subsystem_llrs(parameters: Sequence[ScoreModelParameters], inputs: ScoreInputs) -> np.ndarray:
    """Return the LLRs summed over the subsystems, shape (trial_count, language_count)."""
    llrs = [subsystem.compute_llrs(inputs.select_subsystems(index)) for index, subsystem in enumerate(parameters)]
    return np.sum(llrs, axis=0)


@dataclass(frozen=True)
class PldaScorer:
    """A TrialScorer for a fixed set of enrolled languages.

    Attributes:
        subsystem_slices: The columns of an embedding that belong to each subsystem.
        parameters: The score model of each subsystem.
        statistics: The enrolment statistics of the languages.
        max_effective_speakers: The upper limit on each language's effective speaker count, if there is one.
    """

    subsystem_slices: Sequence[slice]
    parameters: Sequence[ScoreModelParameters]
    statistics: EnrolmentStatistics
    max_effective_speakers: float | None = None

    @cached_property
    def directions(self) -> list[np.ndarray]:
        """For each subsystem, the languages' unit directions, shape (language_count, dimension)."""
        return [
            parameters.compute_directions(self.statistics.select_columns(columns))
            for columns, parameters in zip(self.subsystem_slices, self.parameters, strict=True)
        ]

    @cached_property
    def _decorrelated_directions(self) -> list[np.ndarray]:
        """(MMᵀ + λI)^(−½) M for the directions M, so that related languages are scored on what differs between them."""
        decorrelated = []
        for directions in self.directions:
            eigenvalues, eigenvectors = np.linalg.eigh(directions @ directions.T)
            inverse_root = eigenvectors / np.sqrt(eigenvalues + np.float32(DECORRELATION_RIDGE)) @ eigenvectors.T
            decorrelated.append(normalise_length(inverse_root @ directions))
        return decorrelated

    @cached_property
    def _signal_gains(self) -> np.ndarray:
        """Each language's signal variance relative to a typical language's, shape (subsystem_count, 1, language_count).

        A language on which the encoder was trained has a high gain. Both its target trials and its false alarms have
        much higher cosines than those of other languages.
        """
        reference_norms = np.array([[parameters.reference_norm or np.inf] for parameters in self.parameters])
        return np.maximum(1, self.statistics.estimate_mean_norms(self.subsystem_slices) / reference_norms)[:, None] ** 2

    def select_languages(self, language_indices: np.ndarray) -> PldaScorer:
        """Return a scorer for only the languages at `language_indices`."""
        return replace(self, statistics=EnrolmentStatistics(*(array[language_indices] for array in self.statistics)))

    def replace_enrolments(self, enrolments: EnrolmentSet, record_indices: np.ndarray) -> PldaScorer:
        """Return a scorer for the languages of `enrolments`, which uses only the records at `record_indices`."""
        return replace(self, statistics=enrolments.compute_statistics(record_indices))

    def compute_score_inputs(self, trials: TrialEmbeddings) -> ScoreInputs:
        """Return the cosines of `trials` with every language, and the other inputs of the score model."""
        cosines = [
            normalise_length(trials.embeddings[:, columns].astype(np.float32, copy=False)) @ directions.T
            for columns, directions in zip(self.subsystem_slices, self._decorrelated_directions, strict=True)
        ]
        return ScoreInputs(
            cosines=np.array(cosines),
            signal_gains=self._signal_gains,
            speech_seconds=trials.speech_seconds[:, None],
            phone_confidences=trials.phone_confidences[:, None],
            speaker_counts=self._limit_speaker_counts(self.statistics.speaker_counts),
            text_weights=self.statistics.text_weights,
        )

    def __call__(self, trials: TrialEmbeddings) -> np.ndarray:
        """Return the LLRs of `trials`, shape (trial_count, language_count)."""
        return sum_subsystem_llrs(self.parameters, self.compute_score_inputs(trials))

    def compute_llr_weights(self, trial: TrialEmbeddings, subsystem_index: int) -> np.ndarray:
        """Return the linear part of one subsystem's LLRs for a single `trial`, shape (language_count, dimension).

        A language's LLR is its row times the subsystem's columns of the trial's embedding, minus ρ² / 2σ².
        """
        inputs = self.compute_score_inputs(trial).select_subsystems(subsystem_index)
        target_cosines, variances = self.parameters[subsystem_index].predict_cosines(inputs)
        norm = np.linalg.norm(trial.embeddings[0, self.subsystem_slices[subsystem_index]]) + 1e-12
        return (target_cosines / variances / norm).T * self._decorrelated_directions[subsystem_index]

    def predict_confusions(
        self,
        speech_seconds: float,
        separation_scale: float = 1.0,
        log_priors: np.ndarray | float = 0.0,
        speaker_counts: np.ndarray | None = None,
    ) -> np.ndarray:
        """Predict the confusion matrix on new speakers, by sampling LLRs from the score model.

        Args:
            speech_seconds: The speech duration of a trial.
            separation_scale: How much better separated these languages are than typical ones.
            log_priors: The log priors that are added to the LLRs before the decision.
            speaker_counts: Effective speaker counts to assume in place of the enrolled ones.

        Returns:
            P(predicted | true), shape (language_count, language_count). For one language it is the probability of
            accepting a target trial.
        """
        llr_covariance = self.predict_llr_covariance(speech_seconds, separation_scale, speaker_counts)
        language_count = len(llr_covariance)
        if language_count == 1:  # a target LLR has a mean of half its variance, and is accepted above 0
            return np.array([[(1 + erf(np.sqrt(llr_covariance[0, 0]) / 4 * np.sqrt(2))) / 2]])
        trial_count = max(MIN_SIMULATED_TRIALS_PER_LANGUAGE, SIMULATED_TRIAL_COUNT // language_count)
        rng = np.random.default_rng(0)
        noise = rng.multivariate_normal(np.zeros(language_count), llr_covariance, trial_count, check_valid="ignore")
        mean_llrs = llr_covariance - np.diag(llr_covariance) / 2 + log_priors
        counts = [np.bincount((means + noise).argmax(axis=1), minlength=language_count) for means in mean_llrs]
        return np.array(counts) / trial_count

    def predict_llr_covariance(
        self, speech_seconds: float, separation_scale: float, speaker_counts: np.ndarray | None
    ) -> np.ndarray:
        """Return the covariance of a trial's LLRs. The arguments are those of `predict_confusions`."""
        trial = TrialEmbeddings(
            self.statistics.speech_sums[:1], np.array([speech_seconds]), np.array([REFERENCE_PHONE_CONFIDENCE])
        )
        inputs = self.compute_score_inputs(trial)
        if speaker_counts is not None:
            inputs = inputs._replace(speaker_counts=self._limit_speaker_counts(speaker_counts))
        language_count = len(inputs.speaker_counts)
        llr_covariance = np.zeros((language_count, language_count))
        for index, (parameters, directions) in enumerate(zip(self.parameters, self.directions, strict=True)):
            target_cosines, variances = parameters.predict_cosines(inputs.select_subsystems(index))
            llr_deviations = target_cosines / np.sqrt(variances)
            llr_covariance += separation_scale * np.outer(llr_deviations, llr_deviations) * (directions @ directions.T)
        return llr_covariance

    def _limit_speaker_counts(self, speaker_counts: np.ndarray) -> np.ndarray:
        return np.minimum(speaker_counts, self.max_effective_speakers or np.inf)
