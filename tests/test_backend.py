"""Decision rules, fusion and calibration, and the score formulas of PD+PhM and PDPhM."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import reference
from phonolid.acoustic.recogniser import Recogniser
from phonolid.backend.calibration import DurationCalibration, fit_fusion
from phonolid.backend.decision import (
    compute_language_bias,
    fit_bias_removal,
    fit_lda,
    fit_length_normalised_rule,
    fit_product_rule,
)
from phonolid.decoding.result import Decoding
from phonolid.lm.sequences import UnitInventory
from phonolid.systems.pd_phm import PdPhm
from phonolid.systems.pdphm import SILENCE_PENALTY, Pdphm
from phonolid.systems.phonotactics import EstimationOptions, PhonotacticEstimator
from phonolid.systems.scores import Scores

PHONES = ("sil", "a", "b")


def make_unit_length_scores(totals):
    return Scores(totals, np.ones_like(totals))


def compute_accuracy(decision_rule, scores, labels):
    return np.mean(decision_rule(scores).argmax(axis=1) == labels)


def test_language_bias_weights_reference_languages_equally():
    scores = np.array([[-1.0, -4], [-2, -5], [-3, -6], [-4, -3]])
    assert_allclose(compute_language_bias(scores, np.array([0, 0, 0, 1])), [(-2 - 4) / 2, (-5 - 3) / 2])


def test_bias_removal_cancels_advantage_of_small_inventory():
    scores = Scores.of_stream(np.array([[-10.0, -30], [-40, -50]]), np.array([10, 20]))
    labels = np.array([0, 1])
    assert_allclose(fit_length_normalised_rule(scores, labels)(scores), [[-1, -3], [-2, -2.5]])
    assert_allclose(fit_bias_removal(scores, labels)(scores), [[0.5, -0.25], [-0.5, 0.25]])


def test_each_subsystem_is_length_normalised_after_summing_trial():
    first = Scores.of_stream(np.array([[-1.0, -3], [-27, -18], [0, 0]]), np.array([1, 9, 0]))
    second = Scores.of_stream(np.array([[-4.0, -2], [-4, -2], [0, 0]]), np.array([2, 2, 0]))
    trial_scores = Scores.concatenate([first, second]).sum_by_trial([[0, 1], [2]])
    labels = np.array([0, 1])
    assert_allclose(fit_length_normalised_rule(trial_scores, labels)(trial_scores), [[-2.8 - 2, -2.1 - 1], [0, 0]])
    assert_allclose(fit_product_rule(trial_scores, labels)(trial_scores), [[-36, -25], [0, 0]])


def make_correlated_scores(trial_count, rng):
    """Return the scores of three subsystems for four languages, and their labels."""
    labels = np.arange(trial_count) % 4
    mixing_matrix = np.eye(12) + np.random.default_rng(0).normal(0, 0.3, (12, 12))
    totals = (np.tile(np.eye(4)[labels], 3) + rng.normal(size=(trial_count, 12))) @ mixing_matrix - np.arange(12)
    return make_unit_length_scores(totals.reshape(trial_count, 3, 4)), labels


def test_lda_without_shrinkage_matches_scikit_learn():
    def compute_contrasts(scores):
        return np.diff(scores.totals).reshape(len(scores.totals), -1)

    rng = np.random.default_rng(1)
    train_scores, train_labels = make_correlated_scores(200, rng)
    test_scores, _ = make_correlated_scores(500, rng)
    baseline = LinearDiscriminantAnalysis().fit(compute_contrasts(train_scores), train_labels)
    actual = fit_lda(train_scores, train_labels, shrinkage=0)(test_scores).argmax(axis=1)
    assert_array_equal(actual, baseline.predict(compute_contrasts(test_scores)))


def test_shrinkage_improves_lda_with_few_trials():
    rng = np.random.default_rng(1)
    train_set = make_correlated_scores(16, rng)
    test_set = make_correlated_scores(1000, rng)
    unshrunk_accuracy = compute_accuracy(fit_lda(*train_set, shrinkage=0), *test_set)
    assert compute_accuracy(fit_lda(*train_set), *test_set) > unshrunk_accuracy


def test_fusion_suppresses_uninformative_high_variance_subsystem():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 3
    informative = rng.normal(2 * np.eye(3)[labels] + [5, 0, 0])
    uninformative = rng.normal(0, 50, (600, 3))
    scores = make_unit_length_scores(np.stack([informative, uninformative], axis=1))
    fusion = fit_fusion(scores, labels)
    assert 0 < 50 * fusion.weights[1, 0, 0] < 0.1 * fusion.weights[0, 0, 0]
    assert compute_accuracy(fusion, scores, labels) > 0.82


def test_calibration_recovers_true_posteriors():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.1, (6000, 3))
    speech_seconds = np.exp(rng.uniform(-1, 4, 6000))
    true_logits = scores * (30 * speech_seconds / (speech_seconds + 5))[:, None]
    labels = (true_logits + rng.gumbel(size=true_logits.shape)).argmax(axis=1)
    logits = DurationCalibration.fit(scores, speech_seconds, labels).compute_logits(scores, speech_seconds)
    assert_allclose(softmax(logits, axis=1), softmax(true_logits, axis=1), atol=0.03)


def test_calibration_scale_saturates_with_duration():
    calibration = DurationCalibration(max_scale=8, half_saturation_seconds=5)
    logits = calibration.compute_logits(np.ones((4, 1)), np.array([0, 5, 15, 1e9]))
    assert_allclose(logits[:, 0], [0, 4, 6, 8])


def test_calibration_on_few_separable_trials_is_not_overconfident():
    labels = np.arange(10) % 2
    speech_seconds = np.full(10, 5.0)
    scores = np.eye(2)[labels] - 0.5
    logits = DurationCalibration.fit(scores, speech_seconds, labels).compute_logits(scores, speech_seconds)
    assert 0.9 < softmax(logits, axis=1).max() < 0.97


@pytest.fixture(params=[1, 2], ids=["phones", "sequences"])
def phonotactics(request):
    phone_sequences = [np.array(sequence) for sequence in ([1, 2, 1, 2], [1, 2, 2], [1, 1, 2])]
    options = EstimationOptions(order=3, max_sequence_length=request.param, min_sequence_count=2)
    return PhonotacticEstimator(phone_sequences, PHONES, options)(np.ones(3))


def test_pd_phm_score_is_log_probability_per_phone(phonotactics):
    decoding = Decoding(np.array([0, 1, 2, 0, 2]), np.arange(3, 18, 3), -99.0)
    scores = PdPhm(None, phonotactics, language_index=1, language_count=2).score_decodings([decoding])
    get_probability = reference.make_probability_function(phonotactics.ngram)
    if phonotactics.units == UnitInventory(PHONES):
        ngrams = [("a", "<s>"), ("b", "<s>", "a"), ("b", "a", "b"), ("</s>", "b", "b")]  # a word, then its history
    else:
        ngrams = [("a_b", "<s>"), ("b", "<s>", "a_b"), ("</s>", "a_b", "b")]
    log_prob = sum(np.log(get_probability(*ngram)) for ngram in ngrams)
    assert_allclose(scores.normalised, [[[0, log_prob / 3]]])


def test_pdphm_score_is_acoustic_difference_plus_log_probability_per_frame_and_phone(phonotactics, monkeypatch):
    lm_weight = 5
    frame_count = 13
    rng = np.random.default_rng(0)
    recogniser = replace(reference.make_random_recogniser(PHONES, rng), insertion_penalty=SILENCE_PENALTY)
    emissions = rng.normal(-50, 1, (frame_count, 3, 3)).astype(np.float32)
    emissions[np.arange(12), np.arange(12) % 3, np.repeat([0, 2, 1, 1], 3)] += [20] * 6 + [2.5] * 6
    unit_sequence, constrained_score, log_prob = reference.find_best_unit_sequence(
        emissions, recogniser, phonotactics.units, phonotactics.ngram, lm_weight
    )
    _, free_score = reference.find_best_phone_sequence(emissions, recogniser.self_loop_probs, 0)
    assert constrained_score < free_score
    phone_count = np.count_nonzero(phonotactics.units.convert_to_phones(unit_sequence))
    expected = (constrained_score - free_score + lm_weight * log_prob) / (frame_count + phone_count)

    monkeypatch.setattr(Recogniser, "compute_emissions", lambda self, features: features)
    system = Pdphm(
        recogniser, phonotactics, language_index=0, language_count=2, lm_weight=lm_weight, beam=1e6, phone_bonus=0
    )
    _, scores = system.decode([emissions])
    assert_allclose(scores.normalised, [[[expected, 0]]], atol=1e-4)
