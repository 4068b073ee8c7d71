"""GMM evaluation, forced alignment, Viterbi training, adaptation and phone clustering."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import reference
from phonolid.acoustic.adaptation import adapt_recogniser, map_phone_set
from phonolid.acoustic.alignment import align_utterance, insert_optional_silence
from phonolid.acoustic.clustering import build_phone_tree, cut_phone_tree
from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.acoustic.mmi import train_mmi
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Recogniser
from phonolid.acoustic.schedule import make_training_schedule
from phonolid.acoustic.semi_tied import estimate_semi_tied_transform
from phonolid.acoustic.statistics import (
    MIN_RELATIVE_LIKELIHOOD,
    SufficientStatistics,
    TranscribedUtterance,
    accumulate_statistics,
)
from phonolid.acoustic.training import ViterbiTrainer, ViterbiTrainingOptions, make_flat_start_model
from phonolid.common.archive import save_archive
from phonolid.common.errors import InvalidArgumentError, ModelError, PhonolidError, TrainingError
from phonolid.frontend.features import ENERGY_COLUMN, STATIC_DIMENSION, Mfcc
from phonolid.kernels.simd import LANE_COUNT

PHONES = ("sil", "a", "b", "c")
UNEVEN_GMM_SIZES = [1, 2, 3, 4, 5, 32, 7]
QUANTISATION_RTOL = 2e-4  # the int16 kernel's relative error in a log-likelihood
TRAINING_OPTIONS = ViterbiTrainingOptions()


def make_gmms_and_features(frame_count):
    rng = np.random.default_rng(frame_count)
    gmms = reference.make_random_gmms(UNEVEN_GMM_SIZES, 39, rng)
    return gmms, rng.normal(0, 2, (frame_count, 39)).astype(np.float32)


@pytest.mark.parametrize("frame_count", [0, 1, LANE_COUNT - 1, LANE_COUNT, LANE_COUNT + 1, 3 * LANE_COUNT + 2])
def test_log_likelihoods_match_logsumexp(frame_count):
    gmms, features = make_gmms_and_features(frame_count)
    expected = reference.compute_log_likelihoods(gmms, features)
    assert_allclose(gmms.compute_log_likelihoods(features), expected, rtol=QUANTISATION_RTOL)


def test_outlier_frame_neither_overflows_nor_reduces_precision_of_its_tile():
    gmms, features = make_gmms_and_features(5)
    features[1] = 1000
    features[3] = -30
    expected = reference.compute_log_likelihoods(gmms, features)
    assert_allclose(gmms.compute_log_likelihoods(features), expected, rtol=QUANTISATION_RTOL)


def test_precision_is_independent_of_feature_offset_and_scale():
    gmms, features = make_gmms_and_features(20)
    scale = np.geomspace(1e-3, 1e3, 39, dtype=np.float32)  # its product is 1, so the densities are unchanged
    rescaled = replace(gmms, means=(gmms.means + 50) * scale, variances=gmms.variances * scale**2)
    actual = rescaled.compute_log_likelihoods((features + 50) * scale)
    assert_allclose(actual, reference.compute_log_likelihoods(gmms, features), rtol=QUANTISATION_RTOL)


@pytest.mark.parametrize("frame_count", [1, 2, 2 * LANE_COUNT, 2 * LANE_COUNT + 1])
def test_skipped_frames_are_interpolated(frame_count):
    gmms, features = make_gmms_and_features(frame_count)
    frame_indices = np.arange(frame_count)
    state_columns = reference.compute_log_likelihoods(gmms, features).T
    expected = np.column_stack([np.interp(frame_indices, frame_indices[::2], column[::2]) for column in state_columns])
    assert_allclose(gmms.compute_log_likelihoods(features, frame_step=2), expected, rtol=QUANTISATION_RTOL)


def test_wrong_feature_dimension_is_rejected():
    gmms, features = make_gmms_and_features(2)
    with pytest.raises(InvalidArgumentError, match=r"38.*39"):
        gmms.compute_log_likelihoods(features[:, :38])


def test_log_likelihoods_match_on_cpu_without_wide_simd(tmp_path):
    gmms, features = make_gmms_and_features(70)
    save_archive(tmp_path / "input", (gmms, features))
    script = (
        "import pathlib, numpy; from phonolid.common.archive import load_archive;"
        "gmms, features = load_archive(pathlib.Path('input'), tuple);"
        "numpy.save('output', gmms.compute_log_likelihoods(features))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    expected = reference.compute_log_likelihoods(gmms, features)
    assert_allclose(np.load(tmp_path / "output.npy"), expected, rtol=QUANTISATION_RTOL)


@pytest.mark.parametrize("words", [[[1]], [[1, 2]], [[2], [1]], [[1], [1], [3]]], ids=str)
def test_alignment_matches_exhaustive_search_over_optional_silences(words):
    rng = np.random.default_rng(0)
    phones = insert_optional_silence(words)
    alternatives = product(*([[phone], []] if phone == SILENCE else [[phone]] for phone in phones))
    phone_sequences = [[phone for slot in alternative for phone in slot] for alternative in alternatives]
    for true_sequence in (sequence for sequence in phone_sequences if len(sequence) <= 5):
        recogniser = reference.make_random_recogniser(PHONES, rng)
        states = recogniser.get_phone_states(true_sequence).ravel()
        durations = np.where(np.arange(len(states)) < 2, 2, 1)
        features = recogniser.gmms.select_states(np.repeat(states, durations)).sample_frames(1, rng)
        emissions = reference.compute_log_likelihoods(recogniser.gmms, features)
        emissions = emissions.reshape(len(features), STATES_PER_PHONE, -1)
        candidates = [
            reference.find_best_alignment(emissions, recogniser.self_loop_probs, sequence)
            for sequence in phone_sequences
        ]
        expected_score, expected_states = max(candidates, key=lambda candidate: candidate[0])

        alignment = align_utterance(recogniser, features, phones, recogniser.gmms.allocate_scratch())
        assert alignment.score == pytest.approx(expected_score, abs=0.01)
        assert_array_equal(alignment.states, expected_states)


@pytest.mark.parametrize(("frame_count", "is_alignable"), [(0, False), (5, False), (6, True)])
def test_alignment_needs_three_frames_per_phone(frame_count, is_alignable):
    recogniser = make_flat_start_model(Mfcc(), PHONES)
    features = np.zeros((frame_count, 39), np.float32)
    phones = insert_optional_silence([[1], [2]])
    alignment = align_utterance(recogniser, features, phones, recogniser.gmms.allocate_scratch())
    assert (alignment is not None) == is_alignable


@pytest.fixture(scope="module")
def true_model():
    """An HMM with one Gaussian per state, whose silence has low energy."""
    rng = np.random.default_rng(0)
    gmms = reference.make_random_gmms([1] * 12, STATIC_DIMENSION, rng)
    gmms.means[:] *= 2
    gmms.means[:, ENERGY_COLUMN] = np.tile([-6, 2, 2, 2], STATES_PER_PHONE)
    return Recogniser(Mfcc(dimension=STATIC_DIMENSION), PHONES, gmms, rng.uniform(0.55, 0.75, (3, 4)))


def sample_corpus(recogniser, utterance_count):
    """Return random transcripts of three words, and features sampled from `recogniser`."""
    rng = np.random.default_rng(1)
    utterances = []
    features = {}
    for index in range(utterance_count):
        utterance_id = f"u{index}"
        phones = insert_optional_silence(rng.integers(1, len(recogniser.phones), (3, 2)))
        realised_mask = (phones != SILENCE) | (rng.random(len(phones)) < 0.3)
        realised_mask[[0, -1]] = True
        states = recogniser.get_phone_states(phones[realised_mask]).ravel()
        path = np.repeat(states, rng.geometric(1 - recogniser.self_loop_probs.ravel()[states]))
        features[utterance_id] = recogniser.gmms.select_states(path).sample_frames(1, rng)
        utterances.append(TranscribedUtterance(utterance_id, phones, len(path)))
    return utterances, features


def train_from_flat_start(template, utterances, features, max_gaussians_per_state=1):
    flat_start = make_flat_start_model(template.front_end, template.phones)
    return ViterbiTrainer(utterances, features, max_gaussians_per_state).train_model(flat_start)


def test_flat_start_training_recovers_true_model(true_model):
    trained = train_from_flat_start(true_model, *sample_corpus(true_model, 300))
    assert_allclose(trained.gmms.means, true_model.gmms.means, atol=0.15)
    assert_allclose(trained.gmms.variances, true_model.gmms.variances, rtol=0.15)
    assert_allclose(trained.self_loop_probs, true_model.self_loop_probs, atol=0.04)


@pytest.mark.parametrize(("max_size", "size_tolerance"), [(3, 0), (32, 1)])
def test_mixture_size_is_limited_by_setting_and_frame_count(true_model, max_size, size_tolerance):
    utterances, features = sample_corpus(true_model, 50)
    trained = train_from_flat_start(true_model, utterances, features, max_size)
    frame_counts = accumulate_statistics(trained, utterances, features).state_frame_counts
    data_limits = frame_counts // TRAINING_OPTIONS.min_frames_per_gaussian
    assert 3 < data_limits.min() < data_limits.max() < 32
    assert_allclose(trained.gmms.sizes, np.minimum(data_limits, max_size), atol=size_tolerance)
    assert_allclose(np.bincount(trained.gmms.gaussian_states, trained.gmms.weights), 1, rtol=1e-5)


def test_unseen_phone_gets_global_gaussian(true_model):
    utterances, features = sample_corpus(true_model, 20)
    trained = train_from_flat_start(replace(true_model, phones=(*PHONES, "unseen")), utterances, features, 2)
    unseen_gmms = trained.gmms.select_states(trained.get_phone_states([4])[0])
    frames = np.concatenate(list(features.values()))
    assert_allclose(unseen_gmms.means, [frames.mean(axis=0)] * STATES_PER_PHONE, atol=1e-3)
    assert_allclose(unseen_gmms.variances, [frames.var(axis=0)] * STATES_PER_PHONE, rtol=1e-3)


def test_constant_frames_get_variance_floor(true_model):
    zero_variance_gmms = replace(true_model.gmms, variances=np.zeros_like(true_model.gmms.variances))
    utterances, features = sample_corpus(replace(true_model, gmms=zero_variance_gmms), 40)
    expected = TRAINING_OPTIONS.relative_variance_floor * np.concatenate(list(features.values())).var(axis=0)
    trained = train_from_flat_start(true_model, utterances, features)
    assert_allclose(trained.gmms.variances.min(axis=0), expected, rtol=1e-3)


def test_unalignable_utterance_is_reported_and_skipped(true_model, caplog):
    utterances, features = sample_corpus(true_model, 40)
    features["u7"] = features["u7"][:4]
    actual = train_from_flat_start(true_model, utterances, features)
    expected = train_from_flat_start(true_model, utterances[:7] + utterances[8:], features)
    assert "u7 cannot be aligned" in caplog.text
    assert_array_equal(actual.gmms.means, expected.gmms.means)


def test_training_fails_when_over_five_percent_are_unalignable(true_model):
    utterances, features = sample_corpus(true_model, 40)
    features |= {utterance_id: features[utterance_id][:4] for utterance_id in ("u1", "u2")}
    train_from_flat_start(true_model, utterances, features)
    with pytest.raises(PhonolidError, match=r"3 of 40 .* 5%"):
        train_from_flat_start(true_model, utterances, features | {"u3": features["u3"][:4]})


@pytest.mark.parametrize("pass_index", [0, -1], ids=["first pass", "last pass"])
def test_sharded_statistics_equal_unsharded_statistics(true_model, pass_index, tmp_path):
    training_pass = make_training_schedule(4)[pass_index]
    trainer = ViterbiTrainer(*sample_corpus(true_model, 30), 4)
    recogniser = trainer.train_model(make_flat_start_model(true_model.front_end, PHONES))
    for shard_index in range(8):
        trainer.accumulate_pass(recogniser, training_pass, shard_index, 8).write(tmp_path / f"{shard_index}.npz")
    first_shard, *other_shards = map(SufficientStatistics.read, tmp_path.iterdir())
    actual = sum(other_shards, first_shard)
    expected = trainer.accumulate_pass(recogniser, training_pass)
    assert_array_equal(actual.moments, expected.moments)
    assert_array_equal(actual.state_frame_counts, expected.state_frame_counts)
    assert_array_equal(actual.state_entry_counts, expected.state_entry_counts)
    assert actual.score == pytest.approx(expected.score)


def test_map_adaptation_matches_closed_form():
    relevance = 7
    prior = reference.make_random_recogniser(PHONES, np.random.default_rng(0))
    gmms = prior.gmms
    utterances, features = sample_corpus(prior, 5)
    features = {utterance_id: frames + np.float32(0.5) for utterance_id, frames in features.items()}
    frames = np.concatenate(list(features.values()))
    alignments = [
        align_utterance(prior, features[utterance.id], utterance.phones, gmms.allocate_scratch())
        for utterance in utterances
    ]
    states = np.concatenate([alignment.states for alignment in alignments])
    log_densities = reference.compute_weighted_log_densities(gmms, frames)
    posteriors = softmax(np.where(states[:, None] == gmms.gaussian_states, log_densities, -np.inf), axis=1)
    posteriors[posteriors <= MIN_RELATIVE_LIKELIHOOD * posteriors.max(axis=1, keepdims=True)] = 0
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    occupancies = posteriors.sum(axis=0)
    expected_means = (posteriors.T @ frames + relevance * gmms.means) / (occupancies + relevance)[:, None]
    expected_weights = occupancies + relevance * gmms.sizes[gmms.gaussian_states] * gmms.weights
    expected_weights /= np.bincount(gmms.gaussian_states, expected_weights)[gmms.gaussian_states]

    adapted, _ = adapt_recogniser(prior, utterances, features, relevance=relevance, passes=1)
    assert_allclose(adapted.gmms.means, expected_means, atol=1e-3)
    assert_allclose(adapted.gmms.weights, expected_weights, atol=1e-3)
    assert_array_equal(adapted.gmms.variances, gmms.variances)


def test_adaptation_rejects_zero_passes(true_model):
    with pytest.raises(InvalidArgumentError, match=r"passes .* got 0"):
        adapt_recogniser(true_model, *sample_corpus(true_model, 1), relevance=7, passes=0)


def test_mapped_phones_copy_states_of_their_substitutes():
    rng = np.random.default_rng(0)
    source = reference.make_random_recogniser(("sil", "a", "i", "s"), rng)
    frames = rng.normal(size=(4, 3))
    mapped = map_phone_set(source, ("sil", "i", "ʃ", "ai"), {"ʃ": ["ɕ", "s"]})
    # The diphthong takes the first and last state of its first vowel, and the last state of its second.
    source_hmm_states = [[0, 0, 0, 0], [1, 1, 1, 2], [2, 2, 2, 2]]
    source_phones = [[0, 2, 3, 1], [0, 2, 3, 1], [0, 2, 3, 2]]
    expected_emissions = source.compute_emissions(frames)[:, source_hmm_states, source_phones]
    assert_allclose(mapped.compute_emissions(frames), expected_emissions, rtol=QUANTISATION_RTOL)
    assert_array_equal(mapped.self_loop_probs, source.self_loop_probs[source_hmm_states, source_phones])


def test_phone_without_substitute_is_rejected(true_model):
    with pytest.raises(ModelError, match='"ʃ"'):
        map_phone_set(true_model, ("sil", "ʃ"), {})


def test_clustering_groups_perturbed_copies_of_each_phone():
    rng = np.random.default_rng(0)
    source = reference.make_random_recogniser(("sil", *"abcdef"), rng, dimension=8)
    inventories = ["abcd", "dbea", "fca"]
    recognisers = []
    for phones in inventories:
        recogniser = map_phone_set(source, ("sil", *phones), {})
        perturbed_means = rng.normal(recogniser.gmms.means, 0.2).astype(np.float32)
        recognisers.append(replace(recogniser, gmms=replace(recogniser.gmms, means=perturbed_means)))
    source_phones = np.array(list("".join(inventories)))

    tree = build_phone_tree(recognisers)
    units = cut_phone_tree(tree, 6)
    assert_array_equal(units[:, None] == units, source_phones[:, None] == source_phones)
    assert [len(set(cut_phone_tree(tree, unit_count))) for unit_count in range(1, 12)] == list(range(1, 12))
    with pytest.raises(InvalidArgumentError, match=r"12 units .* 11 phones"):
        cut_phone_tree(tree, 12)


def test_semi_tied_transform_diagonalises_all_covariances():
    rng = np.random.default_rng(0)
    mixing_matrix = np.eye(4) + rng.normal(0, 0.3, (4, 4))
    covariances = np.array([mixing_matrix @ np.diag(rng.uniform(0.1, 5, 4)) @ mixing_matrix.T for _ in range(12)])
    transform = estimate_semi_tied_transform(covariances, np.ones(12))
    assert_allclose(transform @ covariances @ transform.T * (1 - np.eye(4)), 0, atol=0.01)


def test_mmi_corrects_biased_mean():
    rng = np.random.default_rng(0)
    true_means = np.array([[30, 0, 10, 30, 2, 12, 30, 4, 14]], np.float32).T  # silence and two phones
    biased_means = true_means.copy()
    biased_means[4] += 0.8  # the middle state of "a", whose true mean is halfway between those of states 1 and 7
    gmms = DiagonalGmmSet(np.ones(9, int), np.ones(9, np.float32), biased_means, np.ones((9, 1), np.float32))
    recogniser = Recogniser(Mfcc(dimension=1), ("sil", "a", "b"), gmms, np.full((3, 3), 0.8))
    path = np.repeat([1, 4, 7, 2, 5, 8], 5)
    features = {str(index): rng.normal(true_means[path], 1).astype(np.float32) for index in range(200)}
    utterances = [TranscribedUtterance(utterance_id, np.array([0, 1, 2, 0]), len(path)) for utterance_id in features]
    means = train_mmi(recogniser, utterances, features, passes=5).gmms.means[:, 0]
    assert abs(means[4] - (means[1] + means[7]) / 2) < 0.5


def test_mmi_rejects_data_that_cannot_be_aligned(true_model):
    utterances, features = sample_corpus(true_model, 3)
    truncated_features = {utterance_id: frames[:4] for utterance_id, frames in features.items()}
    with pytest.raises(TrainingError, match="3 utterances"):
        train_mmi(true_model, utterances, truncated_features, passes=1)
