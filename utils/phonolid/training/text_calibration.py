"""Fitting the calibration of text scores on simulated models of languages with text, speech or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from phonolid.backend.interface import TrialEmbeddings
from phonolid.backend.plda import PldaScorer
from phonolid.backend.plda_fitting import MIN_L2_PENALTY
from phonolid.backend.text_fusion import TextCalibration, TextEnrolment, TextFusionScorer
from phonolid.common.arrays import group_rows
from phonolid.encoders.text_ngrams import TextNgramEncoder
from phonolid.inference.identifier import Identifier
from phonolid.lm.g2p import PhoneTranscript
from phonolid.training.embedding_table import EmbeddingTable
from phonolid.training.text_enrolment import convert_text_to_ids, predict_text_embedding

POSITIVE_FIELDS = ("scale", "half_saturation_seconds", "fusion_weight", "embedding_weight")
LLR_VARIANCE_GRID = np.geomspace(0.02, 20, 16)


@dataclass(frozen=True)
class TextSimulationOptions:
    """The distribution of the simulated models.

    Attributes:
        task_count: The number of models. Every second one has only text.
        source_probabilities: In the others, the probabilities that a language has only text, only speech, and both.
        short_text_probability: The probability that a text is cut to `short_text_sentence_count` sentences.
        short_text_sentence_count: See above.
        test_speaker_fraction: The fraction of each language's speakers that provide trials and are not enrolled.
        long_trial_utterance_count: Each utterance is a trial, and so is each run of this many utterances.
    """

    task_count: int = 40
    source_probabilities: tuple[float, float, float] = (0.4, 0.4, 0.2)
    short_text_probability: float = 0.15
    short_text_sentence_count: int = 40
    test_speaker_fraction: float = 0.4
    long_trial_utterance_count: int = 7


class SimulatedTask(NamedTuple):
    """A model's scorer, and its trials with their PLDA LLRs, their languages and whether each is one utterance."""

    scorer: TextFusionScorer
    trials: TrialEmbeddings
    plda_llrs: np.ndarray
    labels: np.ndarray
    is_single_utterance: np.ndarray

    def compute_llrs(self, calibration: TextCalibration) -> np.ndarray:
        """Return the fused LLRs under `calibration`, shape (trial_count, language_count)."""
        return replace(self.scorer, calibration=calibration).fuse_llrs(self.trials, self.plda_llrs)


