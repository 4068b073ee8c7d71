"""Fitting the pretrained transforms and score models, which must hold for any user's languages.

The score model is fitted on simulated enrolments of languages that were held out of the transforms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.enrolment import EnrolmentSet
from phonolid.backend.plda import PldaScorer, ScoreInputs, ScoreModelParameters
from phonolid.backend.plda_fitting import fit_score_model, make_initial_parameters
from phonolid.common.arrays import compute_slices
from phonolid.common.errors import TrainingError
from phonolid.common.progress import track_progress
from phonolid.encoders.embedded import EmbeddedEncoder
from phonolid.encoders.registry import open_neural_encoder
from phonolid.inference.extractor import EmbeddingExtractor, make_unfitted_extractor
from phonolid.inference.pretrained import PretrainedBackend
from phonolid.training.background import BackgroundData
from phonolid.training.embedding_table import EmbeddingTable
from phonolid.training.trial_sampling import compute_trial_inputs, sample_trials


@dataclass(frozen=True)
class SimulationOptions:
    """The distribution of the simulated enrolments.

    Attributes:
        tasks_per_fold: The number of simulated enrolments in each fold of held-out languages.
        languages_per_task: The number of languages in each.
        trials_per_language: The number of test trials of each of those languages.
        min_speaker_count: The speakers that a language needs in order to be simulated.
        max_enrolled_speaker_count: The upper limit of the log-uniform number of enrolled speakers.
        equal_speaker_count_probability: The probability that all of a task's languages have equally many speakers.
        text_probabilities: A task draws one of these as the probability that a language is enrolled from text only.
        unseen_fold_weight: The weight of the languages that the network was not trained on. All others together have 1.
    """

    tasks_per_fold: int = 120
    languages_per_task: int = 7
    trials_per_language: int = 12
    min_speaker_count: int = 3
    max_enrolled_speaker_count: int = 20
    equal_speaker_count_probability: float = 0.7
    text_probabilities: tuple[float, ...] = (0, 0, 0, 0, 0.5, 1)
    unseen_fold_weight: float = 2.0


OPTIONS = SimulationOptions()


def make_pretraining_extractor(acoustic_model: AcousticModel, neural_weights: str | None) -> EmbeddingExtractor:
    """Return the pretrained model's extractor without transforms. `neural_weights` adds a neural encoder."""
    extractor = make_unfitted_extractor([EmbeddedEncoder()], acoustic_model, join_outputs=True)
    if neural_weights:
        extractor += make_unfitted_extractor(
            [open_neural_encoder(neural_weights, use_language_head=True)], acoustic_model
        )
    return extractor


def fit_pretrained_backend(data: BackgroundData, unseen_languages: Sequence[str]) -> PretrainedBackend:
    """Fit the transforms, the text projections and the score models. The result has no enrolled languages.

    Args:
        data: The background corpus.
        unseen_languages: Languages that the network was not trained on, like a user's. They are excluded from the
            returned transforms, so that they remain valid for tuning.

    Raises:
        TrainingError: If too few languages have enough speakers.
    """
    table = data.table
    rng = np.random.default_rng(0)
    folds = _make_language_folds(table, unseen_languages)
    task_size = min(OPTIONS.languages_per_task, *(len(labels) for labels, _ in folds))
    task_inputs = []
    task_labels = []
    trial_weights: list[float] = []
    for fold_index, (held_out_labels, fold_weight) in enumerate(track_progress(folds, "simulating")):
        extractor, transformed = data.fit_transforms(~np.isin(table.labels, held_out_labels), fit_text=True)
        if fold_index == 0:
            enrolments = transformed.compute_speaker_means().select_languages(
                [table.languages[label] for label in held_out_labels]
            )
            initial_parameters = make_initial_parameters(
                enrolments.compute_statistics(), compute_slices(extractor.subsystem_dimensions)
            )
            final_extractor = extractor
        simulator = _TaskSimulator(data, extractor, transformed, initial_parameters, rng)
        for _ in range(OPTIONS.tasks_per_fold):
            task_inputs.append(simulator.simulate_task(np.sort(rng.permutation(held_out_labels)[:task_size])))
            task_labels.append(np.repeat(np.arange(task_size), OPTIONS.trials_per_language))
            trial_weights += [fold_weight] * len(task_labels[-1])
    inputs = ScoreInputs.concatenate(task_inputs)
    labels = np.concatenate(task_labels)

    def fit_subsystems(selection: EmbeddingExtractor) -> tuple[ScoreModelParameters, ...]:
        selected_names = {subsystem.output_names for subsystem in selection.subsystems}
        indices = [
            index
            for index, subsystem in enumerate(data.extractor.subsystems)
            if subsystem.output_names in selected_names
        ]
        selected_parameters = [initial_parameters[index] for index in indices]
        return fit_score_model(selected_parameters, inputs.select_subsystems(indices), labels, np.array(trial_weights))

    return PretrainedBackend(
        extractor=final_extractor,
        embedded_parameters=fit_subsystems(final_extractor.select_encoder(EmbeddedEncoder.name)),
        neural_parameters=fit_subsystems(final_extractor),
        enrolments=EnrolmentSet.make_empty(sum(final_extractor.subsystem_dimensions)),
    )


