"""Expansion of an LM state into the arcs that are within the beam at the current frame.

Many LM states have the same back-off state. Each back-off state is therefore expanded once per frame, for the best
token that reaches it, and its candidate arcs are cached for all other tokens.

Array indices are cast to unsigned integers, which removes numba's check for negative indices.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from phonolid.acoustic.gmm import LOG_ZERO
from phonolid.decoding.graph import LmGraph
from phonolid.kernels.jit import kernel, kernel_part
from phonolid.kernels.simd import LANE_COUNT, broadcast, compare_ge_mask, load, prefetch

# `score` is the weighted LM score, including back-off weights. `score_with_lookahead` adds the unit's look-ahead.
ARC_CANDIDATE = np.dtype([("unit", "u4"), ("target_state", "u4"), ("score", "f4"), ("score_with_lookahead", "f4")])
# An entry is valid if `frame_stamp` is the current frame plus one. `best_score` is that of the best token which backs
# off to the state, and the other two fields delimit the state's range in the array of candidates.
BACKOFF_ENTRY = np.dtype(
    [("frame_stamp", "i4"), ("best_score", "f4"), ("first_candidate", "u4"), ("end_candidate", "u4")]
)


class BackoffCache(NamedTuple):
    """The back-off states that tokens reach in the current frame.

    Attributes:
        entries: One BACKOFF_ENTRY for each LM state.
        marked_states: A buffer for the indices of the reached states, in increasing order.
    """

    entries: np.ndarray
    marked_states: np.ndarray


@kernel
def allocate_backoff_cache(state_count: int) -> BackoffCache:
    """Return an empty cache for a graph with `state_count` LM states."""
    return BackoffCache(np.zeros(state_count, BACKOFF_ENTRY), np.empty(state_count, np.uint32))


@kernel_part
def mark_backoff_states(
    graph: LmGraph, cache: BackoffCache, lm_weight: np.float32, tokens: np.ndarray, frame: int
) -> int:
    """Record in `cache` each state on the back-off paths of `tokens`, with the best score that reaches it.

    Returns:
        The number of states in `cache.marked_states`. They are sorted, so shorter histories come first.
    """
    marked_count = 0
    frame_stamp = frame + 1
    for token in tokens:
        state = graph.states[token.lm_state]
        score = token.score
        prefetch(graph.arc_units, state.first_arc)
        prefetch(graph.arc_scores, state.first_arc)
        prefetch(graph.arc_targets, state.first_arc)
        while state.backoff_state >= 0:
            backoff_state = np.uint32(state.backoff_state)
            score = score + lm_weight * state.backoff_score
            state = graph.states[backoff_state]
            entry = cache.entries[backoff_state]
            if entry.frame_stamp != frame_stamp:
                entry.frame_stamp = frame_stamp
                entry.best_score = LOG_ZERO
                index = marked_count  # One step of an insertion sort.
                while index and cache.marked_states[index - 1] > backoff_state:
                    cache.marked_states[index] = cache.marked_states[index - 1]
                    index -= 1
                cache.marked_states[index] = backoff_state
                marked_count += 1
            if score <= entry.best_score:
                break
            entry.best_score = score
    return marked_count


@kernel_part
def expand_arcs(
    graph: LmGraph,
    cache: BackoffCache,
    lm_weight: np.float32,
    entry_lookahead: np.ndarray,
    lm_state: int,
    threshold: np.float32,
    candidates: np.ndarray,
    candidate_count: int,
) -> int:
    """Append the arcs of `lm_state` whose score with look-ahead is at least `threshold` to `candidates`.

    Args:
        graph: The language model.
        cache: The back-off state of `lm_state` must already have been expanded in this frame.
        lm_weight: The scale of the LM scores.
        entry_lookahead: The look-ahead of entering each unit in this frame, shape (padded_unit_count,).
        lm_state: The index of the state to expand.
        threshold: The pruning cutoff minus the score of the token.
        candidates: A buffer of ARC_CANDIDATE records.
        candidate_count: The number of records that are already in use.

    Returns:
        The new number of records in use.
    """
    state = graph.states[lm_state]
    arc_units = graph.arc_units
    arc_scores = graph.arc_scores
    for first_arc in range(state.first_arc, state.end_arc, LANE_COUNT):
        # Few arcs pass the threshold. A bit mask avoids a branch per arc, which would often be mispredicted.
        in_beam_mask = 0
        if state.backoff_state < 0:  # A dense state, whose arcs are in unit order.
            lm_scores = broadcast(lm_weight) * load(arc_scores, first_arc // LANE_COUNT)
            totals = lm_scores + load(entry_lookahead, (first_arc - state.first_arc) // LANE_COUNT)
            in_beam_mask = compare_ge_mask(totals, broadcast(threshold))
        else:
            for lane in range(min(LANE_COUNT, state.end_arc - first_arc)):
                arc = np.uint64(first_arc + lane)
                in_beam_mask |= int(lm_weight * arc_scores[arc] + entry_lookahead[arc_units[arc]] >= threshold) << lane
        while in_beam_mask:
            arc = np.uint64(first_arc + trailing_zeros(in_beam_mask))
            in_beam_mask &= in_beam_mask - 1
            candidate = candidates[np.uint64(candidate_count)]
            unit = arc_units[arc]
            target_state = graph.arc_targets[arc]
            score = lm_weight * arc_scores[arc]
            candidate.unit = unit
            candidate.target_state = target_state
            candidate.score = score
            candidate.score_with_lookahead = candidate.score + entry_lookahead[candidate.unit]
            candidate_count += 1
    if state.backoff_state < 0:
        return candidate_count

    entry = cache.entries[np.uint32(state.backoff_state)]
    backoff_score = lm_weight * state.backoff_score
    for index in range(entry.first_candidate, entry.end_candidate):
        cached = candidates[index]
        if cached.score_with_lookahead + backoff_score >= threshold:
            is_unlisted = True  # The back-off path applies only to units for which the state has no arc.
            for listed_arc in range(state.first_arc, state.end_arc):
                is_unlisted &= arc_units[listed_arc] != cached.unit
            # The record is always written, to avoid a branch. It is kept only if the count is incremented.
            candidate = candidates[np.uint64(candidate_count)]
            unit = cached.unit
            target_state = cached.target_state
            score = cached.score + backoff_score
            candidate.unit = unit
            candidate.target_state = target_state
            candidate.score = score
            candidate.score_with_lookahead = cached.score_with_lookahead + backoff_score
            candidate_count += is_unlisted
    return candidate_count


@kernel_part
def expand_backoff_states(
    graph: LmGraph,
    cache: BackoffCache,
    lm_weight: np.float32,
    marked_count: int,
    entry_lookahead: np.ndarray,
    cutoff: np.float32,
    candidates: np.ndarray,
) -> int:
    """Expand the first `marked_count` states of `cache.marked_states` into the start of `candidates`.

    Returns:
        The number of candidates written.
    """
    candidate_count = 0
    for lm_state in cache.marked_states[:marked_count]:
        entry = cache.entries[lm_state]
        entry.first_candidate = candidate_count
        threshold = cutoff - entry.best_score
        candidate_count = expand_arcs(
            graph, cache, lm_weight, entry_lookahead, lm_state, threshold, candidates, candidate_count
        )
        entry.end_candidate = candidate_count
    return candidate_count
