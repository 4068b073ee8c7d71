"""Language diarisation and out-of-set decisions, on simulated scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from phonolid.backend.calibration import DurationCalibration
from phonolid.backend.classifier import ClassifierBackend
from phonolid.backend.diarisation import diarise_languages, run_forward_backward
from phonolid.backend.interface import TrialEmbeddings
from phonolid.inference.chunk_scoring import ScoredChunk
from phonolid.inference.decision import RecordingDecider


def diarise_simulated_scores(labels, pause_seconds, region_scale=1.0):
    """Return the diarised labels, or None, for calibrated LLRs. `region_scale` weakens the pooled trials."""
    llrs = np.random.default_rng(0).normal(3 * (np.eye(5)[labels] - 0.5), 3**0.5)
    diarisation = diarise_languages(
        llrs, pause_seconds, np.zeros(5), lambda region: llrs[region].sum(axis=0) * region_scale
    )
    return diarisation and diarisation.labels


def test_forward_backward_sums_over_all_paths():
    likelihoods = np.random.default_rng(0).random((4, 3))
    language_weights = np.array([0.6, 0.3, 0.1])
    turn_probs = np.array([1, 0.2, 0.9, 0.5])
    joint = language_weights * likelihoods[0]
    for t in range(1, 4):
        transitions = (1 - turn_probs[t]) * np.eye(3) + turn_probs[t] * language_weights
        joint = joint[..., None] * transitions * likelihoods[t]
    posteriors, _, log_likelihood = run_forward_backward(likelihoods, language_weights, turn_probs)
    assert log_likelihood == pytest.approx(np.log(joint.sum()))
    assert_allclose(posteriors, [joint.sum(axis=tuple({0, 1, 2, 3} - {t})) / joint.sum() for t in range(4)])


def test_hours_of_one_language_have_no_turns_but_one_real_turn_is_found():
    labels = np.zeros(6000, int)
    pause_seconds = np.tile([0.6, 0, 0], 2000)
    assert diarise_simulated_scores(labels, pause_seconds) is None
    labels[3000:3012] = 4
    assert np.abs(np.flatnonzero(diarise_simulated_scores(labels, pause_seconds) == 4) - 3005.5).max() < 9


def test_weak_pooled_evidence_rejects_one_turn_but_not_several():
    pause_seconds = np.tile([0.6, 0, 0], 40)
    one_turn = np.repeat([0, 2, 0], [60, 12, 48])
    four_turns = np.tile(np.repeat([0, 2], [27, 3]), 4)
    assert diarise_simulated_scores(one_turn, pause_seconds) is not None
    assert diarise_simulated_scores(one_turn, pause_seconds, region_scale=0.15) is None
    assert np.mean(diarise_simulated_scores(four_turns, pause_seconds, region_scale=0.15) == four_turns) > 0.95


def test_many_weak_turns_in_an_hour_do_not_add_a_language():
    llrs = 3 * (np.eye(5)[np.tile(np.repeat([0, 2], [27, 3]), 60)] - 0.5)
    pause_seconds = np.tile([0.6, 0, 0], 600)
    assert diarise_languages(llrs, pause_seconds, np.zeros(5), lambda region: llrs[region].mean(axis=0)) is None
    assert diarise_languages(llrs, pause_seconds, np.zeros(5), lambda region: 3 * llrs[region].mean(axis=0))


def test_alternating_sentences_and_a_switch_without_a_pause_are_found():
    alternating = np.repeat([1, 3] * 20, 3)
    assert np.mean(diarise_simulated_scores(alternating, np.tile([0.3, 0, 0], 40)) == alternating) > 0.93
    continuous = np.repeat([1, 3, 1], 10)
    assert np.mean(diarise_simulated_scores(continuous, np.zeros(30)) == continuous) > 0.9


@pytest.mark.parametrize(
    ("scores", "expected_share"),
    [([1, 1, 0] * 8, 1), ([1] * 16 + [0.4] * 8, 1), ([1] * 16 + [0] * 8, 2 / 3)],
    ids=["scattered", "uncertain", "contiguous"],
)
def test_only_a_contiguous_and_certain_region_is_out_of_set(scores, expected_share):
    score_trials = ClassifierBackend(("a", "b"), DurationCalibration(10, 0), out_of_set_score=0.5).get_scorer()
    chunks = []
    for index, embedding in enumerate(np.outer(scores, [1.0, 0])):
        llrs = score_trials(TrialEmbeddings(embedding[None], np.array([3.0]), np.ones(1)))
        chunks.append(ScoredChunk(embedding, 3, 0.6, np.array([[4 * index, 4 * index + 3]]), np.array([3.0]), llrs))
    answer = RecordingDecider(score_trials, ("a", "b"), np.zeros(2), chunks).make_answer()
    assert answer.shares == {"a": pytest.approx(expected_share)}
