"""The running sums from which the result of a recording or a stream is computed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from phonolid.backend.interface import TrialEmbeddings, TrialScorer, compute_out_of_set_posterior
from phonolid.common.probability import softmax
from phonolid.inference.results import LOW_CONFIDENCE, NO_SPEECH, UNKNOWN_LANGUAGE, Answer, Segment

OUT_OF_SET = -1  # the label of a window that is in none of the candidate languages


class ScoredTrial(NamedTuple):
    """One pooled trial, and its LLRs plus the log priors, shape (language_count,)."""

    trial: TrialEmbeddings
    scores: np.ndarray


@dataclass
class ScoreAccumulator:
    """The duration and the mean embedding of the speech of each label. Its size does not depend on the duration.

    A label is a language index, or OUT_OF_SET.

    Attributes:
        score_trials: The back end's scorer for the candidate languages.
        languages: The names of the candidate languages.
        log_priors: Their log priors, shape (language_count,).
    """

    score_trials: TrialScorer
    languages: Sequence[str]
    log_priors: np.ndarray
    _trials: dict[int, ScoredTrial] = field(default_factory=dict, init=False)
    _label_seconds: dict[int, float] = field(default_factory=dict, init=False)
    _window_seconds: float = field(default=0.0, init=False)
    _speech_seconds: float = field(default=0.0, init=False)

    def add_region(self, label: int, scored_trial: ScoredTrial, window_seconds: float) -> None:
        """Add a region that has `label`, and whose windows contain `window_seconds` of speech."""
        if label in self._trials:
            trial = _merge_trials(self._trials[label].trial, scored_trial.trial)
            scored_trial = ScoredTrial(trial, self.score_trials(trial)[0] + self.log_priors)
        self._trials[label] = scored_trial
        self._label_seconds[label] = self._label_seconds.get(label, 0.0) + window_seconds

    def add_durations(self, speech_seconds: float, window_seconds: float) -> None:
        """Add the speech duration of some chunks, and the part of it that lies in their windows."""
        self._speech_seconds += speech_seconds
        self._window_seconds += window_seconds

    def make_answer(self, timeline: tuple[Segment, ...], min_confidence: float) -> Answer:
        """Return the result. It has no language if the main language's posterior is below `min_confidence`."""
        if not self._trials:
            return Answer(None, NO_SPEECH)
        fractions = {label: float(seconds / self._window_seconds) for label, seconds in self._label_seconds.items()}
        ranked_labels = sorted(fractions, key=lambda label: -fractions[label])
        main_label = ranked_labels[0]
        main_scores = self._trials[main_label].scores
        posteriors = softmax(main_scores)
        reason = None
        if main_label == OUT_OF_SET:
            reason = UNKNOWN_LANGUAGE
        elif posteriors[main_label] < min_confidence:
            reason = LOW_CONFIDENCE
        return Answer(
            language=None if reason else self.languages[main_label],
            reason=reason,
            probabilities={self.languages[index]: float(posteriors[index]) for index in np.argsort(-posteriors)},
            speech_seconds=self._speech_seconds,
            shares={self.languages[label]: fractions[label] for label in ranked_labels if label != OUT_OF_SET},
            timeline=timeline,
            unknown=float(compute_out_of_set_posterior(main_scores)),
        )


def _merge_trials(first: TrialEmbeddings, second: TrialEmbeddings) -> TrialEmbeddings:
    """Return the mean of two single trials, weighted by their speech durations."""
    speech_seconds = first.speech_seconds + second.speech_seconds
    weight = float(second.speech_seconds[0] / speech_seconds[0])
    return TrialEmbeddings(
        embeddings=(1 - weight) * first.embeddings + weight * second.embeddings,
        speech_seconds=speech_seconds,
        phone_confidences=(1 - weight) * first.phone_confidences + weight * second.phone_confidences,
    )
