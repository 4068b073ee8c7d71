"""Sampling trials of varied duration and condition, on which the score model is fitted."""

from collections.abc import Iterator, Sequence

import numpy as np

from phonolid.backend.plda import PldaScorer, ScoreInputs
from phonolid.training.augmented_copies import Augmentation
from phonolid.training.embedding_table import EmbeddingTable

AUGMENTATION_PROBABILITIES = np.array([6, 1, 1, 1, 1, 0.5, 1]) / 11.5  # in the order of Augmentation
SENTENCE_PROBABILITY = 0.6
SINGLE_SPEAKER_PROBABILITY = 0.8  # a sentence or a monologue; the remaining trials are conversations
MAX_SENTENCE_CHUNK_COUNT = 3
MONOLOGUE_CHUNK_COUNT_RANGE = (2, 16)
CONVERSATION_CHUNK_COUNT_RANGE = (3, 12)

# No speaker in the corpora talks for long. Some long trials therefore claim a much longer duration with the same
# embedding; otherwise the fitted model would expect the scores to keep improving with duration.
MIN_LONG_TRIAL_SECONDS = 15
DURATION_INFLATION_PROBABILITY = 0.15
DURATION_INFLATION_FACTOR = 20


def sample_trials(
    table: EmbeddingTable, rows: np.ndarray, rng: np.random.Generator, trial_count: int
) -> Iterator[np.ndarray]:
    """Yield the row indices of `trial_count` trials from `rows`, which are of one language.

    Each trial has one augmentation, and is a crop, a sentence, a monologue, or a conversation of consecutive speakers.
    """
    augmentations = table.augmentations[rows]
    for augmentation in rng.choice(len(Augmentation), trial_count, p=AUGMENTATION_PROBABILITIES):
        candidates = rows[augmentations == augmentation]
        candidates = candidates[np.argsort(table.speaker_hashes[candidates], kind="stable")]
        anchor_index = rng.integers(len(candidates))
        anchor_row = candidates[anchor_index]
        draw = rng.random()
        if augmentation == Augmentation.CROP:
            yield candidates[[anchor_index]]
        elif draw < SENTENCE_PROBABILITY:
            is_same_utterance = table.utterance_indices[candidates] == table.utterance_indices[anchor_row]
            yield candidates[is_same_utterance][:MAX_SENTENCE_CHUNK_COUNT]
        elif draw < SINGLE_SPEAKER_PROBABILITY:
            is_same_speaker = table.speaker_hashes[candidates] == table.speaker_hashes[anchor_row]
            yield rng.permutation(candidates[is_same_speaker])[: rng.integers(*MONOLOGUE_CHUNK_COUNT_RANGE)]
        else:
            yield np.roll(candidates, -anchor_index)[: rng.integers(*CONVERSATION_CHUNK_COUNT_RANGE)]


def compute_trial_inputs(
    scorer: PldaScorer, table: EmbeddingTable, trials: Sequence[np.ndarray], rng: np.random.Generator
) -> ScoreInputs:
    """Return the score model's inputs for `trials`, with the durations of some long trials inflated."""
    pooled = table.pool_trials(trials)
    is_selected = rng.random(len(trials)) < DURATION_INFLATION_PROBABILITY
    pooled.speech_seconds[(pooled.speech_seconds > MIN_LONG_TRIAL_SECONDS) & is_selected] *= DURATION_INFLATION_FACTOR
    return scorer.compute_score_inputs(pooled)
