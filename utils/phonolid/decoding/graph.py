"""A back-off n-gram over phones or multi-phone units, compiled to arrays for the beam search.

An LM state is an n-gram history. A token enters an LM state when it starts the last unit of that history. The token
is therefore identified by its LM state and by a unit suffix: the phones of that unit which it has not yet finished.

A sparse LM state has arcs only for the units that the n-gram lists after its history, and backs off for the others.
A dense LM state has an arc for every unit, padded to whole SIMD vectors, and no back-off state.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.recogniser import SILENCE
from phonolid.kernels.simd import LANE_COUNT
from phonolid.lm.ngram import NGram
from phonolid.lm.sequences import UnitInventory

# The search is limited by memory latency, so all fields of an LM state share one record.
LM_STATE = np.dtype([("backoff_state", "i4"), ("backoff_score", "f4"), ("first_arc", "u4"), ("end_arc", "u4")])
NO_BACKOFF_STATE = -1


@dataclass(frozen=True)
class GraphOptions:
    """Options of `compile_lm_graph`. They affect speed and pruning, but not the score of a complete path.

    Attributes:
        max_units_per_dense_arc: An LM state becomes dense if it lists at least one in this many units.
        pushed_weight_fraction: The fraction of a state's largest gain over the lower-order model that weight
            pushing moves to its incoming arcs. It was selected on the tuning languages.
    """

    max_units_per_dense_arc: int = 16
    pushed_weight_fraction: float = 0.3


DEFAULT_GRAPH_OPTIONS = GraphOptions()


class UnitSuffixTable(NamedTuple):
    """Every non-empty suffix of every unit's pronunciation, and an optional silence after every unit.

    The suffixes are sorted by their phones and then by unit. Because SILENCE is phone 0, the suffix id of the silence
    after a unit equals the index of that unit. The unit SILENCE represents the start of the sentence.

    Attributes:
        phone_offsets: The id of the first suffix that starts with each phone, shape (phone_count + 1,).
        unit_start_suffixes: The id of the suffix that is each unit's whole pronunciation, shape (unit_count,).
        first_phones: The first phone of each suffix, shape (suffix_count,).
        lengths: The number of phones in each suffix, shape (suffix_count,).
        units: The unit of each suffix, shape (suffix_count,).
        next_suffixes: The id of each suffix without its first phone, shape (suffix_count,). For a one-phone suffix,
            it is suffix_count + unit at the end of a unit, and suffix_count + unit_count + unit after its silence.
    """

    phone_offsets: np.ndarray
    unit_start_suffixes: np.ndarray
    first_phones: np.ndarray
    lengths: np.ndarray
    units: np.ndarray
    next_suffixes: np.ndarray

    @classmethod
    def from_inventory(cls, inventory: UnitInventory) -> UnitSuffixTable:
        """Build the table for the units of `inventory`."""
        pronunciations = inventory.pronunciations
        unit_count = len(pronunciations)
        unit_suffixes = {
            (phones[start:], unit) for unit, phones in enumerate(pronunciations) for start in range(len(phones))
        }
        silence_suffixes = {((SILENCE,), unit) for unit in range(unit_count)}
        suffixes = sorted(unit_suffixes | silence_suffixes)
        empty_suffixes = [((), unit) for unit in range(unit_count)]
        suffix_ids = {suffix: suffix_id for suffix_id, suffix in enumerate([*suffixes, *empty_suffixes])}
        unit_start_suffixes = [suffix_ids[phones, unit] for unit, phones in enumerate(pronunciations)]
        next_suffixes = [
            suffix_ids[phones[1:], unit] + (unit_count if phones[0] == SILENCE else 0) for phones, unit in suffixes
        ]
        return cls(
            phone_offsets=np.array([*unit_start_suffixes[: len(inventory.phones)], len(suffixes)], np.uint32),
            unit_start_suffixes=np.array(unit_start_suffixes, np.uint32),
            first_phones=np.array([phones[0] for phones, _ in suffixes], np.uint32),
            lengths=np.array([len(phones) for phones, _ in suffixes], np.uint32),
            units=np.array([unit for _, unit in suffixes], np.uint32),
            next_suffixes=np.array(next_suffixes, np.uint32),
        )


class LmGraph(NamedTuple):
    """An n-gram as a weighted automaton. All scores are natural-log probabilities after weight pushing.

    Attributes:
        states: LM_STATE records: the empty history, followed by the other histories in order of increasing length.
        last_units: The last unit of each state's history, shape (state_count,).
        final_scores: log P(end of sentence | state), shape (state_count,).
        arc_units: The unit of each arc, shape (arc_count,).
        arc_scores: log P(unit | source state), shape (arc_count,).
        arc_targets: The target state of each arc, shape (arc_count,).
        start_state: The state of the sentence-start history.
    """

    states: np.ndarray
    last_units: np.ndarray
    final_scores: np.ndarray
    arc_units: np.ndarray
    arc_scores: np.ndarray
    arc_targets: np.ndarray
    start_state: int


def compile_lm_graph(ngram: NGram, options: GraphOptions = DEFAULT_GRAPH_OPTIONS) -> LmGraph:
    """Convert a back-off n-gram to an automaton.

    Args:
        ngram: A model whose words are the units, with SILENCE first.
        options: The amount of weight pushing, and the threshold for dense states.

    Returns:
        The automaton. It has no usable arcs for SILENCE, which the search handles separately.
    """
    # Number the empty history 0, and the n-grams of all orders from 1. N-gram i + 1 becomes arc i and, if it is
    # short enough to be a history, state i + 1.
    order_offsets = np.cumsum([0, 1, *map(len, ngram.keys)])
    max_history_length = max(1, ngram.order - 1)
    state_count = order_offsets[max_history_length + 1]
    lower_order_ids = np.concatenate(
        [order_offsets[length] + indices for length, indices in enumerate(ngram.suffix_indices)]
    )
    sources = np.concatenate(
        [order_offsets[length] + keys // ngram.vocabulary_size for length, keys in enumerate(ngram.keys)]
    )
    units = np.concatenate(ngram.keys) % ngram.vocabulary_size
    scores = np.concatenate(ngram.log_probs)
    targets = np.append(np.arange(1, state_count), lower_order_ids[state_count - 1 :])
    backoff_states = np.append(NO_BACKOFF_STATE, lower_order_ids[: state_count - 1])
    backoff_scores = np.concatenate([[0], *ngram.backoffs[:max_history_length]])

    # The look-ahead uses only bigrams. Weight pushing gives each longer history a potential, which is a fraction of
    # its largest gain over the lower order. The potential is added on entering the state and subtracted on leaving.
    potentials = np.zeros(state_count)
    is_above_bigram = sources >= order_offsets[2]
    gains = scores - scores[lower_order_ids - 1]
    np.maximum.at(potentials, sources[is_above_bigram], options.pushed_weight_fraction * gains[is_above_bigram])
    scores = scores + potentials[targets] - potentials[sources]
    backoff_scores = backoff_scores + potentials[backoff_states] - potentials

    is_final_arc = units == ngram.end_id
    final_scores = np.full(state_count, np.nan)
    final_scores[sources[is_final_arc]] = (scores - potentials[targets])[is_final_arc]
    for _ in range(max_history_length):
        final_scores = np.where(np.isnan(final_scores), backoff_scores + final_scores[backoff_states], final_scores)

    unit_count = len(ngram.words)
    is_speech_arc = (units > SILENCE) & (units < unit_count)
    arc_offsets = np.searchsorted(sources[is_speech_arc], np.arange(state_count + 1))
    states = np.rec.fromarrays([backoff_states, backoff_scores, arc_offsets[:-1], arc_offsets[1:]], LM_STATE)
    sparse_graph = LmGraph(
        states=states.view(LM_STATE, np.ndarray),
        last_units=np.append(SILENCE, units[: state_count - 1]),
        final_scores=final_scores,
        arc_units=units[is_speech_arc].astype(np.uint32),
        arc_scores=scores[is_speech_arc].astype(np.float32),
        arc_targets=targets[is_speech_arc].astype(np.uint32),
        start_state=1 + ngram.start_id,
    )
    return _expand_dense_states(sparse_graph, unit_count, options.max_units_per_dense_arc)


def _expand_dense_states(graph: LmGraph, unit_count: int, max_units_per_arc: int) -> LmGraph:
    """Give the empty history, and each state with many arcs, an arc for every unit.

    The dense arcs precede all sparse arcs, so that each dense state starts at a multiple of LANE_COUNT.
    """
    states = graph.states.copy()
    padded_unit_count = unit_count + -unit_count % LANE_COUNT
    arc_counts = (states["end_arc"] - states["first_arc"]).astype(int)
    is_dense = (arc_counts * max_units_per_arc >= unit_count) | (states["backoff_state"] == NO_BACKOFF_STATE)
    dense_states = np.flatnonzero(is_dense)
    dense_count = len(dense_states)
    dense_scores = np.zeros((dense_count, padded_unit_count), np.float32)
    dense_targets = np.zeros((dense_count, padded_unit_count), np.uint32)

    def copy_arcs(rows: np.ndarray, source_states: np.ndarray, backoff_sums: np.ndarray) -> None:
        """Copy the arcs of `source_states` to the dense `rows`, overwriting the arcs of their back-off states."""
        records = states[source_states]
        has_backoff = records["backoff_state"] != NO_BACKOFF_STATE
        if has_backoff.any():
            next_backoff_sums = backoff_sums + records["backoff_score"]
            copy_arcs(rows[has_backoff], records["backoff_state"][has_backoff], next_backoff_sums[has_backoff])
        record_indices = np.repeat(np.arange(len(records)), arc_counts[source_states])
        indices_in_state = np.arange(len(record_indices)) - np.searchsorted(record_indices, record_indices)
        arcs = records["first_arc"][record_indices] + indices_in_state
        cells = (rows[record_indices], graph.arc_units[arcs])
        dense_scores[cells] = graph.arc_scores[arcs] + backoff_sums[record_indices]
        dense_targets[cells] = graph.arc_targets[arcs]

    copy_arcs(np.arange(dense_count), dense_states, np.zeros(dense_count))
    dense_offsets = padded_unit_count * np.arange(dense_count)
    states["first_arc"] += dense_scores.size
    states["end_arc"] += dense_scores.size
    states["first_arc"][dense_states] = dense_offsets
    states["end_arc"][dense_states] = dense_offsets + padded_unit_count
    states["backoff_state"][dense_states] = NO_BACKOFF_STATE
    dense_units = np.tile(np.arange(padded_unit_count, dtype=np.uint32), dense_count)
    return graph._replace(
        states=states,
        arc_units=np.append(dense_units, graph.arc_units),
        arc_scores=np.append(dense_scores, graph.arc_scores),
        arc_targets=np.append(dense_targets, graph.arc_targets),
    )
