"""The phone loop, the constrained search and the forward–backward pass, compared with exhaustive enumeration."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import reference
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Transitions
from phonolid.corpus import Utterance
from phonolid.decoding.archive import read_decodings, write_decodings
from phonolid.decoding.constrained import ConstrainedDecoder, SearchGraph
from phonolid.decoding.graph import NO_BACKOFF_STATE, GraphOptions
from phonolid.decoding.lookahead import MAX_SPAN_FRAMES, LookaheadModel, LookaheadTable, PackedHmms, compute_lookahead
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.posteriors import compute_expected_bigram_counts
from phonolid.decoding.result import Decoding
from phonolid.lm.ngram import NGramCounts
from phonolid.lm.sequences import UnitInventory

PHONES = ("sil", "a", "b")
PHONE_INVENTORY = UnitInventory(PHONES)
SEQUENCE_INVENTORY = UnitInventory(PHONES, ((1, 2, 2), (2, 1)))
SHARED_PREFIX_INVENTORY = UnitInventory(PHONES, ((1, 2, 1), (1, 2, 2), (1, 2), (1, 1)))
UNLIMITED_BEAM = 1e6


@pytest.fixture(
    params=[PHONE_INVENTORY, SEQUENCE_INVENTORY, SHARED_PREFIX_INVENTORY],
    ids=["phones", "sequences", "shared prefixes"],
)
def inventory(request):
    return request.param


def make_random_emissions(frame_count, rng):
    return rng.normal(-50, 3, (frame_count, STATES_PER_PHONE, len(PHONES))).astype(np.float32)


def make_short_phone_emissions(frame_count, rng):
    """Return emissions that favour one frame per state, so that paths are long enough to use long histories."""
    emissions = make_random_emissions(frame_count, rng)
    phones = rng.integers(len(PHONES), size=frame_count // STATES_PER_PHONE)
    frames = np.arange(len(phones) * STATES_PER_PHONE)
    emissions[frames, frames % STATES_PER_PHONE, np.repeat(phones, STATES_PER_PHONE)] += 6
    return emissions


def make_random_decoder(inventory, rng, *, order, beam=UNLIMITED_BEAM, pool_weight=0):
    """Return a decoder whose n-gram is estimated from only 5 sequences, so that it often backs off."""
    sequences = reference.make_random_sequences(np.arange(1, len(inventory.names)), 8, 6, rng)
    ngram = NGramCounts(sequences, inventory.names, order).estimate_model(np.arange(8) < 5, pool_weight)
    recogniser = reference.make_random_recogniser(PHONES, rng, penalty=rng.uniform(0, 3))
    return ConstrainedDecoder(recogniser, SearchGraph(inventory, ngram), beam)


def rescore_decoding(emissions, self_loop_probs, decoding, inventory):
    """Return the acoustic score of the best alignment that has the units and boundaries of `decoding`."""
    unit_emissions = np.split(emissions, decoding.end_frames[:-1])
    return sum(
        reference.find_best_alignment(segment, self_loop_probs, inventory.pronunciations[unit])[0]
        for segment, unit in zip(unit_emissions, decoding.units, strict=True)
    )


def assert_beam_finds_best_path(decoder, emissions):
    pruned, _ = decoder(emissions, 1)
    unpruned, _ = replace(decoder, beam=UNLIMITED_BEAM)(emissions, 1)
    assert_equal(vars(pruned), vars(unpruned))


@pytest.mark.parametrize("frame_count", [3, 5, 6, 10, 13])
@pytest.mark.parametrize("penalty", [0, 4])
def test_phone_loop_finds_best_path(frame_count, penalty):
    rng = np.random.default_rng(frame_count)
    for _ in range(4):
        emissions = make_random_emissions(frame_count, rng)
        self_loop_probs = rng.uniform(0.1, 0.9, (STATES_PER_PHONE, len(PHONES)))
        decoding = decode_phone_loop(emissions, Transitions.from_self_loop_probs(self_loop_probs), penalty)
        expected_phones, expected_score = reference.find_best_phone_sequence(emissions, self_loop_probs, penalty)
        assert tuple(decoding.units) == expected_phones
        assert decoding.frames == frame_count
        assert decoding.acoustic_score == pytest.approx(expected_score, abs=1e-3)
        path_score = rescore_decoding(emissions, self_loop_probs, decoding, PHONE_INVENTORY)
        assert path_score == pytest.approx(expected_score, abs=1e-3)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("pool_weight", [0, 2.0], ids=["Witten-Bell", "pooled"])
def test_unpruned_constrained_search_finds_best_path(inventory, order, pool_weight):
    rng = np.random.default_rng([order, int(pool_weight)])
    for frame_count in (4, 10, 13, 15):
        decoder = make_random_decoder(inventory, rng, order=order, pool_weight=pool_weight)
        emissions = make_short_phone_emissions(frame_count, rng)
        lm_weight = rng.uniform(0.5, 3)
        decoding, log_prob = decoder(emissions, lm_weight)
        expected_units, expected_score, expected_log_prob = reference.find_best_unit_sequence(
            emissions, decoder.recogniser, inventory, decoder.graph.ngram, lm_weight
        )
        assert_equal(inventory.convert_to_phones(decoding.units), inventory.convert_to_phones(expected_units))
        assert decoding.acoustic_score == pytest.approx(expected_score, abs=2e-3)
        assert log_prob == pytest.approx(expected_log_prob, abs=2e-3)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_reported_scores_match_returned_path(inventory, order):
    rng = np.random.default_rng(order)
    decoder = make_random_decoder(inventory, rng, order=order)
    emissions = make_short_phone_emissions(150, rng)
    decoding, log_prob = decoder(emissions, 1.5)
    assert decoding.frames == 150
    assert 0 < np.sum(decoding.units == SILENCE) < len(decoding.units)
    assert log_prob == pytest.approx(decoder.graph.ngram.score_sequences([decoding.spoken])[0])
    expected_score = rescore_decoding(emissions, decoder.recogniser.self_loop_probs, decoding, inventory)
    assert decoding.acoustic_score == pytest.approx(expected_score, abs=0.01)


def test_very_narrow_beam_still_returns_complete_path(inventory):
    rng = np.random.default_rng(0)
    decoder = make_random_decoder(inventory, rng, order=3, beam=0.5)
    for frame_count in range(3, 18):
        emissions = make_short_phone_emissions(frame_count, rng)
        decoding, _ = decoder(emissions, 1.5)
        assert decoding.frames == frame_count
        upper_bound = rescore_decoding(emissions, decoder.recogniser.self_loop_probs, decoding, inventory)
        assert decoding.acoustic_score <= upper_bound + 0.01


@pytest.mark.parametrize("frame_count", [0, 2])
def test_input_shorter_than_one_phone_gives_empty_decoding(frame_count):
    rng = np.random.default_rng(0)
    decoder = make_random_decoder(PHONE_INVENTORY, rng, order=2, beam=10)
    emissions = make_random_emissions(frame_count, rng)
    for decoding in (decoder(emissions, 1)[0], decode_phone_loop(emissions, decoder.recogniser.transitions, 0)):
        assert (len(decoding.units), decoding.frames, decoding.acoustic_score) == (0, 0, 0)


@pytest.mark.parametrize(("frame_count", "states_per_phone"), [(1, 1), (5, 1), (3, 3), (9, 3)])
def test_expected_bigram_counts_match_path_enumeration(frame_count, states_per_phone):
    rng = np.random.default_rng(0)
    likelihoods = rng.random((frame_count, states_per_phone, 3))
    self_loop_probs = rng.uniform(0.1, 0.7, (states_per_phone, 3))
    (actual,) = compute_expected_bigram_counts(likelihoods, self_loop_probs, [slice(None)])
    assert_allclose(actual, reference.compute_expected_bigram_counts(likelihoods, self_loop_probs), rtol=1e-4)


def test_decodings_round_trip_through_shards_and_are_written_as_ctm(tmp_path):
    shards = {
        "one": {"ñ1": Decoding(np.array([0, 2, 1]), np.array([7, 10, 125]), -9.5), "short": Decoding.empty()},
        "none": {},
        "two": {"u2": Decoding(np.array([1]), np.array([3]), -1.25)},
    }
    channels = {"u2": 2}
    for shard_name, decodings in shards.items():
        (tmp_path / shard_name).mkdir()
        utterances = [Utterance(name, "a.wav", "eu", channel=channels.get(name)) for name in decodings]
        write_decodings(tmp_path / shard_name / "all", decodings, PHONES, utterances)
    actual = read_decodings([tmp_path / shard_name for shard_name in shards], "all")
    assert_equal(
        {name: vars(decoding) for name, decoding in actual.items()},
        {name: vars(decoding) for decodings in shards.values() for name, decoding in decodings.items()},
    )
    assert (tmp_path / "one/all.ctm").read_text("utf-8") == "ñ1 1 0.00 0.07 sil\nñ1 1 0.07 0.03 b\nñ1 1 0.10 1.15 a\n"
    assert (tmp_path / "two/all.ctm").read_text("utf-8") == "u2 2 0.00 0.03 a\n"


def test_phone_bonus_adds_phones_and_is_excluded_from_acoustic_score():
    rng = np.random.default_rng(0)
    recogniser = reference.make_random_recogniser(PHONES, rng, penalty=1.0)
    ngram = NGramCounts(reference.make_random_sequences([1, 2], 30, 6, rng), PHONES, 2).pooled_model
    emissions = rng.normal(-50, 1, (30, STATES_PER_PHONE, len(PHONES))).astype(np.float32)
    decoder = ConstrainedDecoder(recogniser, SearchGraph(PHONE_INVENTORY, ngram), UNLIMITED_BEAM)
    without_bonus, _ = decoder(emissions, 3)
    with_bonus, _ = replace(decoder, phone_bonus=9)(emissions, 3)
    assert len(without_bonus.spoken) < len(with_bonus.spoken) == 10

    # Ten phones in 30 frames spend one frame in each state.
    states = recogniser.get_phone_states(with_bonus.units).ravel()
    log_likelihoods = emissions.reshape(30, -1)[np.arange(30), states]
    transition_scores = recogniser.transitions.forward_log_probs.ravel()[states]
    assert with_bonus.acoustic_score == pytest.approx((log_likelihoods + transition_scores).sum(), abs=0.01)


def test_lookahead_equals_backward_viterbi_score_under_bigram(inventory):
    frame_count = 11
    lm_weight = 2
    silence_penalty = 3
    rng = np.random.default_rng(0)
    decoder = make_random_decoder(inventory, rng, order=2)
    emissions = make_short_phone_emissions(frame_count, rng)
    graph = decoder.graph
    transitions = decoder.recogniser.transitions
    compute_probability = reference.make_probability_function(graph.ngram)

    @cache
    def compute_backward_score(frame, state, phones, unit):
        """Return the best score from `state` of `phones[0]`, where `phones` are the unfinished phones of `unit`."""
        phone = phones[0]
        history = "<s>" if unit == SILENCE else inventory.names[unit]
        emission = emissions[frame, state, phone]
        forward_log_prob = transitions.forward_log_probs[state, phone]
        is_last_state = state == STATES_PER_PHONE - 1
        if frame == frame_count - 1:
            if not is_last_state or len(phones) > 1:
                return -np.inf
            return emission + forward_log_prob + lm_weight * np.log(compute_probability("</s>", history))

        if not is_last_state:
            successor_scores = [compute_backward_score(frame + 1, state + 1, phones, unit)]
        elif len(phones) > 1:
            successor_scores = [compute_backward_score(frame + 1, 0, phones[1:], unit)]
        else:
            successor_scores = [
                lm_weight * np.log(compute_probability(inventory.names[next_unit], history))
                + compute_backward_score(frame + 1, 0, inventory.pronunciations[next_unit], next_unit)
                for next_unit in range(SILENCE + 1, len(inventory.names))
            ]
            if phone != SILENCE:
                successor_scores.append(compute_backward_score(frame + 1, 0, (SILENCE,), unit) - silence_penalty)
        self_loop_log_prob = transitions.self_loop_log_probs[state, phone]
        loop_score = self_loop_log_prob + compute_backward_score(frame + 1, state, phones, unit)
        return emission + max(loop_score, forward_log_prob + max(successor_scores))

    expected = np.empty((frame_count, len(inventory.names), STATES_PER_PHONE))
    for frame, unit, state in np.ndindex(expected.shape):
        expected[frame, unit, state] = compute_backward_score(frame, state, inventory.pronunciations[unit], unit)

    table = LookaheadTable.allocate(frame_count, graph.suffixes, graph.bigrams)
    model = LookaheadModel(graph.bigrams, np.float32(lm_weight), np.float32(silence_penalty))
    compute_lookahead(table, PackedHmms.from_emissions(emissions, transitions), graph.suffixes, model)
    actual = table.state_scores[:-1, graph.suffixes.unit_start_suffixes, :STATES_PER_PHONE]
    assert_allclose(actual.clip(min=-1e6), expected.clip(min=-1e6), atol=1e-3)


def test_narrowest_beam_finds_best_path_under_bigram(inventory):
    """The look-ahead is exact for a bigram."""
    rng = np.random.default_rng(0)
    decoder = make_random_decoder(inventory, rng, order=2, beam=0.1)
    assert_beam_finds_best_path(decoder, make_short_phone_emissions(600, rng))


@pytest.mark.parametrize("order", [2, 3, 4])
def test_sparse_and_dense_lm_states_give_same_path(order):
    rng = np.random.default_rng(order)
    decoder = make_random_decoder(SHARED_PREFIX_INVENTORY, rng, order=order, pool_weight=2.0)
    emissions = make_short_phone_emissions(300, rng)
    paths = []
    dense_state_counts = []
    for max_units_per_arc in (0, 2, 1000):  # Dense are: only the empty history, some states, all states with arcs.
        options = GraphOptions(max_units_per_dense_arc=max_units_per_arc)
        graph = SearchGraph(SHARED_PREFIX_INVENTORY, decoder.graph.ngram, options)
        dense_state_counts.append(np.sum(graph.lm_graph.states["backoff_state"] == NO_BACKOFF_STATE))
        decoding, _ = replace(decoder, graph=graph)(emissions, 1.5)
        paths.append(decoding.units.tolist())
    assert 1 == dense_state_counts[0] < dense_state_counts[2]
    assert paths[0] == paths[1] == paths[2]


@pytest.mark.parametrize("frame_count", [MAX_SPAN_FRAMES, MAX_SPAN_FRAMES + 1, 2 * MAX_SPAN_FRAMES + 50])
def test_beam_keeps_best_path_across_lookahead_spans(frame_count):
    rng = np.random.default_rng(0)
    decoder = make_random_decoder(SEQUENCE_INVENTORY, rng, order=3, beam=15)
    assert_beam_finds_best_path(decoder, make_short_phone_emissions(frame_count, rng))


def test_lookahead_keeps_best_path_that_starts_outside_beam():
    decoder = make_random_decoder(PHONE_INVENTORY, np.random.default_rng(0), order=2, beam=10)
    emissions = np.full((6, STATES_PER_PHONE, len(PHONES)), -500, np.float32)
    emissions[:, :-1, PHONES.index("a")] = 0  # "a" has the best partial scores, but its last state is very unlikely.
    emissions[:, :, PHONES.index("b")] = -30
    decoding, _ = decoder(emissions, 1)
    assert set(decoding.units) == {PHONES.index("b")}
