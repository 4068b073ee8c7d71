"""Pooling the trials of several two-language tasks, and correcting p-values for multiple comparisons."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phonolid.scoring.trials import Trials

POOLED_LANGUAGES = ("first", "second")


def format_pair_name(trials: Trials) -> str:
    """Return the languages of `trials` as one name, such as "eu/es"."""
    return "/".join(trials.languages)


def pool_pair_trials(pair_trials: Sequence[Trials]) -> Trials:
    """Concatenate one system's trials on several pairs of languages.

    Trial names get their pair as a prefix. Speakers keep their names, so all trials of a speaker stay in one resampling
    group, and an utterance that occurs in several pairs does not count as independent evidence.

    Args:
        pair_trials: The trials of each pair, with the same system, condition and duration.

    Returns:
        Trials whose two score columns are each pair's first and second language.
    """
    return replace(
        pair_trials[0],
        languages=POOLED_LANGUAGES,
        names=[f"{format_pair_name(trials)}:{name}" for trials in pair_trials for name in trials.names],
        speakers=[speakers for trials in pair_trials for speakers in trials.speakers],
        labels=np.concatenate([trials.labels for trials in pair_trials]),
        scores=np.concatenate([trials.scores for trials in pair_trials]),
    )


def apply_holm_correction(p_values: Sequence[float]) -> np.ndarray:
    """Return Holm's adjusted `p_values`, in the same order. They control the family-wise error rate."""
    order = np.argsort(p_values)
    scaled_p_values = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    adjusted_p_values = np.empty(len(order))
    adjusted_p_values[order] = np.minimum(np.maximum.accumulate(scaled_p_values), 1)
    return adjusted_p_values
