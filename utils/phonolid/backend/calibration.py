"""Logistic-regression fusion of subsystems, and duration-dependent calibration of scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import minimize

from phonolid.backend.decision import LinearDecisionRule
from phonolid.common.probability import compute_balanced_weights, softmax
from phonolid.common.stored_types import register_stored_type
from phonolid.systems.scores import Scores

MIN_FUSION_WEIGHT = 0.01  # of a subsystem whose scores have unit variance
MIN_HALF_SATURATION_SECONDS = 0.1
MAX_HALF_SATURATION_SECONDS = 12.0


def fit_fusion(scores: Scores, labels: np.ndarray) -> LinearDecisionRule:
    """Fit a weight per subsystem and a bias per language, by L2-regularised multi-class logistic regression.

    Args:
        scores: The calibration trials.
        labels: Their language indices, shape (trial_count,). Every language gets the same total weight.
    """
    normalised = scores.normalised
    _, subsystem_count, language_count = normalised.shape
    trial_weights = compute_balanced_weights(labels)
    subsystem_stds = (normalised - normalised.mean(axis=2, keepdims=True)).std(axis=(0, 2)) + 1e-9
    standardised = normalised / subsystem_stds[:, None]
    l2_weight = 1 / len(labels)

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = parameters[:subsystem_count] @ standardised - parameters[subsystem_count:]
        loss, logit_gradient = _compute_cross_entropy(logits, labels, trial_weights)
        gradient = np.append(np.einsum("nl,nsl->s", logit_gradient, standardised), -logit_gradient.sum(axis=0))
        return loss + l2_weight * parameters @ parameters / 2, gradient + l2_weight * parameters

    initial_parameters = np.append(np.ones(subsystem_count) / subsystem_count, np.zeros(language_count))
    bounds = [(MIN_FUSION_WEIGHT, None)] * subsystem_count + [(None, None)] * language_count
    subsystem_weights, bias = np.split(_minimise_loss(compute_loss, initial_parameters, bounds), [subsystem_count])
    return LinearDecisionRule.from_subsystem_weights(subsystem_weights / subsystem_stds, bias)


@register_stored_type("Calibration", max_scale="limit", half_saturation_seconds="half")
@dataclass(frozen=True)
class DurationCalibration:
    """logits = scores × max_scale × t / (t + half_saturation_seconds), for t seconds of speech.

    More speech averages out one component of a score's noise, but not the speaker and channel component. So the
    confidence grows with the duration, but saturates.
    """

    max_scale: float
    half_saturation_seconds: float

    def compute_logits(self, scores: np.ndarray, speech_seconds: np.ndarray) -> np.ndarray:
        """Scale `scores`, shape (trial_count, language_count), for their `speech_seconds`, shape (trial_count,)."""
        return scores * (self.max_scale * speech_seconds / (speech_seconds + self.half_saturation_seconds))[:, None]

    @classmethod
    def fit(cls, scores: np.ndarray, speech_seconds: np.ndarray, labels: np.ndarray) -> DurationCalibration:
        """Fit both parameters for the minimum cross-entropy, with the same total weight for every language.

        Args:
            scores: Length-normalised scores, shape (trial_count, language_count).
            speech_seconds: Shape (trial_count,).
            labels: The language indices, shape (trial_count,).
        """
        trial_weights = compute_balanced_weights(labels)

        def compute_loss(log_parameters: np.ndarray) -> tuple[float, np.ndarray]:
            max_scale, half_saturation_seconds = np.exp(log_parameters)
            logits = cls(max_scale, half_saturation_seconds).compute_logits(scores, speech_seconds)
            loss, logit_gradient = _compute_cross_entropy(logits, labels, trial_weights)
            log_scale_gradients = (logit_gradient * logits).sum(axis=1)
            unsaturated_fractions = half_saturation_seconds / (speech_seconds + half_saturation_seconds)
            return loss, np.array([log_scale_gradients.sum(), -log_scale_gradients @ unsaturated_fractions])

        initial_log_scale = -np.log(scores.std() + 1e-9)
        bounds = [
            (initial_log_scale - 8, initial_log_scale + 4),
            (np.log(MIN_HALF_SATURATION_SECONDS), np.log(MAX_HALF_SATURATION_SECONDS)),
        ]
        return cls(*np.exp(_minimise_loss(compute_loss, np.array([initial_log_scale, 1.0]), bounds)).tolist())


def _compute_cross_entropy(
    logits: np.ndarray, labels: np.ndarray, trial_weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the weighted cross-entropy and its gradient with respect to `logits`.

    Label smoothing keeps a finite, separable sample from driving the posteriors to 1.
    """
    language_count = logits.shape[1]
    label_smoothing = 1 / (len(labels) + 2)
    targets = np.eye(language_count)[labels] * (1 - label_smoothing) + label_smoothing / language_count
    posteriors = softmax(logits)
    loss = -trial_weights @ (targets * np.log(posteriors + 1e-300)).sum(axis=1)
    return loss, trial_weights[:, None] * (posteriors - targets)


def _minimise_loss(
    compute_loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    initial_parameters: np.ndarray,
    bounds: Sequence[tuple[float | None, float | None]],
) -> np.ndarray:
    """Return the parameters that minimise `compute_loss`, which returns the loss and its gradient."""
    return minimize(compute_loss, initial_parameters, jac=True, method="L-BFGS-B", bounds=bounds).x
