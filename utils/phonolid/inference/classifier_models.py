"""Identifiers made from the papers' systems and a linear decision rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.calibration import DurationCalibration
from phonolid.backend.classifier import ClassifierBackend
from phonolid.backend.decision import LinearDecisionRule
from phonolid.common.stored_types import register_stored_type
from phonolid.corpus.task import group_rows_by_duration
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.inference.extractor import EmbeddingExtractor, Subsystem, qualify_output_name
from phonolid.inference.identifier import Identifier
from phonolid.systems.scores import Scores, System

LANGUAGE_SCORES = "language_scores"
# Each speaker's utterances are also joined into trials of these durations, to calibrate the effect of duration.
CALIBRATION_TRIAL_SECONDS = (8, 25)


@register_stored_type("ClassifierEncoder", systems="systems", decision_rule="decision")
@dataclass(frozen=True)
class ClassifierEncoder(SpeechEncoder):
    """Outputs `language_scores`: the duration-normalised score of each language.

    Attributes:
        systems: The systems that score the speech.
        decision_rule: Combines their scores.
    """

    name: ClassVar[str] = "classifier"

    systems: tuple[System, ...]
    decision_rule: LinearDecisionRule

    @property
    def sample_rate(self) -> int:
        return max(system.sample_rate for system in self.systems)

    def encode(self, chunk: SpeechChunk, windows: Sequence[slice]) -> dict[str, np.ndarray]:
        window_chunks = [chunk.extract_window(window) for window in windows]
        speech_seconds = np.array([window_chunk.speech_seconds for window_chunk in window_chunks]) + 1e-6
        scores = Scores.concatenate(self.score_systems(chunk, windows, window_chunks, speech_seconds))
        combined = self.decision_rule.compute_duration_normalised_scores(scores, speech_seconds)
        return {LANGUAGE_SCORES: combined.astype(np.float32)}

    def score_systems(
        self,
        chunk: SpeechChunk,
        windows: Sequence[slice],
        window_chunks: Sequence[SpeechChunk],
        speech_seconds: np.ndarray,
    ) -> list[Scores]:
        """Return each system's scores of `windows`, which `window_chunks` and `speech_seconds` also describe."""
        return [system.score(window_chunks) for system in self.systems]


def assemble_classifier(
    acoustic_model: AcousticModel, encoder: ClassifierEncoder, backend: ClassifierBackend
) -> Identifier:
    """Return the identifier that passes the scores of `encoder` directly to `backend`."""
    subsystem = Subsystem((qualify_output_name(encoder.name, LANGUAGE_SCORES),))
    return Identifier(acoustic_model, EmbeddingExtractor((encoder,), (subsystem,)), backend)


def calibrate_classifier(
    languages: Sequence[str],
    systems: Sequence[System],
    decision_rule: LinearDecisionRule,
    scores: Scores,
    speech_seconds: np.ndarray,
    labels: np.ndarray,
    speakers: np.ndarray,
) -> tuple[ClassifierEncoder, ClassifierBackend]:
    """Fit the duration calibration and the out-of-set score of a combination of systems.

    Args:
        languages: The language of each score column.
        systems: The systems.
        decision_rule: The rule that combines their scores.
        scores: Their scores of held-out utterances.
        speech_seconds: The speech duration of each utterance.
        labels: The true language index of each utterance.
        speakers: The speaker id of each utterance.
    """
    decision_rule = decision_rule.centre_scores()
    rows_by_speaker = defaultdict(list)
    for row, language_and_speaker in enumerate(zip(labels, speakers, strict=True)):
        rows_by_speaker[language_and_speaker].append(row)
    trials = [[row] for row in range(len(labels))]
    for rows in rows_by_speaker.values():
        for trial_seconds in CALIBRATION_TRIAL_SECONDS:
            trials += group_rows_by_duration(rows, speech_seconds, trial_seconds)
    trial_durations = np.array([speech_seconds[trial].sum() for trial in trials])
    trial_labels = labels[[trial[0] for trial in trials]]
    trial_scores = decision_rule.compute_duration_normalised_scores(scores.sum_by_trial(trials), trial_durations)
    mean_target_score = float(trial_scores[np.arange(len(trials)), trial_labels].mean())
    calibration = DurationCalibration.fit(trial_scores, trial_durations, trial_labels)
    backend = ClassifierBackend(tuple(languages), calibration, out_of_set_score=mean_target_score / 2)
    return ClassifierEncoder(tuple(systems), decision_rule), backend
