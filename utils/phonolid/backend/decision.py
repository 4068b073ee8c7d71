"""Linear decision rules: the papers' score sums, bias removal and linear discriminant analysis (LDA).

Every `fit_*` function takes the `scores` of the calibration trials and their `labels`, which are language indices of
shape (trial_count,), so that a recipe can select one by name.
"""

from dataclasses import dataclass

import numpy as np

from phonolid.common.stored_types import register_stored_type
from phonolid.systems.scores import Scores

DEFAULT_LDA_SHRINKAGE = 0.9


@register_stored_type("Decision", weights="weights", bias="bias", normalise="normalise")
@dataclass(frozen=True)
class LinearDecisionRule:
    """An affine map from the scores of all subsystems to one score per language. The highest is the prediction.

    Attributes:
        weights: Shape (subsystem_count, language_count, language_count). The last axis is the output.
        bias: Subtracted from the output, shape (language_count,).
        normalise: Whether the input scores are divided by their lengths first.
    """

    weights: np.ndarray
    bias: np.ndarray
    normalise: bool = True

    @classmethod
    def from_subsystem_weights(
        cls, subsystem_weights: np.ndarray, bias: np.ndarray, *, normalise: bool = True
    ) -> LinearDecisionRule:
        """Build the rule that sums the subsystems with `subsystem_weights`, shape (subsystem_count,)."""
        return cls(subsystem_weights[:, None, None] * np.eye(len(bias)), bias, normalise)

    def __call__(self, scores: Scores) -> np.ndarray:
        """Return the combined scores, shape (trial_count, language_count)."""
        return np.tensordot(scores.normalised if self.normalise else scores.totals, self.weights) - self.bias

    def compute_duration_normalised_scores(self, scores: Scores, speech_seconds: np.ndarray) -> np.ndarray:
        """Return the combined scores, divided by each trial's `speech_seconds` unless the rule normalises already."""
        if self.normalise:
            return self(scores)
        return self(scores) / np.maximum(speech_seconds, 1e-9)[:, None]

    def centre_scores(self) -> LinearDecisionRule:
        """Return a rule with the same predictions, whose scores sum to 0 over the languages."""
        centred_weights = self.weights - self.weights.mean(axis=2, keepdims=True)
        return LinearDecisionRule(centred_weights, self.bias - self.bias.mean(), self.normalise)


def compute_language_bias(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each language model's mean score, with equal weight for every reference language.

    This is equation 6 of the Basque–Spanish paper.

    Args:
        scores: Shape (trial_count, language_count).
        labels: The reference language indices, shape (trial_count,).
    """
    return np.mean([scores[labels == language].mean(axis=0) for language in np.unique(labels)], axis=0)


def fit_product_rule(scores: Scores, labels: np.ndarray) -> LinearDecisionRule:
    """Return the eleven-language paper's rule: the product of the subsystems' probabilities, unnormalised."""
    _, subsystem_count, language_count = scores.totals.shape
    return LinearDecisionRule.from_subsystem_weights(
        np.ones(subsystem_count), np.zeros(language_count), normalise=False
    )


def fit_length_normalised_rule(scores: Scores, labels: np.ndarray) -> LinearDecisionRule:
    """Return the rule that sums the subsystems' length-normalised scores."""
    _, subsystem_count, language_count = scores.totals.shape
    return LinearDecisionRule.from_subsystem_weights(np.ones(subsystem_count), np.zeros(language_count))


def fit_bias_removal(scores: Scores, labels: np.ndarray) -> LinearDecisionRule:
    """Fit the Basque–Spanish paper's rule: the sum of the length-normalised scores, minus the language bias."""
    bias = compute_language_bias(scores.normalised.sum(axis=1), labels)
    return LinearDecisionRule.from_subsystem_weights(np.ones(scores.totals.shape[1]), bias)


def fit_lda(scores: Scores, labels: np.ndarray, *, shrinkage: float = DEFAULT_LDA_SHRINKAGE) -> LinearDecisionRule:
    """Fit LDA with equal priors to the concatenated, length-normalised scores of all subsystems.

    A few speakers per language are too few to estimate class means and a covariance in subsystem_count ×
    language_count dimensions. So both are shrunk towards a model of exchangeable languages. In it, the reference
    language's score exceeds the others by a margin that depends only on the subsystem, and scores are correlated
    only across subsystems.

    Args:
        scores: The calibration trials.
        labels: Their language indices. Every language must occur.
        shrinkage: The weight of that model, from 0 to 1.
    """
    trial_count, subsystem_count, language_count = scores.totals.shape
    # A subsystem's mean over the languages measures how typical the phone sequence is, and not its language.
    centring_matrix = np.eye(language_count) - 1 / language_count
    centred_scores = scores.normalised @ centring_matrix
    class_means = np.array([centred_scores[labels == language].mean(axis=0) for language in range(language_count)])
    margins = np.einsum("lsl->s", class_means - class_means.mean(axis=0)) / (language_count - 1)
    class_means += shrinkage * (margins[:, None] * centring_matrix[:, None, :] - class_means)

    residuals = centred_scores - class_means[labels]
    within_class_covariance = np.cov(residuals.reshape(trial_count, -1).T)
    subsystem_covariance = np.einsum("nsl,ntl->st", residuals, residuals) / (trial_count * (language_count - 1))
    exchangeable_covariance = np.kron(subsystem_covariance, np.eye(language_count))
    within_class_covariance += shrinkage * (exchangeable_covariance - within_class_covariance)

    mean_columns = class_means.reshape(language_count, -1).T
    discriminants = np.linalg.lstsq(within_class_covariance, mean_columns)[0]
    weights = centring_matrix @ discriminants.reshape(subsystem_count, language_count, language_count)
    return LinearDecisionRule(weights, (mean_columns * discriminants).sum(axis=0) / 2)
