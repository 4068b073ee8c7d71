"""N-gram estimation, scoring and interpolation, and the ARPA format."""

import arpa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import reference
from phonolid.common.errors import ModelError, PhonolidError
from phonolid.lm.arpa import read_arpa, write_arpa
from phonolid.lm.ngram import NGramCounts, interpolate_models

WORDS = ("a", "tʃ", "a_tʃ", "unseen")
POOL = reference.make_random_sequences([0, 1, 2], 12, 7, np.random.default_rng(0))
TEST_SEQUENCES = reference.make_random_sequences([0, 1, 2, 3], 30, 7, np.random.default_rng(1))
FIRST_HALF_MASK = np.arange(len(POOL)) < 6
FRACTIONAL_WEIGHTS = np.linspace(0, 1.5, len(POOL))
ZERO_WEIGHTS = np.zeros(len(POOL))
ESTIMATORS = {
    "Witten-Bell": lambda counts: counts.estimate_model(FIRST_HALF_MASK),
    "pooled": lambda counts: counts.estimate_model(FIRST_HALF_MASK, 3.0),
    "fractional": lambda counts: counts.estimate_model(FRACTIONAL_WEIGHTS),
    "fractional and pooled": lambda counts: counts.estimate_model(FRACTIONAL_WEIGHTS, 3.0),
    "interpolated": lambda counts: interpolate_models(
        counts.estimate_model(FIRST_HALF_MASK), counts.estimate_model(~FIRST_HALF_MASK, 3.0)
    ),
    "empty": lambda counts: counts.estimate_model(ZERO_WEIGHTS),
    "empty and pooled": lambda counts: counts.estimate_model(ZERO_WEIGHTS, 3.0),
}
CORRUPT_BYTES = st.sampled_from(
    [b"", b"\n", b"\t", b"nan", b"-inf", b" <s>", b"\n\\2-grams:\n", b"\n\\end\\\n"]
) | st.binary(max_size=3)


@pytest.fixture(params=[(estimator, order) for estimator in ESTIMATORS for order in (1, 2, 3, 4)], ids=str)
def model(request):
    estimator, order = request.param
    return ESTIMATORS[estimator](NGramCounts(POOL, WORDS, order))


@pytest.fixture(scope="module")
def arpa_file(tmp_path_factory):
    """The path of a trigram ARPA file that tests may overwrite, and its original content."""
    path = tmp_path_factory.mktemp("arpa") / "lm.arpa"
    write_arpa(path, NGramCounts(POOL[:2], WORDS, 3).pooled_model)
    return path, path.read_bytes()


def test_probabilities_sum_to_one_for_every_history(model):
    compute_probability = reference.make_probability_function(model)
    for history in reference.enumerate_histories(model):
        assert sum(compute_probability(word, *history) for word in (*WORDS, "</s>")) == pytest.approx(1), history


def test_scores_match_independent_arpa_library(model, tmp_path):
    write_arpa(tmp_path / "lm.arpa", model)
    (reference_model,) = arpa.loads((tmp_path / "lm.arpa").read_text("utf-8"))
    sequences = [sequence for sequence in TEST_SEQUENCES if len(sequence)]  # That library rejects empty sentences.
    expected = [reference_model.log_s([WORDS[word] for word in sequence]) * np.log(10) for sequence in sequences]
    assert_allclose(model.score_sequences(sequences), expected, atol=1e-4)


def test_model_round_trips_through_arpa(model, tmp_path):
    write_arpa(tmp_path / "lm.arpa", model)
    loaded = read_arpa(tmp_path / "lm.arpa")
    assert (loaded.words, loaded.order) == (WORDS, model.order)
    assert_allclose(loaded.score_sequences(TEST_SEQUENCES), model.score_sequences(TEST_SEQUENCES), atol=1e-4)


def test_witten_bell_matches_worked_example():
    # "a b" and "a a" have 6 tokens of 3 types. The uniform prior is over a, b, c and </s>.
    unigram_counts = {"a": 3, "b": 1, "c": 0, "</s>": 2}
    unigrams = {word: (count + 3 / 4) / 9 for word, count in unigram_counts.items()}
    # <s> is followed by 2 tokens of 1 type, a by 3 tokens of 3 types, b by 1 token, and c by none.
    expected_a_b = (2 + unigrams["a"]) / 3 * (1 + 3 * unigrams["b"]) / 6 * (1 + unigrams["</s>"]) / 2
    expected_b_c = (0 + unigrams["b"]) / 3 * (0 + unigrams["c"]) / 2 * unigrams["</s>"]
    expected_empty = (0 + unigrams["</s>"]) / 3
    model = NGramCounts([np.array([0, 1]), np.array([0, 0])], "abc", 2).pooled_model
    log_probs = model.score_sequences([np.array([0, 1]), np.array([1, 2]), np.array([], int)])
    assert_allclose(np.exp(log_probs), [expected_a_b, expected_b_c, expected_empty])


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_witten_bell_ignores_sequences_with_zero_weight(order):
    masked_model = NGramCounts(POOL, WORDS, order).estimate_model(FIRST_HALF_MASK)
    subset_model = NGramCounts(POOL[:6], WORDS, order).pooled_model
    assert_allclose(masked_model.score_sequences(TEST_SEQUENCES), subset_model.score_sequences(TEST_SEQUENCES))


def test_interpolation_averages_listed_bigram():
    counts = NGramCounts(POOL, WORDS, 2)
    models = [counts.estimate_model(FIRST_HALF_MASK), counts.estimate_model(~FIRST_HALF_MASK)]
    probs = [reference.make_probability_function(model)("a", "tʃ") for model in models]
    actual = reference.make_probability_function(interpolate_models(*models))("a", "tʃ")
    assert actual == pytest.approx(np.mean(probs))


def test_order_may_exceed_length_of_every_sequence(tmp_path):
    sequences = [np.array([0])]
    write_arpa(tmp_path / "lm.arpa", NGramCounts(sequences, WORDS, 5).pooled_model)
    expected = NGramCounts(sequences, WORDS, 3).pooled_model.score_sequences(TEST_SEQUENCES)
    assert_allclose(read_arpa(tmp_path / "lm.arpa").score_sequences(TEST_SEQUENCES), expected, atol=1e-4)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 40), CORRUPT_BYTES), max_size=3))
def test_corrupt_file_gives_usable_model_or_phonolid_error(arpa_file, edits):
    path, content = arpa_file
    for offset_per_mille, deleted_length, replacement in edits:
        start = offset_per_mille * len(content) // 1000
        content = content[:start] + replacement + content[start + deleted_length :]
    path.write_bytes(content)
    try:
        model = read_arpa(path)
    except PhonolidError as error:
        assert str(path) in str(error)
    else:
        assert np.isfinite(model.score_sequences([np.arange(len(model.words))])).all()


def test_truncated_file_raises_model_error(arpa_file):
    path, content = arpa_file
    path.write_bytes(content[: content.index(b"\\3-grams")])
    with pytest.raises(ModelError, match="truncated"):
        read_arpa(path)
