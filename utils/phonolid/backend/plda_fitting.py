"""Fitting the parameters of the PLDA score model, and its temperature, on labelled trials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.optimize import minimize

from phonolid.backend.enrolment import EnrolmentStatistics
from phonolid.backend.plda import ScoreInputs, ScoreModelParameters, sum_subsystem_llrs
from phonolid.common.probability import compute_balanced_weights, softmax

FITTED_FIELDS = (
    "max_target_cosine",
    "half_saturation_speakers",
    "half_saturation_seconds",
    "variance_floor",
    "variance_slope",
    "confidence_exponent",
    "speakers_per_text",
)
MIN_L2_PENALTY = 3e-4  # on the log ratios of the fitted to the initial values
TEMPERATURE_GRID = np.geomspace(1, 3, 40)
LOG_TEMPERATURE_PRIOR_SCALE = 0.3


def make_initial_parameters(
    statistics: EnrolmentStatistics, subsystem_slices: Sequence[slice]
) -> tuple[ScoreModelParameters, ...]:
    """Return default parameters for each subsystem, with the median norm of these languages as the reference norm."""
    median_norms = np.median(statistics.estimate_mean_norms(subsystem_slices), axis=1)
    return tuple(ScoreModelParameters(reference_norm=float(norm)) for norm in median_norms)


def fit_score_model(
    initial_parameters: Sequence[ScoreModelParameters],
    inputs: ScoreInputs,
    labels: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[ScoreModelParameters, ...]:
    """Minimise the sum of the identification and the verification cross-entropy.

    Args:
        initial_parameters: One for each subsystem. With few trials, an L2 penalty keeps the result close to them.
        inputs: The trials.
        labels: The true language index of each trial, shape (trial_count,).
        weights: The weight of each trial before the languages are balanced. The default is uniform.
    """
    subsystem_count, trial_count, language_count = inputs.cosines.shape
    target_mask = np.eye(language_count, dtype=bool)[labels]
    trial_weights = compute_balanced_weights(labels, weights)
    verification_weights = np.where(target_mask, 1, 1 / (language_count - 1))
    initial_values = np.array([[getattr(initial, name) for name in FITTED_FIELDS] for initial in initial_parameters])

    def make_parameters(log_scales: np.ndarray) -> tuple[ScoreModelParameters, ...]:
        rows = (initial_values * np.exp(log_scales.reshape(subsystem_count, -1))).tolist()
        return tuple(
            replace(initial, **dict(zip(FITTED_FIELDS, values, strict=True)))
            for initial, values in zip(initial_parameters, rows, strict=True)
        )

    def compute_loss(log_scales: np.ndarray) -> float:
        llrs = sum_subsystem_llrs(make_parameters(log_scales), inputs)
        identification_losses = -np.log(softmax(llrs)[target_mask] + 1e-300)
        verification_losses = verification_weights * np.logaddexp(0, np.where(target_mask, -llrs, llrs))
        penalty = log_scales @ log_scales * (1 / trial_count + MIN_L2_PENALTY)
        return trial_weights @ (identification_losses + verification_losses.sum(axis=1)) + penalty

    solution = minimize(compute_loss, np.zeros(initial_values.size), method="L-BFGS-B", options={"ftol": 1e-6})
    return make_parameters(solution.x)


def fit_temperature(llrs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Return the temperature, from 1 to 3, by which `llrs` should be divided.

    It minimises the Brier score, which a few mislabelled recordings affect less than they affect the cross-entropy.

    Args:
        llrs: Shape (trial_count, language_count).
        labels: The true language index of each trial.
        weights: The weight of each trial. Their sum is the effective trial count, against a prior centred on 1.
    """
    targets = np.eye(llrs.shape[1])[labels]
    losses = [
        weights @ np.square(softmax(llrs / temperature) - targets).sum(axis=1) for temperature in TEMPERATURE_GRID
    ]
    penalties = (np.log(TEMPERATURE_GRID) / LOG_TEMPERATURE_PRIOR_SCALE) ** 2 / 4
    return float(TEMPERATURE_GRID[np.argmin(losses + penalties)])
