"""Error rates with confidence intervals, a paired significance test, and NIST's detection costs."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

BOOTSTRAP_SAMPLE_COUNT = 2000
PERMUTATION_COUNT = 10_000
Z_95 = 1.96  # The standard normal quantile of a two-sided 95% interval.
TARGET_PRIOR = 0.5  # Cavg's prior probability of the target language.
MIN_CLLR_PROBABILITY = 1e-6  # Limits one trial's contribution to Cllr to about 20 bits.
CALIBRATION_BIN_COUNT = 10


class Estimate(NamedTuple):
    """A percentage with the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float


def group_trials_by_speaker(trial_speakers: Sequence[Iterable[Hashable]]) -> np.ndarray:
    """Find the connected components of trials that share a speaker, directly or through other trials.

    Args:
        trial_speakers: The speakers of each trial.

    Returns:
        The group index of each trial, from 0 without gaps, shape (trial_count,).
    """
    parents = list(range(len(trial_speakers)))  # A union-find forest over the trials.

    def find_root(trial: int) -> int:
        while parents[trial] != trial:
            parents[trial] = parents[parents[trial]]
            trial = parents[trial]
        return trial

    first_trials: dict[Hashable, int] = {}
    for trial, speakers in enumerate(trial_speakers):
        for speaker in speakers:
            parents[find_root(trial)] = find_root(first_trials.setdefault(speaker, trial))
    roots = [find_root(trial) for trial in range(len(trial_speakers))]
    return np.unique(roots, return_inverse=True)[1]


def estimate_percentage(values: np.ndarray, groups: np.ndarray) -> Estimate:
    """Return the mean of `values` in percent, with a bootstrap interval that resamples whole groups.

    Args:
        values: One value per trial, shape (trial_count,).
        groups: The group index of each trial, from 0 without gaps, shape (trial_count,).
    """
    group_sums = np.bincount(groups, values)
    group_sizes = np.bincount(groups)
    group_count = len(group_sums)
    samples = np.random.default_rng(0).integers(group_count, size=(BOOTSTRAP_SAMPLE_COUNT, group_count), dtype=np.int32)
    sample_means = group_sums[samples].sum(axis=1) / group_sizes[samples].sum(axis=1)
    low, high = np.percentile(sample_means, [2.5, 97.5])
    return Estimate(100 * values.mean(), 100 * low, 100 * high)


def estimate_error_rate(error_mask: np.ndarray, groups: np.ndarray) -> Estimate:
    """Return the error rate in percent, with an interval that covers both the bootstrap and the Wilson interval.

    A few groups can have similar error rates by chance, which makes the bootstrap interval too narrow. It is therefore
    widened to the Wilson interval for independent trials. If all groups have the same rate, the bootstrap interval
    has zero width, and the Wilson interval is computed with the number of groups as the sample size.

    Args:
        error_mask: Whether each trial is an error, shape (trial_count,).
        groups: The group index of each trial, from 0 without gaps, shape (trial_count,).
    """
    bootstrap = estimate_percentage(error_mask, groups)
    sample_size = groups.max() + 1 if np.isclose(bootstrap.low, bootstrap.high) else len(error_mask)
    wilson_low, wilson_high = _compute_wilson_interval(error_mask.mean(), sample_size)
    return Estimate(bootstrap.value, min(bootstrap.low, wilson_low), max(bootstrap.high, wilson_high))


def _compute_wilson_interval(proportion: float, sample_size: int) -> np.ndarray:
    """Return the lower and upper bound of the 95% Wilson score interval, in percent."""
    z_squared_over_n = Z_95**2 / sample_size
    centre = proportion + z_squared_over_n / 2
    half_width = np.sqrt(z_squared_over_n * proportion * (1 - proportion) + z_squared_over_n**2 / 4)
    return 100 * np.clip([centre - half_width, centre + half_width], 0, None) / (1 + z_squared_over_n)


def run_paired_test(
    first_error_mask: np.ndarray, second_error_mask: np.ndarray, groups: np.ndarray
) -> tuple[Estimate, float]:
    """Compare two systems on the same trials, with a permutation test that swaps whole groups between them.

    Args:
        first_error_mask: The first system's errors, shape (trial_count,).
        second_error_mask: The second system's errors, shape (trial_count,).
        groups: The group index of each trial, from 0 without gaps, shape (trial_count,).

    Returns:
        The second system's error rate minus the first's, in percentage points, and the two-sided p-value.
    """
    differences = second_error_mask.astype(float) - first_error_mask
    group_sums = np.bincount(groups, differences)
    nonzero_sums = group_sums[group_sums != 0]
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (PERMUTATION_COUNT, len(nonzero_sums)))
    extreme_count = (np.abs(signs @ nonzero_sums) >= abs(group_sums.sum())).sum()
    return estimate_percentage(differences, groups), (extreme_count + 1) / (PERMUTATION_COUNT + 1)


def compute_confusion_matrix(labels: np.ndarray, decisions: np.ndarray, language_count: int) -> np.ndarray:
    """Count the trials by reference language (rows) and predicted language (columns).

    Args:
        labels: The reference language index of each trial, shape (trial_count,).
        decisions: The predicted language index of each trial. Trials with a decision of −1 are not counted.
        language_count: The number of rows and of columns.
    """
    cell_indices = (labels * language_count + decisions)[decisions >= 0]
    return np.bincount(cell_indices, minlength=language_count**2).reshape(language_count, language_count)


def compute_cavg(accepted_mask: np.ndarray, labels: np.ndarray) -> float:
    """Return NIST's closed-set average detection cost, over the languages that occur in `labels`.

    Args:
        accepted_mask: Whether each language's detector accepts each trial, shape (trial_count, language_count).
        labels: The reference language index of each trial, shape (trial_count,).
    """
    languages = np.unique(labels)
    acceptance_rates = np.array(
        [accepted_mask[labels == language][:, languages].mean(axis=0) for language in languages]
    )
    hit_rates = np.diag(acceptance_rates)
    false_alarm_rates = (acceptance_rates.sum(axis=0) - hit_rates) / max(1, len(languages) - 1)
    return float(np.mean(TARGET_PRIOR * (1 - hit_rates) + (1 - TARGET_PRIOR) * false_alarm_rates))


def compute_cllr(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the multi-class Cllr: the cross-entropy in bits, with every language weighted equally.

    Args:
        probabilities: Posterior probabilities, shape (trial_count, language_count).
        labels: The reference language index of each trial, shape (trial_count,).
    """
    reference_probabilities = probabilities[np.arange(len(labels)), labels]
    losses = -np.log2(np.maximum(reference_probabilities, MIN_CLLR_PROBABILITY))
    return float(np.mean([losses[labels == language].mean() for language in np.unique(labels)]))


def compute_calibration_error(confidences: np.ndarray, correct_mask: np.ndarray) -> float:
    """Return the expected calibration error in percent, over CALIBRATION_BIN_COUNT equal-width confidence bins.

    Args:
        confidences: The probability of each trial's predicted language, shape (trial_count,).
        correct_mask: Whether each prediction is correct, shape (trial_count,).
    """
    bin_indices = np.minimum(confidences * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    bin_differences = np.bincount(bin_indices, correct_mask - confidences)
    return float(100 * np.abs(bin_differences).sum() / len(correct_mask))
