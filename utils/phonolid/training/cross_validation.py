"""Speaker-disjoint cross-validation of enrolled languages, and the calibration that follows from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phonolid.backend.enrolment import SPEAKER_HASH, EnrolmentSet
from phonolid.backend.plda import PldaScorer
from phonolid.backend.plda_backend import PldaBackend
from phonolid.backend.plda_fitting import fit_temperature
from phonolid.common.parallel import map_in_order
from phonolid.common.probability import compute_balanced_weights
from phonolid.corpus.splits import INNER_FOLD_COUNT
from phonolid.training.augmented_copies import ENROLLED_AUGMENTATIONS
from phonolid.training.embedding_table import EmbeddingTable

MAX_AUGMENTED_VALIDATION_COUNT = 3000
SEPARATION_SCALE_GRID = np.geomspace(1 / 4, 4, 9)  # its middle value is 1
# The predicted error counts as this many trials, because a few trials without errors do not show that the error is 0.
ERROR_PRIOR_TRIAL_COUNT = 20


def select_validation_rows(table: EmbeddingTable, rows: np.ndarray) -> np.ndarray:
    """Return all the original chunks among `rows`, followed by a random sample of their enrolled augmented copies."""
    is_original = table.is_original[rows]
    augmented_rows = np.random.default_rng(0).permutation(rows[table.is_enrolled[rows] & ~is_original])
    return np.append(rows[is_original], augmented_rows[:MAX_AUGMENTED_VALIDATION_COUNT])


def score_held_out_trials(
    scorer: PldaScorer,
    existing_enrolments: EnrolmentSet,
    table: EmbeddingTable,
    enrolment_rows: np.ndarray,
    trials: Sequence[np.ndarray],
    jobs: int | None = 1,
) -> np.ndarray:
    """Score each trial against an enrolment that excludes the fold of its speaker.

    Args:
        scorer: Provides the score model. Its enrolment statistics are replaced in each fold.
        existing_enrolments: Records from before this training. A fold's speakers are excluded from these too.
        table: The embeddings.
        enrolment_rows: The indices of the rows to enrol.
        trials: The row indices of each trial, all from one speaker.
        jobs: The number of cores.

    Returns:
        LLRs of shape (len(trials), language_count), for the existing and the table's languages sorted by name.
    """
    # Groups are assigned to folds in language order, so that no fold holds all the speakers of a language.
    rows_by_language = enrolment_rows[np.argsort(table.labels[enrolment_rows], kind="stable")]
    group_ids = np.array(list(dict.fromkeys(table.group_ids[rows_by_language])))
    folds = [group_ids[index::INNER_FOLD_COUNT] for index in range(min(INNER_FOLD_COUNT, len(group_ids)))]
    trial_group_ids = np.array([table.group_ids[trial[0]] for trial in trials])
    # Every language keeps its score column, even in a fold that has no enrolment data for it.
    base_enrolments = existing_enrolments + replace(existing_enrolments.select_languages([]), names=table.languages)

    def score_fold(held_out_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        trial_indices = np.flatnonzero(np.isin(trial_group_ids, held_out_ids))
        training_rows = enrolment_rows[~np.isin(table.group_ids[enrolment_rows], held_out_ids)]
        enrolments = base_enrolments
        if len(training_rows):
            enrolments += table.enrol_rows(scorer.subsystem_slices, training_rows, table.group_ids)
        record_indices = np.flatnonzero(~np.isin(enrolments.records[SPEAKER_HASH], held_out_ids))
        fold_scorer = scorer.replace_enrolments(enrolments, record_indices)
        return trial_indices, fold_scorer(table.pool_trials([trials[index] for index in trial_indices.tolist()]))

    llrs = np.zeros((len(trials), len(base_enrolments.names)))
    folds_with_trials = [fold for fold in folds if np.isin(trial_group_ids, fold).any()]
    for trial_indices, fold_llrs in map_in_order(score_fold, folds_with_trials, jobs):
        llrs[trial_indices] = fold_llrs
    return llrs


def calibrate_temperature(
    backend: PldaBackend, table: EmbeddingTable, validation_rows: np.ndarray, llrs: np.ndarray
) -> tuple[PldaBackend, float]:
    """Reduce the back end's confidence if it is overconfident on held-out speakers, and fit its predicted error.

    Confidence is never increased, because languages that were each recorded in their own conditions seem easier than
    they are. Languages with one speaker are ignored for the same reason.

    Args:
        backend: Enrolled with exactly the table's languages.
        table: The embeddings.
        validation_rows: The rows that cross-validation scored.
        llrs: Their held-out LLRs, shape (len(validation_rows), language_count).

    Returns:
        The calibrated back end, and the temperature by which its LLRs are now divided.
    """
    has_several_speakers = ~np.isin(table.labels[validation_rows], table.single_speaker_labels)
    if not has_several_speakers.any():
        return backend, 1.0
    rows = validation_rows[has_several_speakers]
    llrs = llrs[has_several_speakers]
    labels = table.labels[rows]
    is_original = table.is_original[rows]

    # Original and augmented trials get half the weight each. Copies are not independent, so only chunks are counted.
    effective_trial_count = min(is_original.sum(), MAX_AUGMENTED_VALIDATION_COUNT / (len(ENROLLED_AUGMENTATIONS) - 1))
    temperature = fit_temperature(
        llrs, labels, effective_trial_count * compute_balanced_weights(is_original.astype(int))
    )
    mean_speech_seconds = table.speech_seconds[rows[is_original]].mean()
    separation_scale = _fit_separation_scale(
        backend.get_scorer(), llrs[is_original], labels[is_original], mean_speech_seconds
    )
    parameters = tuple(
        replace(
            subsystem,
            variance_floor=subsystem.variance_floor * temperature,
            variance_slope=subsystem.variance_slope * temperature,
        )
        for subsystem in backend.parameters
    )
    return replace(backend, parameters=parameters, separation_scale=separation_scale * temperature), temperature


def _fit_separation_scale(scorer: PldaScorer, llrs: np.ndarray, labels: np.ndarray, speech_seconds: float) -> float:
    """Return the separation scale at which the predicted error rate equals the smoothed error rate of `llrs`."""
    predicted_errors = [
        1 - np.diag(scorer.predict_confusions(speech_seconds, scale))[labels].mean() for scale in SEPARATION_SCALE_GRID
    ]
    prior_error = predicted_errors[len(SEPARATION_SCALE_GRID) // 2]
    error_count = (llrs.argmax(axis=1) != labels).sum()
    smoothed_error = (error_count + ERROR_PRIOR_TRIAL_COUNT * prior_error) / (len(labels) + ERROR_PRIOR_TRIAL_COUNT)
    return float(np.interp(-smoothed_error, np.negative(predicted_errors), SEPARATION_SCALE_GRID))
