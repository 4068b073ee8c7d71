"""The papers' systems on neural recognisers and on lattices, and the pooling of language pairs."""

from dataclasses import replace

import numpy as np
import pytest

from phonolid.acoustic.mapped_recogniser import MappedRecogniser, assign_source_phones
from phonolid.common.errors import ModelError
from phonolid.frontend.store import FeatureStore, write_network_outputs
from phonolid.lm.expected_counts import ExpectedBigramCounts, score_expected_counts
from phonolid.scoring.pooling import apply_holm_correction, pool_pair_trials
from phonolid.scoring.trials import Trials
from reference import make_random_recogniser


def test_mapped_recogniser_gives_each_state_its_source_phones_scaled_score():
    rng = np.random.default_rng(0)
    source = make_random_recogniser(("sil", "a", "i", "u"), rng)
    source_phone_ids = assign_source_phones([["sil"], ["i"], ["a", "i"]], source.phones)
    recogniser = MappedRecogniser(
        source, "embedded", ("sil", "i", "ai"), source_phone_ids, np.array([0, 0, -1.0]), 4.0, 0.0
    )
    features = rng.normal(size=(7, 3)).astype(np.float32)
    source_emissions = source.compute_emissions(features)
    expected = 4 * (source_emissions - source_emissions.max(axis=(1, 2), keepdims=True))

    emissions = recogniser.compute_emissions(features)
    np.testing.assert_allclose(emissions[:, :, :2], expected[:, :, [0, 2]], atol=1e-4)
    np.testing.assert_allclose(emissions[:, :, 2], expected[:, [0, 1, 2], [1, 1, 2]] - 1, atol=1e-4)
    assert recogniser.compute_emissions(features[:0]).shape == (0, 3, 3)


def test_stored_network_outputs_are_refused_by_other_recognisers(tmp_path):
    outputs = np.arange(10, dtype=np.float32).reshape(2, 5)
    write_network_outputs(tmp_path, "embedded", [("empty", outputs[:0]), ("a", outputs)])
    store = FeatureStore([tmp_path])
    np.testing.assert_array_equal(store["a"], outputs)
    store.check_front_end("embedded")
    with pytest.raises(ModelError, match=r"whisper.*embedded"):
        store.check_front_end("whisper")
    with pytest.raises(ModelError, match="embedded"):
        _ = store.front_end


def test_expected_counts_give_fractional_witten_bell_probabilities():
    counts = np.array([[[0.5, 3], [0, 0]], [[9, 9], [9, 9]]], np.float32)
    model = ExpectedBigramCounts(counts, ["a", "b"]).estimate_model(np.array([1.0, 0.0]))
    type_count = 0.5 + 1
    unigram_prob = (3 + type_count / 3) / (3.5 + type_count)  # The prior is uniform over a, b and the sentence end.
    expected_prob = (3 + type_count * unigram_prob) / (3.5 + type_count)
    (score,) = score_expected_counts([model], np.array([[[0, 2], [0, 0]]]))
    assert score == pytest.approx([2 * np.log(expected_prob)])


@pytest.mark.parametrize("pool_weight", [0, 5])
def test_expected_count_models_are_normalised(pool_weight):
    counts = np.random.default_rng(0).exponential(size=(6, 3, 3)).astype(np.float32)
    model = ExpectedBigramCounts(counts, "abc").estimate_model(np.arange(6.0) % 2, pool_weight)
    end_probs = np.exp(model.backoffs[0][:3] + model.log_probs[0][model.end_id])
    np.testing.assert_allclose(np.exp(model.log_probs[1]).reshape(3, 3).sum(axis=1) + end_probs, 1)


def test_repeating_utterances_in_another_pair_adds_no_evidence():
    labels = np.zeros(8, int)
    names = [f"utterance{index}" for index in range(8)]
    correct = Trials(
        "a", "plain", "utterance", ("eu", "es"), names, [[name] for name in names], labels, np.eye(2)[labels]
    )
    incorrect = replace(correct, scores=np.eye(2)[[1, 1, 1, 0, 0, 0, 0, 0]])
    pooled_correct, pooled_incorrect = (
        pool_pair_trials([replace(trials, languages=("eu", other)) for other in ("es", "fr", "de")])
        for trials in (correct, incorrect)
    )
    trial_count, change, p_value = pooled_correct.compare_with(pooled_incorrect)
    assert (trial_count, change.value) == (24, 37.5)
    assert p_value == pytest.approx(2 / 2**3, abs=0.02)


def test_holm_correction():
    np.testing.assert_allclose(apply_holm_correction([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])
    assert len(apply_holm_correction([])) == 0
