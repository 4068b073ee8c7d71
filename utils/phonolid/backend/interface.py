"""The protocol of a scoring back end, and the posteriors that follow from its log-likelihood ratios."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

import numpy as np


class TrialEmbeddings(NamedTuple):
    """The input of a back end: one row for each trial.

    Attributes:
        embeddings: The mean embedding of each trial's speech, shape (trial_count, dimension).
        speech_seconds: The duration of that speech, shape (trial_count,).
        phone_confidences: The acoustic model's confidence in it, shape (trial_count,), or (1,) for all trials.
    """

    embeddings: np.ndarray
    speech_seconds: np.ndarray
    phone_confidences: np.ndarray


# Returns each language's log-likelihood ratio (LLR) against an out-of-set one, shape (trial_count, language_count).
type TrialScorer = Callable[[TrialEmbeddings], np.ndarray]


class ScoringBackend(Protocol):
    """Scores embeddings against a set of languages.

    Attributes:
        embedding_dtype: The precision at which chunk embeddings are kept until they are pooled.
    """

    embedding_dtype: ClassVar[type[np.floating]]

    @property
    def languages(self) -> tuple[str, ...]:
        """The language names, in the order of the score columns."""

    @property
    def log_priors(self) -> np.ndarray:
        """The unnormalised log prior of each language, at most 0, shape (language_count,)."""

    def get_scorer(self, language_indices: np.ndarray | None = None) -> TrialScorer:
        """Return a scorer for all languages, or for only those at `language_indices`."""


def compute_out_of_set_posterior(llrs: np.ndarray) -> np.ndarray:
    """Return P(out-of-set language) from `llrs` of shape (..., language_count). Its prior equals each language's."""
    return np.exp(-np.logaddexp(0, np.logaddexp.reduce(llrs, axis=-1)))


def compute_target_posterior(llrs: np.ndarray, target_index: int) -> np.ndarray:
    """Return the verification posterior of one language from `llrs` of shape (..., language_count).

    The target has a prior of 0.5. The other languages and the out-of-set hypothesis share the remainder equally.
    """
    language_count = llrs.shape[-1]
    non_target_llrs = np.where(np.arange(language_count) == target_index, 0, llrs)  # 0 is the out-of-set LLR
    log_odds = llrs[..., target_index] - np.logaddexp.reduce(non_target_llrs, axis=-1) + np.log(language_count)
    return np.exp(-np.logaddexp(0, -log_odds))
