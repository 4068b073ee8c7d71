"""The PLDA back end and its enrolment, on embeddings drawn from its own model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from phonolid.backend.enrolment import DATA_SIZE, SPEAKER_COUNT, TEXT_SOURCE, EnrolmentSet
from phonolid.backend.interface import TrialEmbeddings, compute_out_of_set_posterior, compute_target_posterior
from phonolid.backend.plda import PldaScorer, ScoreInputs, ScoreModelParameters, sum_subsystem_llrs
from phonolid.backend.plda_fitting import fit_score_model
from phonolid.backend.wccn import WccnTransform, apply_within_class_inverse
from phonolid.common.arrays import normalise_length

DEFAULT_PARAMETERS = ScoreModelParameters()


def make_score_inputs(cosines, speech_seconds=3.0, speaker_count=2.0, phone_confidence=0.62):
    cosines = np.atleast_2d(cosines)
    values = (speech_seconds, phone_confidence, speaker_count, 0)
    arrays = (np.reshape(value, (-1, 1)) * np.ones(cosines.shape) for value in values)
    return ScoreInputs(cosines[None], np.ones((1, 1, 1)), *arrays)


def make_random_records(languages, speaker_hashes, data_sizes, seed=0):
    embeddings = np.random.default_rng(seed).normal(size=(len(languages), 8)).astype(np.float32)
    return languages, np.array(speaker_hashes), np.array(data_sizes, float), embeddings


def make_scorer(enrolments, parameters=DEFAULT_PARAMETERS):
    return PldaScorer([slice(None)], [parameters], enrolments.compute_statistics())


def test_llr_is_the_log_ratio_of_two_gaussians():
    inputs = make_score_inputs([-0.1, 0.05, 0.3])
    target_cosines, variances = DEFAULT_PARAMETERS.predict_cosines(inputs.select_subsystems(0))
    cosines = inputs.cosines[0]
    expected = norm.logpdf(cosines, target_cosines, variances**0.5) - norm.logpdf(cosines, 0, variances**0.5)
    assert_allclose(sum_subsystem_llrs([DEFAULT_PARAMETERS], inputs), expected)


def test_margin_falls_with_fewer_speakers_or_unclear_speech_and_saturates_with_duration():
    def compute_margin(**conditions):
        return -np.diff(sum_subsystem_llrs([DEFAULT_PARAMETERS], make_score_inputs([0.2, 0.0], **conditions)))[0, 0]

    assert compute_margin(speaker_count=0.2) < compute_margin(speaker_count=2) > compute_margin(phone_confidence=0.4)
    assert compute_margin(speech_seconds=3600) == pytest.approx(compute_margin(speech_seconds=36000), rel=0.01)


def test_target_posterior_has_even_prior_odds_and_falls_with_non_target_scores():
    assert compute_target_posterior(np.zeros(1), 0) == compute_target_posterior(np.zeros(7), 3) == pytest.approx(0.5)
    assert compute_target_posterior(np.array([3.0, 9.0]), 0) < 0.01
    assert compute_target_posterior(np.array([3.0, -9.0]), 0) > 0.9


def test_out_of_set_hypothesis_counts_as_one_more_language():
    assert compute_out_of_set_posterior(np.array([-9.0, -9.0])) > 0.99
    assert compute_out_of_set_posterior(np.array([-9.0, 6.0])) < 0.01
    assert compute_out_of_set_posterior(np.zeros(3)) == pytest.approx(1 / 4)


def test_fitting_recovers_the_posteriors_of_the_generating_model():
    rng = np.random.default_rng(0)
    true_parameters = ScoreModelParameters(0.35, 2.0, 10.0, 0.004, 0.02)
    labels = np.arange(4000) % 4
    inputs = make_score_inputs(np.zeros((4000, 4)), np.exp(rng.uniform(0, 3, 4000)), np.exp(rng.uniform(-1, 2, 4000)))
    target_cosines, variances = true_parameters.predict_cosines(inputs.select_subsystems(0))
    inputs = inputs._replace(cosines=rng.normal(target_cosines * np.eye(4)[labels], variances**0.5)[None])
    expected = compute_target_posterior(sum_subsystem_llrs([true_parameters], inputs), 0)

    def compute_mean_error(parameters):
        return np.abs(compute_target_posterior(sum_subsystem_llrs(parameters, inputs), 0) - expected).mean()

    fitted_parameters = fit_score_model([DEFAULT_PARAMETERS], inputs, labels)
    assert compute_mean_error(fitted_parameters) < 0.015 < compute_mean_error([DEFAULT_PARAMETERS]) / 2


def test_wccn_attenuates_speaker_and_corpus_directions():
    rng = np.random.default_rng(0)
    speaker_direction, corpus_direction = normalise_length(rng.normal(size=(2, 40)))
    language_means = rng.normal(0, 0.3, (30, 40))
    labels = np.arange(3000) % 30
    corpus_ids = (np.arange(3000) % 300 < 3).astype(int)
    embeddings = (
        language_means[labels] + rng.normal(0, 0.3, (3000, 40)) + rng.normal(0, 5, (3000, 1)) * speaker_direction
    )
    embeddings = (embeddings + 3 * corpus_ids[:, None] * corpus_direction).astype(np.float32)
    transform = WccnTransform.fit(embeddings, [40], np.full(3000, 4.0), labels, corpus_ids, np.arange(3000))
    probes = np.array(
        [np.zeros(40), speaker_direction, corpus_direction, normalise_length(language_means[0])], np.float32
    )
    outputs = transform(probes)
    speaker_gain, corpus_gain, language_gain = np.linalg.norm(outputs[1:] - outputs[0], axis=1)
    assert max(speaker_gain, corpus_gain) < language_gain / 5


def test_within_class_inverse_matches_a_direct_solve_and_preserves_norms():
    residuals = (np.random.default_rng(0).normal(size=(40, 3)) * [5, 1, 0.1]).astype(np.float32)
    means = np.array([[1, 1, 1], [0, -2, 1], [0, 0, 0]], np.float32)
    ridge = 4 * np.square(residuals).sum(axis=1).mean()
    solution = np.linalg.solve(np.eye(3) + residuals.T @ residuals / ridge, means.T).T
    expected = normalise_length(solution) * np.linalg.norm(means, axis=1)[:, None]
    assert_allclose(apply_within_class_inverse(means, residuals), expected, atol=1e-3)
    assert_allclose(apply_within_class_inverse(means, 0 * residuals), means, atol=1e-6)


def test_adding_enrolments_equals_enrolling_all_at_once():
    old_records = make_random_records(["b", "b", "c"], [1, 2, 1], [300, 5, 40])
    new_records = make_random_records(["a", "b", "b"], [1, 1, TEXT_SOURCE], [9, 3000, 700], seed=1)
    joint = EnrolmentSet.from_embeddings(*(np.concatenate(pair) for pair in zip(old_records, new_records, strict=True)))
    added = EnrolmentSet.from_embeddings(*old_records) + EnrolmentSet.from_embeddings(*new_records)
    assert added.names == ("a", "b", "c")
    assert added.sum_by_language(SPEAKER_COUNT).tolist() == [1, 2, 1]
    for actual, expected in zip(added.compute_statistics(), joint.compute_statistics(), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


def test_pooled_speakers_give_the_same_statistics():
    separate = EnrolmentSet.from_embeddings(
        *make_random_records(["a"] * 50 + ["b"], [*range(50), TEXT_SOURCE], np.arange(1, 52))
    )
    pooled = separate.pool_speakers(3)
    assert len(pooled.records) == 5
    assert (pooled.sum_by_language(SPEAKER_COUNT)[0], pooled.sum_by_language(DATA_SIZE)[0]) == (50, 1275)
    for actual, expected in zip(pooled.compute_statistics(), separate.compute_statistics(), strict=True):
        assert_allclose(actual, expected, atol=0.01)


@pytest.fixture
def unequal_enrolments():
    """Nine speakers of a language with a mean of norm 1, and nine of an orthogonal one with norm 5."""
    embeddings = np.repeat(np.array([[1, 0, 0], [0, 5, 0]], np.float32), 9, axis=0)
    return EnrolmentSet.from_embeddings(["low"] * 9 + ["very high"] * 9, np.arange(18), np.full(18, 30.0), embeddings)


@pytest.mark.parametrize(("reference_norm", "expected"), [(None, [1, 1]), (1.0, [0, 1])])
def test_language_with_a_high_signal_gain_needs_a_higher_cosine(unequal_enrolments, reference_norm, expected):
    cosines = np.array([[0.2, 0.21], [0.2, 0.6]], np.float32)
    embeddings = np.c_[cosines, np.sqrt(1 - np.square(cosines).sum(axis=1))]
    scorer = make_scorer(unequal_enrolments, ScoreModelParameters(reference_norm=reference_norm))
    assert scorer(TrialEmbeddings(embeddings, np.array([4.0]), np.array([0.62]))).argmax(axis=1).tolist() == expected


def test_limiting_weights_preserves_the_estimated_mean_norms(unequal_enrolments):
    limited = unequal_enrolments.pool_speakers(0).limit_weights(0.8).compute_statistics()
    expected = unequal_enrolments.compute_statistics().estimate_mean_norms([slice(None)])
    assert_allclose(limited.speaker_counts, 0.8)
    assert_allclose(limited.estimate_mean_norms([slice(None)]), expected, rtol=0.01)


def test_component_shared_by_languages_is_discounted():
    shared_component = np.eye(41, dtype=np.float32)[0]
    embeddings = np.eye(41, dtype=np.float32)[1:] + shared_component
    names = [f"{index:02}" for index in range(40)]
    enrolments = EnrolmentSet.from_embeddings(names, np.zeros(40, int), np.full(40, 99.0), embeddings)
    trial = TrialEmbeddings(embeddings[:1], np.ones(1), np.ones(1))
    cosines = make_scorer(enrolments.select_languages(["00", "01"])).compute_score_inputs(trial).cosines
    assert cosines[0, 0, 1] < 0.35  # the plain cosine is 0.5
    centred_means = enrolments.subtract_group_medians(np.arange(40) < 39).means
    assert np.abs(centred_means[:39, 0]).max() < 0.1
    assert_allclose(centred_means[39], embeddings[39])


def test_predicted_confusions_are_highest_between_similar_languages():
    names, speaker_hashes, data_sizes, embeddings = make_random_records(["a", "b", "c"], [0, 0, 0], [100] * 3)
    embeddings[1] = embeddings[0] + 0.1 * embeddings[1]
    enrolments = EnrolmentSet.from_embeddings(names, speaker_hashes, data_sizes, embeddings)
    scorer = make_scorer(enrolments)
    assert (
        scorer.predict_confusions(3)[0, 1]
        > 0.3
        > scorer.predict_confusions(3)[0, 2]
        > scorer.predict_confusions(30)[0, 2]
    )
    verifier = replace(scorer, statistics=enrolments.select_languages(["a"]).compute_statistics())
    assert 0.5 < verifier.predict_confusions(3)[0, 0] < verifier.predict_confusions(30)[0, 0] < 1
