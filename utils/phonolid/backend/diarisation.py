"""Language diarisation: an HMM over a recording's windows, whose states are languages, adapted to that recording.

Before each window a new turn may start, with a probability that depends on the preceding pause. A new turn draws its
language from the recording's language weights, so it may repeat the previous language.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonolid.kernels.jit import kernel

MIN_RELATIVE_LLR = -40  # the floor on a window's LLRs relative to its best, which prevents underflow


@dataclass(frozen=True)
class DiarisationOptions:
    """The settings of language diarisation. All were tuned on recordings made from the tuning languages.

    Attributes:
        pause_seconds: The pause durations that have their own turn probability. Others are interpolated.
        turn_probabilities: The prior probability of a new turn after each of those pauses.
        turn_prior_counts: The weight of each prior probability, in windows.
        em_iteration_count: The number of expectation–maximisation iterations.
        min_margin_nats: The LLR margin that a minority language needs, beyond the penalty for adding a language.
        max_independent_turn_count: How many turns count as independent evidence. Further turns repeat the same
            speakers, and a long recording offers many atypical sentences to select from.
        bias_removal_scale: The fraction of each language's estimated score bias that the second pass removes.
        bias_prior_count: The window count of the rarest language at which that estimate gets half weight.
        elimination_candidate_count: How many of the rarest languages are tried for removal at each step.
    """

    pause_seconds: tuple[float, ...] = (0.0, 0.12, 0.25, 0.7)
    turn_probabilities: tuple[float, ...] = (0.03, 0.25, 0.8, 0.85)
    turn_prior_counts: tuple[float, ...] = (20.0, 8.0, 2.0, 2.0)
    em_iteration_count: int = 6
    min_margin_nats: float = 5.0
    max_independent_turn_count: int = 4
    bias_removal_scale: float = 0.7
    bias_prior_count: int = 4
    elimination_candidate_count: int = 4


OPTIONS = DiarisationOptions()


class LanguageDiarisation(NamedTuple):
    """A segmentation of a recording into several languages.

    Attributes:
        languages: The indices of the languages that are present, shape (present_count,).
        posteriors: Their posteriors in each window, shape (window_count, present_count).
        log_evidence: The log-likelihood of the recording, with the priors and the penalty for each added language.
    """

    languages: np.ndarray
    posteriors: np.ndarray
    log_evidence: float

    @property
    def labels(self) -> np.ndarray:
        """The index of the most probable language in each window."""
        return self.languages[self.posteriors.argmax(axis=1)]


def diarise_languages(
    llrs: np.ndarray,
    pause_seconds: np.ndarray,
    log_priors: np.ndarray,
    score_region: Callable[[np.ndarray], np.ndarray],
) -> LanguageDiarisation | None:
    """Find the languages of a recording, and the posterior of each in every window.

    Args:
        llrs: Shape (window_count, language_count).
        pause_seconds: The pause before each window, shape (window_count,).
        log_priors: At most 0, shape (language_count,).
        score_region: Takes a boolean mask of windows, and returns their LLRs as one pooled trial. If it returns fewer
            than language_count values, the remaining languages are exempt from the margin test.

    Returns:
        The diarisation, or None if a single language explains the recording best.
    """
    candidates = np.arange(llrs.shape[1])
    while diarisation := _diarise_with_bias_removal(llrs, pause_seconds, log_priors, candidates):
        margins = _compute_minority_margins(diarisation.labels, score_region)
        if min(margins.values(), default=np.inf) > OPTIONS.min_margin_nats + _compute_language_penalty(llrs):
            break
        weakest_language = min(margins, key=margins.__getitem__)
        candidates = diarisation.languages[diarisation.languages != weakest_language]
    return diarisation


def warm_up_diarisation() -> None:
    """Load the kernel, so that forked workers inherit it."""
    _fit_hmm(np.zeros((2, 2)), np.zeros(2))


def _compute_language_penalty(llrs: np.ndarray) -> float:
    """Return the cost in nats of naming one more language."""
    return np.log(llrs.shape[1] - 1)


def _compute_minority_margins(labels: np.ndarray, score_region: Callable[[np.ndarray], np.ndarray]) -> dict[int, float]:
    """Return, for each language but the most frequent, its LLR margin over the other present languages in its region.

    An accent biases all of a speaker's windows alike, so the sum of window LLRs overstates the evidence. A pooled trial
    does not, but it understates the evidence of several turns, so the margin is scaled by the root of their count.
    """
    margins = {}
    languages = np.unique(labels)
    for language in languages[languages != np.bincount(labels).argmax()].tolist():
        region_mask = labels == language
        region_llrs = score_region(region_mask)
        non_target_llrs = region_llrs[languages[(languages != language) & (languages < len(region_llrs))]]
        if language < len(region_llrs) and len(non_target_llrs):
            turn_count = region_mask[0] + (region_mask[1:] > region_mask[:-1]).sum()
            turn_scale = np.sqrt(min(turn_count, OPTIONS.max_independent_turn_count))
            margins[language] = (region_llrs[language] - non_target_llrs.max()) * turn_scale
    return margins


def _diarise_with_bias_removal(
    llrs: np.ndarray, pause_seconds: np.ndarray, log_priors: np.ndarray, candidates: np.ndarray
) -> LanguageDiarisation | None:
    """Diarise twice. The second pass removes the offset that a room or a speaker adds to a language in all regions."""
    first_pass = _select_language_set(llrs, pause_seconds, log_priors, candidates)
    if first_pass is None:
        return None
    window_counts = first_pass.posteriors.sum(axis=0)
    region_means = first_pass.posteriors.T @ llrs[:, first_pass.languages] / (window_counts[:, None] + 1e-9)
    mean_llrs = region_means.mean(axis=0)
    scale = OPTIONS.bias_removal_scale * window_counts.min() / (window_counts.min() + OPTIONS.bias_prior_count)
    biases = np.zeros(llrs.shape[1])
    biases[first_pass.languages] = scale * (mean_llrs - mean_llrs.mean())
    return _select_language_set(llrs - biases, pause_seconds, log_priors, candidates) or first_pass


def _select_language_set(
    llrs: np.ndarray, pause_seconds: np.ndarray, log_priors: np.ndarray, candidates: np.ndarray
) -> LanguageDiarisation | None:
    """Find the most probable subset of `candidates` by backward elimination, or None if it is one language."""
    penalty = _compute_language_penalty(llrs)
    single_language_evidence = (llrs.sum(axis=0) + log_priors)[candidates].max()
    evidence_upper_bound = llrs[:, candidates].max(axis=1).sum()
    if evidence_upper_bound - single_language_evidence <= penalty:
        return None

    def fit_languages(languages: np.ndarray) -> LanguageDiarisation:
        posteriors, log_likelihood = _fit_hmm(llrs[:, languages], pause_seconds)
        log_evidence = log_likelihood - penalty * (len(languages) - 1) + log_priors[languages].sum()
        return LanguageDiarisation(languages, posteriors, log_evidence)

    best = fit_languages(np.unique(fit_languages(candidates).labels))
    while len(best.languages) > 1:
        rarest_indices = np.argsort(best.posteriors.sum(axis=0))[: OPTIONS.elimination_candidate_count]
        subsets = (fit_languages(np.delete(best.languages, index)) for index in rarest_indices)
        best_subset = max(subsets, key=lambda subset: subset.log_evidence)
        if best_subset.log_evidence < best.log_evidence:
            return best if best.log_evidence > single_language_evidence else None
        best = best_subset
    return None


def _fit_hmm(llrs: np.ndarray, pause_seconds: np.ndarray) -> tuple[np.ndarray, float]:
    """Estimate the language weights and turn probabilities by EM, and return the posteriors and the log-likelihood."""
    language_count = llrs.shape[1]
    max_llrs = llrs.max(axis=1, keepdims=True)
    likelihoods = np.exp(np.maximum(llrs - max_llrs, MIN_RELATIVE_LLR), dtype=float, order="C")
    # The interpolation weight of each pause class, for every window but the first, which always starts a turn.
    pause_classes = np.eye(len(OPTIONS.pause_seconds))
    pause_weights = np.transpose([np.interp(pause_seconds, OPTIONS.pause_seconds, row) for row in pause_classes])[1:]
    prior_counts = np.array(OPTIONS.turn_prior_counts)
    class_turn_probs = np.array(OPTIONS.turn_probabilities)
    prior_turn_counts = prior_counts * class_turn_probs
    language_weights = np.full(language_count, 1 / language_count)
    for _ in range(OPTIONS.em_iteration_count):
        turn_probs = np.append(1, pause_weights @ class_turn_probs)
        posteriors, turn_posteriors, log_likelihood = run_forward_backward(likelihoods, language_weights, turn_probs)
        language_weights = (turn_posteriors.sum(axis=0) + 1 / language_count) / (turn_posteriors.sum() + 1)
        class_turn_counts = turn_posteriors[1:].sum(axis=1) @ pause_weights
        class_turn_probs = (class_turn_counts + prior_turn_counts) / (pause_weights.sum(axis=0) + prior_counts)
    return posteriors, log_likelihood + max_llrs.sum()


@kernel
def run_forward_backward(
    likelihoods: np.ndarray, language_weights: np.ndarray, turn_probs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Run the scaled forward–backward algorithm.

    Args:
        likelihoods: Shape (window_count, language_count).
        language_weights: The distribution from which a new turn draws its language, shape (language_count,).
        turn_probs: The probability that a turn starts at each window, shape (window_count,).

    Returns:
        P(language) and P(a turn in that language starts), both with the shape of `likelihoods`, and the log-likelihood.
    """
    window_count, language_count = likelihoods.shape
    posteriors = np.empty_like(likelihoods)
    turn_posteriors = np.empty_like(likelihoods)
    scales = np.zeros(window_count)
    for t in range(window_count):
        for k in range(language_count):
            turn_posteriors[t, k] = turn_probs[t] * language_weights[k] * likelihoods[t, k]
            continuation = (1 - turn_probs[t]) * posteriors[t - 1, k] * likelihoods[t, k] if t else 0.0
            posteriors[t, k] = turn_posteriors[t, k] + continuation
            scales[t] += posteriors[t, k]
        for k in range(language_count):
            posteriors[t, k] /= scales[t]
    backward = np.ones(language_count)
    log_likelihood = 0.0
    for t in range(window_count - 1, -1, -1):
        log_likelihood += np.log(scales[t])
        new_turn_backward = 0.0
        for k in range(language_count):
            posteriors[t, k] *= backward[k]
            turn_posteriors[t, k] *= backward[k] / scales[t]
            backward[k] *= likelihoods[t, k] / scales[t]
            new_turn_backward += language_weights[k] * backward[k]
        for k in range(language_count):
            backward[k] = (1 - turn_probs[t]) * backward[k] + turn_probs[t] * new_turn_backward
    return posteriors, turn_posteriors, log_likelihood
