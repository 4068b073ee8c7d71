"""The n-gram automaton and the CTC forward algorithm, against direct implementations."""

from itertools import groupby, product

import numpy as np
import pytest

from phonolid.decoding.ctc_forward import BLANK, compute_ctc_frame_scores
from phonolid.lm.automaton import build_ngram_automaton

PHONE_IDS = np.random.default_rng(0).choice([1, 2, 4], 60, p=[0.6, 0.3, 0.1])
UNIGRAM_PRIOR = np.array([0, 0.3, 0.3, 0.2, 0.2])
ORDER = 4
BACKOFF_SCALE = 1.5
MIN_HISTORY_COUNT = 3
AUTOMATON = build_ngram_automaton(
    PHONE_IDS, UNIGRAM_PRIOR, order=ORDER, backoff_scale=BACKOFF_SCALE, min_history_count=MIN_HISTORY_COUNT
)


def compute_reference_prob(history, phone_id):
    text = tuple(PHONE_IDS)
    lower_order_prob = compute_reference_prob(history[1:], phone_id) if history else UNIGRAM_PRIOR[phone_id]
    ends = [end for end in range(len(history), len(text) + 1) if text[end - len(history) : end] == history]
    successors = [text[end] for end in ends if end < len(text)]
    if not successors or (len(history) > 1 and len(ends) < MIN_HISTORY_COUNT):
        return lower_order_prob
    backoff_mass = BACKOFF_SCALE * len(set(successors))
    return (successors.count(phone_id) + backoff_mass * lower_order_prob) / (len(successors) + backoff_mass)


def compute_sequence_prob(phone_ids):
    histories = (phone_ids[max(0, index + 1 - ORDER) : index] for index in range(len(phone_ids)))
    return np.prod(list(map(compute_reference_prob, histories, phone_ids, strict=True)))


def test_automaton_gives_the_interpolated_witten_bell_probabilities():
    for labels in product(range(3), repeat=5):
        state = 0
        prob = 1.0
        for label in labels:
            prob *= AUTOMATON.arc_weights[state, label]
            state = AUTOMATON.next_states[state, label]
            assert AUTOMATON.last_labels[state] == label
        assert prob == pytest.approx(compute_sequence_prob(tuple(AUTOMATON.vocabulary[list(labels)])), rel=1e-4)


def test_frame_scores_sum_to_the_log_probability_of_all_paths():
    posteriors = np.random.default_rng(1).dirichlet(np.ones(5), 5)
    expected = 0.0
    for path in product([BLANK, *AUTOMATON.vocabulary], repeat=len(posteriors)):
        phone_ids = tuple(phone_id for phone_id, _ in groupby(path) if phone_id != BLANK)
        expected += posteriors[np.arange(len(path)), path].prod() * compute_sequence_prob(phone_ids)
    exact_scores = compute_ctc_frame_scores(posteriors, AUTOMATON, beam=0.0, min_relative_posterior=0.0)
    pruned_scores = compute_ctc_frame_scores(posteriors, AUTOMATON, beam=0.05, min_relative_posterior=0.05)
    assert exact_scores.sum() == pytest.approx(np.log(expected), abs=1e-4)
    assert exact_scores.sum() - 0.5 < pruned_scores.sum() < exact_scores.sum()