def simulate_tasks(
    model: Identifier,
    encoder: TextNgramEncoder,
    table: EmbeddingTable,
    logits: Sequence[np.ndarray],
    texts: Mapping[str, PhoneTranscript],
    options: TextSimulationOptions = TextSimulationOptions(),
) -> list[SimulatedTask]:
    """Simulate models of all the languages of `table`, and score their held-out speakers.

    Args:
        model: A model without languages.
        encoder: A text encoder without texts.
        table: The embeddings that `model` computes for unaugmented chunks.
        logits: The universal recogniser's logits for each row of `table`.
        texts: The phones of the sentences of each language of `table`.
        options: The distribution of the models.
    """
    rng = np.random.default_rng(0)
    backend = model.get_plda_backend()
    dimension = table.embeddings.shape[1]
    # Variant 2i is the whole text of language i, and variant 2i + 1 is its short text.
    variants = [
        (language, texts[language][::stride])
        for language in table.languages
        for stride in (1, max(1, len(texts[language]) // options.short_text_sentence_count))
    ]
    encoder = replace(encoder, texts=tuple(convert_text_to_ids(sentences, encoder) for _, sentences in variants))
    text_enrolments = [
        TextEnrolment(language, len(phone_ids), cohort_score)
        for (language, _), phone_ids, cohort_score in zip(variants, encoder.texts, encoder.score_cohort(), strict=True)
    ]
    text_records = [predict_text_embedding(model, *variant) for variant in variants]
    scores = np.array([encoder.score_frames(row).sum(axis=0) for row in logits]) / table.speech_seconds[:, None]
    table = replace(table, embeddings=np.hstack([table.embeddings, scores.astype(np.float16)]))

    tasks = []
    for task_index in range(options.task_count):
        sources = rng.choice(3, len(table.languages), p=options.source_probabilities if task_index % 2 else (1, 0, 0))
        sources[rng.integers(len(sources))] = 0  # at least one language has text
        is_short = rng.random(len(sources)) < options.short_text_probability
        variant_indices = (2 * np.arange(len(sources)) + is_short)[sources != 1]
        is_test = np.zeros(len(table), bool)
        trial_rows = []
        for label in range(len(table.languages)):
            speakers = rng.permutation(np.unique(table.speaker_hashes[table.labels == label]))
            test_speakers = speakers[: max(1, round(options.test_speaker_fraction * len(speakers)))]
            rows = np.flatnonzero((table.labels == label) & np.isin(table.speaker_hashes, test_speakers))
            is_test[rows] = True
            utterances = group_rows(rows, table.speaker_hashes, table.utterance_indices)
            run_length = options.long_trial_utterance_count
            run_starts = range(0, len(utterances) - run_length + 1, run_length)
            trial_rows += utterances + [np.concatenate(utterances[start : start + run_length]) for start in run_starts]
        enrolments = sum((text_records[index] for index in variant_indices), backend.enrolments)
        speech_rows = np.flatnonzero(~is_test & (sources[table.labels] != 0))
        if len(speech_rows):
            enrolments += table.enrol_rows(backend.subsystem_slices, speech_rows)
        scorer = TextFusionScorer(
            backend.subsystem_slices,
            backend.parameters,
            enrolments.compute_statistics(),
            languages=enrolments.names,
            texts=tuple(text_enrolments[index] for index in variant_indices),
            calibration=TextCalibration(),
        )
        trials = table.pool_trials(trial_rows)
        plda_llrs = PldaScorer.__call__(scorer, trials)
        trials = trials._replace(embeddings=trials.embeddings[:, dimension + variant_indices])
        labels = table.labels[[rows[0] for rows in trial_rows]]
        is_single = np.array([np.ptp(table.utterance_indices[rows]) == 0 for rows in trial_rows])
        tasks.append(SimulatedTask(scorer, trials, plda_llrs, labels, is_single))
    return tasks


def fit_text_calibration(tasks: Sequence[SimulatedTask]) -> TextCalibration:
    """Minimise the identification plus the verification cross-entropy, and then match the predicted error rate."""
    initial = TextCalibration()

    def make_calibration(values: np.ndarray) -> TextCalibration:
        scales = dict(zip(POSITIVE_FIELDS, np.exp(values[1:]).tolist(), strict=True))
        scaled_values = {name: getattr(initial, name) * scale for name, scale in scales.items()}
        return replace(initial, threshold=float(values[0]), **scaled_values)

    def compute_loss(values: np.ndarray) -> float:
        llrs = np.vstack([task.compute_llrs(make_calibration(values)) for task in tasks])
        is_target = np.eye(llrs.shape[1], dtype=bool)[np.concatenate([task.labels for task in tasks])]
        identification_loss = (np.logaddexp.reduce(llrs, axis=1) - llrs[is_target]).mean()
        verification_loss = np.logaddexp(0, -llrs[is_target]).mean() + np.logaddexp(0, llrs[~is_target]).mean()
        return identification_loss + verification_loss + MIN_L2_PENALTY * values[1:] @ values[1:]

    calibration = make_calibration(minimize(compute_loss, np.zeros(1 + len(POSITIVE_FIELDS)), method="L-BFGS-B").x)
    text_tasks = [task for task in tasks if not task.scorer.statistics.speaker_counts.any()]
    is_error = [
        (task.compute_llrs(calibration).argmax(axis=1) != task.labels)[task.is_single_utterance] for task in text_tasks
    ]
    speech_seconds = np.concatenate(
        [task.trials.speech_seconds[task.is_single_utterance] for task in text_tasks]
    ).mean()

    def predict_accuracy(max_llr_variance: float) -> float:
        candidate = replace(calibration, max_llr_variance=max_llr_variance)
        scorers = (replace(task.scorer, calibration=candidate) for task in text_tasks[:4])
        return float(np.mean([np.diag(scorer.predict_confusions(speech_seconds)) for scorer in scorers]))

    accuracies = [predict_accuracy(variance) for variance in LLR_VARIANCE_GRID]
    observed_accuracy = 1 - np.concatenate(is_error).mean()
    return replace(calibration, max_llr_variance=float(np.interp(observed_accuracy, accuracies, LLR_VARIANCE_GRID)))