def _make_language_folds(table: EmbeddingTable, unseen_languages: Sequence[str]) -> list[tuple[np.ndarray, float]]:
    """Return the held-out language indices and the weight of each fold. The first fold holds the unseen languages."""
    usable_labels = np.flatnonzero(table.speaker_counts >= OPTIONS.min_speaker_count)
    unseen_labels = usable_labels[np.isin(table.languages, unseen_languages)[usable_labels]]
    seen_labels = np.setdiff1d(usable_labels, unseen_labels)
    fold_count = max(1, len(seen_labels) // (OPTIONS.languages_per_task + 2))
    folds = [(unseen_labels, OPTIONS.unseen_fold_weight)]
    folds += [(seen_labels[index::fold_count], 1 / fold_count) for index in range(fold_count)]
    folds = [(labels, weight) for labels, weight in folds if 2 <= len(labels) < len(table.languages)]
    if len(unseen_labels) < 2 or not folds:
        raise TrainingError(
            f"Calibration needs 2 unseen languages with {OPTIONS.min_speaker_count} speakers each, and others; "
            f"got {len(unseen_labels)} of {len(table.languages)}. Add more."
        )
    return folds


@dataclass(frozen=True)
class _TaskSimulator:
    """Simulates a user who enrols each language from a few speakers or from text, and tests on other speakers."""

    data: BackgroundData
    extractor: EmbeddingExtractor
    table: EmbeddingTable  # transformed by `extractor`
    parameters: Sequence[ScoreModelParameters]
    rng: np.random.Generator

    def simulate_task(self, labels: np.ndarray) -> ScoreInputs:
        """Return `trials_per_language` trials of each language in `labels`, in that order."""
        shared_speaker_count = self._draw_speaker_count()
        has_equal_counts = self.rng.random() < OPTIONS.equal_speaker_count_probability
        text_probability = self.rng.choice(OPTIONS.text_probabilities)
        can_enrol_text = all(subsystem.text_projection for subsystem in self.extractor.subsystems)
        enrolments = []
        speech_rows = []
        trials: list[np.ndarray] = []
        for label in labels:
            rows = np.flatnonzero(self.table.labels == label)
            speaker_count = shared_speaker_count if has_equal_counts else self._draw_speaker_count()
            has_transcript = self.data.has_transcript[rows]
            use_text = can_enrol_text and has_transcript.any() and self.rng.random() < text_probability
            is_enrolled = self._draw_text_authors(rows) if use_text else self._draw_speakers(rows, speaker_count)
            if use_text and (is_enrolled & has_transcript).any():
                enrolments.append(self._enrol_transcripts(label, rows[is_enrolled & has_transcript]))
            else:
                speech_rows.append(rows[is_enrolled])
            trials += self._sample_test_trials(rows[~is_enrolled])
        subsystem_slices = compute_slices(self.extractor.subsystem_dimensions)
        if speech_rows:
            enrolments.append(self.table.enrol_rows(subsystem_slices, np.concatenate(speech_rows)))
        scorer = PldaScorer(subsystem_slices, self.parameters, sum(enrolments[1:], enrolments[0]).compute_statistics())
        return compute_trial_inputs(scorer, self.table, trials, self.rng)

    def _draw_speaker_count(self) -> int:
        return int(np.exp(self.rng.uniform(0, np.log(OPTIONS.max_enrolled_speaker_count + 1))))

    def _draw_text_authors(self, rows: np.ndarray) -> np.ndarray:
        """Return a mask of the `rows` of half the speakers, whose transcripts are enrolled."""
        speakers = np.unique(self.table.speaker_hashes[rows])
        return np.isin(self.table.speaker_hashes[rows], self.rng.choice(speakers, len(speakers) // 2, replace=False))

    def _draw_speakers(self, rows: np.ndarray, speaker_count: int) -> np.ndarray:
        """Return a mask of the `rows` of `speaker_count` speakers, leaving at least a third of them for testing."""
        speakers, row_counts = np.unique(self.table.speaker_hashes[rows], return_counts=True)
        speaker_count = min(speaker_count, len(speakers) * 2 // 3)
        weights = row_counts**2 if speaker_count < 3 else row_counts  # a user with few speakers records them at length
        selected = self.rng.choice(speakers, speaker_count, replace=False, p=weights / weights.sum())
        return np.isin(self.table.speaker_hashes[rows], selected)

    def _enrol_transcripts(self, label: int, rows: np.ndarray) -> EnrolmentSet:
        transcripts = [self.data.transcripts[index] for index in np.unique(self.table.utterance_indices[rows])]
        letter_counts = [transcript.letter_count for transcript in transcripts]
        bigrams = np.average([transcript.bigrams for transcript in transcripts], 0, letter_counts).astype(np.float32)
        return self.extractor.enrol_text(self.table.languages[label], sum(letter_counts), bigrams)

    def _sample_test_trials(self, rows: np.ndarray) -> list[np.ndarray]:
        """Draw each trial from one corpus, with the corpora equally likely."""
        corpus_ids = self.data.row_corpus_ids[rows]
        trials: list[np.ndarray] = []
        for corpus_id in self.rng.choice(np.unique(corpus_ids), OPTIONS.trials_per_language):
            trials += sample_trials(self.table, rows[corpus_ids == corpus_id], self.rng, 1)
        return trials
