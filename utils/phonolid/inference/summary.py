"""A model's enrolment data and its predicted error rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phonolid.backend.enrolment import DATA_SIZE, LANGUAGE_INDEX, SPEAKER_COUNT, SPEAKER_HASH, TEXT_SOURCE, WEIGHT
from phonolid.backend.plda_backend import PldaBackend
from phonolid.common.arguments import make_argument_error
from phonolid.inference.identifier import Identifier

SENTENCE_SPEECH_SECONDS = 3.0
LONG_TRIAL_SPEECH_SECONDS = 20.0  # in 30 s of recording
MAX_SERIALISED_CONFUSION_COUNT = 100


class LanguageSummary(NamedTuple):
    """One language's enrolment data.

    Attributes:
        name: The language.
        minutes: The duration of its speech, excluding pauses.
        speakers: The number of speakers. All unnamed speakers count as one.
        letters: The length of its text in IPA letters.
        error_percent: The predicted error rate on a sentence.
    """

    name: str
    minutes: float
    speakers: int
    letters: int
    error_percent: float


@dataclass(frozen=True)
class Summary:
    """The model's own prediction of its identification error on new speakers or, with one language, of its miss rate.

    Attributes:
        languages: One entry for each language.
        neural: Whether the model needs external weights.
        error_percent: The error on a sentence. It is None for a classifier, which cannot predict it.
        long_error_percent: The error on 30 s of recording.
        with_more_speakers: The error on a sentence if the same amount of speech came from twice as many speakers.
        with_more_minutes: The error on a sentence if the same speakers provided twice as much speech.
        confused: `(true language, predicted language, percent)`, most frequent first.
    """

    languages: list[LanguageSummary]
    neural: bool
    error_percent: float | None = None
    long_error_percent: float = 0.0
    with_more_speakers: float = 0.0
    with_more_minutes: float = 0.0
    confused: Sequence[tuple[str, str, float]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, with the 100 most frequent confusions."""
        return {
            "languages": [language._asdict() for language in self.languages],
            "neural": self.neural,
            "error_percent": self.error_percent,
            "long_error_percent": self.long_error_percent,
            "with_more_speakers": self.with_more_speakers,
            "with_more_minutes": self.with_more_minutes,
            "confused": [list(confusion) for confusion in self.confused[:MAX_SERIALISED_CONFUSION_COUNT]],
        }


def summarise(model: Identifier) -> Summary:
    """Return the enrolment data and the predicted error rates of `model`."""
    if not isinstance(model, Identifier):
        raise make_argument_error("model", "an Identifier", model)
    backend = model.backend
    if not isinstance(backend, PldaBackend):
        return Summary([LanguageSummary(name, 0, 0, 0, 0) for name in model.languages], model.is_neural)

    def predict_confusions(speech_seconds: float, speaker_counts: np.ndarray | None = None) -> np.ndarray:
        scorer = backend.get_scorer()
        return 100 * scorer.predict_confusions(
            speech_seconds, backend.separation_scale, backend.log_priors, speaker_counts
        )

    confusions = predict_confusions(SENTENCE_SPEECH_SECONDS)
    counts_with_more_speakers, counts_with_more_minutes = _predict_speaker_counts(backend)
    confused_pairs = [
        (true_name, predicted_name, float(confusions[true_index, predicted_index]))
        for true_index, true_name in enumerate(model.languages)
        for predicted_index, predicted_name in enumerate(model.languages)
        if true_index != predicted_index and confusions[true_index, predicted_index]
    ]
    return Summary(
        languages=_summarise_languages(backend, 100 - np.diag(confusions)),
        neural=model.is_neural,
        error_percent=_compute_mean_error(confusions),
        long_error_percent=_compute_mean_error(predict_confusions(LONG_TRIAL_SPEECH_SECONDS)),
        with_more_speakers=_compute_mean_error(predict_confusions(SENTENCE_SPEECH_SECONDS, counts_with_more_speakers)),
        with_more_minutes=_compute_mean_error(predict_confusions(SENTENCE_SPEECH_SECONDS, counts_with_more_minutes)),
        confused=sorted(confused_pairs, key=lambda pair: -pair[2]),
    )


def _compute_mean_error(confusions_percent: np.ndarray) -> float:
    return float(100 - np.diag(confusions_percent).mean())


def _summarise_languages(backend: PldaBackend, errors_percent: np.ndarray) -> list[LanguageSummary]:
    minutes = backend.enrolments.sum_by_language(DATA_SIZE) / 60
    speaker_counts = backend.enrolments.sum_by_language(SPEAKER_COUNT)
    letter_counts = backend.enrolments.sum_by_language(DATA_SIZE, text=True)
    return [
        LanguageSummary(
            name,
            float(minutes[index]),
            int(speaker_counts[index]),
            int(letter_counts[index]),
            float(errors_percent[index]),
        )
        for index, name in enumerate(backend.languages)
    ]


def _predict_speaker_counts(backend: PldaBackend) -> tuple[np.ndarray, np.ndarray]:
    """Return each language's effective speaker count with twice the speakers, and with twice the speech.

    For a speaker of weight w, two speakers with half the speech each have a total weight of 2w / (2 − w), and the same
    speaker with twice the speech has 2w / (1 + w).
    """
    records = backend.enrolments.records[backend.enrolments.records[SPEAKER_HASH] != TEXT_SOURCE]
    mean_weights = records[WEIGHT] / records[SPEAKER_COUNT]
    doubled_weights = records[SPEAKER_COUNT] * 2 * mean_weights
    language_count = len(backend.languages)
    with_more_speakers = np.bincount(records[LANGUAGE_INDEX], doubled_weights / (2 - mean_weights), language_count)
    with_more_minutes = np.bincount(records[LANGUAGE_INDEX], doubled_weights / (1 + mean_weights), language_count)
    return with_more_speakers, with_more_minutes
