"""The token-passing kernel of the constrained search.

In each frame it advances all active phone HMMs, collects the tokens that exit them, and passes each token to the next
phone of its unit, to an optional silence, or to the first phone of another unit. A token is pruned if its estimated
total score, which is its score plus its look-ahead, is below the cutoff.

Array indices are cast to unsigned integers, which removes numba's check for negative indices.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from phonolid.acoustic.gmm import LOG_ZERO
from phonolid.acoustic.recogniser import SILENCE
from phonolid.decoding.graph import LmGraph, UnitSuffixTable
from phonolid.decoding.lookahead import (
    EXIT_LANE,
    LookaheadModel,
    LookaheadTable,
    PackedHmms,
    compute_lookahead,
    compute_lookahead_span,
)
from phonolid.decoding.successors import (
    ARC_CANDIDATE,
    allocate_backoff_cache,
    expand_arcs,
    expand_backoff_states,
    mark_backoff_states,
)
from phonolid.kernels.float4 import broadcast_float4, load_float4, rotate_right
from phonolid.kernels.jit import kernel, kernel_part
from phonolid.kernels.simd import compare_ge_mask, maximum, prefetch, reduce_max, select_greater, store

# `lm_state` and `slot` identify an active HMM. The slot is the length of the suffix, or 0 for the optional silence.
HMM_KEY = np.dtype([("lm_state", "u4"), ("slot", "u4"), ("suffix", "u4"), ("phone", "u4")])
# A backpointer is the index of the TRACEBACK_ENTRY of the previous unit.
TOKEN = np.dtype([("lm_state", "u4"), ("suffix", "u4"), ("score", "f4"), ("backpointer", "i4")])
# The end of a unit, which is the last unit of `lm_state`. A silence is recorded with state 0, the empty history.
TRACEBACK_ENTRY = np.dtype([("backpointer", "i4"), ("lm_state", "u4"), ("end_frame", "i4")])

_BITS_PER_MASK = 64


class _ActiveHmms(NamedTuple):
    """The active phone HMMs, which occupy the first rows of these arrays.

    Attributes:
        keys: HMM_KEY records, shape (capacity,).
        scores: The score of the token in each HMM state, shape (capacity, 4).
        backpointers: The int32 backpointer of the token in each HMM state, shape (capacity, 4).
        exit_masks: One bit per row, set if the token in EXIT_LANE is within the beam.
        pruned_masks: One bit per row, set if no emitting state is within the beam.
        row_indices: The row of each key, shape (lm_state_count, slot_count). It is never initialised or cleared,
            so an element is valid only if that row is active and has the same key.
    """

    keys: np.ndarray
    scores: np.ndarray
    backpointers: np.ndarray
    exit_masks: np.ndarray
    pruned_masks: np.ndarray
    row_indices: np.ndarray


@kernel
def _allocate_active_hmms(lm_state_count: int, slot_count: int) -> _ActiveHmms:
    """Allocate a row for every possible key. Only the pages that the search touches consume physical memory."""
    capacity = lm_state_count * slot_count
    scores = np.empty((capacity, 4), np.float32)
    backpointers = np.empty((capacity, 4), np.int32)
    exit_masks, pruned_masks = np.empty((2, capacity // _BITS_PER_MASK + 1), np.int64)
    keys = np.empty(capacity, HMM_KEY)
    row_indices = np.empty((lm_state_count, slot_count), np.uint32)
    return _ActiveHmms(keys, scores, backpointers, exit_masks, pruned_masks, row_indices)


@kernel_part
def _advance_hmms(
    active: _ActiveHmms, active_count: int, hmms: PackedHmms, frame: int, lookahead: np.ndarray, cutoff: np.float32
) -> np.float32:
    """Apply the transitions and the emissions of `frame` to all active HMMs, and set their exit and pruned bits.

    Returns:
        The best estimated total score.
    """
    best_totals = broadcast_float4(LOG_ZERO)
    emissions = hmms.emissions[frame]
    for first_row in range(0, active_count, _BITS_PER_MASK):
        exit_mask = 0
        pruned_mask = 0
        for row in range(first_row, min(first_row + _BITS_PER_MASK, active_count)):
            key = active.keys[np.uint64(row)]
            scores = load_float4(active.scores, row)
            backpointers = load_float4(active.backpointers, row)  # The int32 bits are only moved between lanes.
            loop_scores = scores + load_float4(hmms.self_loop_log_probs, key.phone)
            forward_scores = rotate_right(scores + load_float4(hmms.forward_log_probs, key.phone))
            scores = maximum(loop_scores, forward_scores)
            store(active.scores, row, scores + load_float4(emissions, key.phone))
            backpointers = select_greater(forward_scores, loop_scores, rotate_right(backpointers), backpointers)
            store(active.backpointers, row, backpointers)

            estimated_totals = scores + load_float4(lookahead, key.suffix)
            prefetch(lookahead, 4 * (len(lookahead) + key.suffix))  # The same suffix in the next frame.
            in_beam_mask = compare_ge_mask(estimated_totals, broadcast_float4(cutoff))
            best_totals = maximum(best_totals, estimated_totals)
            exit_mask |= (in_beam_mask >> EXIT_LANE) << (row % _BITS_PER_MASK)
            pruned_mask |= int(in_beam_mask % (1 << EXIT_LANE) == 0) << (row % _BITS_PER_MASK)
        active.exit_masks[first_row // _BITS_PER_MASK] = exit_mask
        active.pruned_masks[first_row // _BITS_PER_MASK] = pruned_mask
    return reduce_max(best_totals)


@kernel_part
def _append_token(
    tokens: np.ndarray, token_count: int, lm_state: int, suffix: int, score: float, backpointer: int
) -> int:
    """Write a token at index `token_count`, and return the new count."""
    token = tokens[np.uint64(token_count)]
    token.lm_state = lm_state
    token.suffix = suffix
    token.score = score
    token.backpointer = backpointer
    return token_count + 1


@kernel_part
def _collect_exits_and_prune(active: _ActiveHmms, active_count: int, exit_tokens: np.ndarray) -> tuple[int, int]:
    """Copy the exiting tokens to `exit_tokens`, and overwrite each pruned HMM with the last active one.

    Returns:
        The number of exiting tokens, and the new number of active HMMs.
    """
    exit_count = 0
    for mask_index in range((active_count - 1) // _BITS_PER_MASK, -1, -1):
        exit_mask = active.exit_masks[mask_index]
        pruned_mask = active.pruned_masks[mask_index]
        while exit_mask:
            row = np.uint64(_BITS_PER_MASK * mask_index + trailing_zeros(exit_mask))
            exit_mask &= exit_mask - 1
            key = active.keys[row]
            score = active.scores[row, EXIT_LANE]
            backpointer = active.backpointers[row, EXIT_LANE]
            exit_count = _append_token(exit_tokens, exit_count, key.lm_state, key.suffix, score, backpointer)
        while pruned_mask:
            bit = _BITS_PER_MASK - 1 - leading_zeros(pruned_mask)
            row = np.uint64(_BITS_PER_MASK * mask_index + bit)
            pruned_mask ^= 1 << bit
            active_count -= 1
            active.keys[row] = active.keys[np.uint64(active_count)]
            store(active.scores, row, load_float4(active.scores, active_count))
            store(active.backpointers, row, load_float4(active.backpointers, active_count))
            active.row_indices[active.keys[row].lm_state, active.keys[row].slot] = row
    return exit_count, active_count


@kernel_part
def _enter_hmms(
    active: _ActiveHmms, active_count: int, suffixes: UnitSuffixTable, emissions: np.ndarray, tokens: np.ndarray
) -> int:
    """Pass each token to the first HMM state of its suffix, with `emissions` of shape (phone_count, 4).

    Returns:
        The new number of active HMMs.
    """
    for token in tokens:
        phone = suffixes.first_phones[token.suffix]
        slot = suffixes.lengths[token.suffix] if phone != SILENCE else np.uint32(0)
        row = active.row_indices[token.lm_state, slot]
        score = token.score + emissions[phone, 0]
        if row < active_count and active.keys[row].lm_state == token.lm_state and active.keys[row].slot == slot:
            is_better = score > active.scores[row, 0]
            active.backpointers[row, 0] = token.backpointer if is_better else active.backpointers[row, 0]
            active.scores[row, 0] = max(score, active.scores[row, 0])
        else:
            row = np.uint32(active_count)
            active_count += 1
            active.row_indices[token.lm_state, slot] = row
            lm_state = token.lm_state
            suffix = token.suffix
            key = active.keys[row]
            key.lm_state = lm_state
            key.slot = slot
            key.suffix = suffix
            key.phone = phone
            store(active.scores, row, broadcast_float4(LOG_ZERO))
            active.scores[row, 0] = score
            active.backpointers[row, 0] = token.backpointer
    return active_count


@kernel
def run_beam_search(
    hmms: PackedHmms,
    graph: LmGraph,
    suffixes: UnitSuffixTable,
    lookahead_model: LookaheadModel,
    lookahead_table: LookaheadTable,
    lm_weight: np.float32,
    beam: np.float32,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Find the best unit sequence within the beam.

    Args:
        hmms: The emissions and transitions.
        graph: The language model.
        suffixes: The pronunciations of its units.
        lookahead_model: The bigram approximation of `graph`, and the silence penalty.
        lookahead_table: Storage for the look-ahead, which is overwritten.
        lm_weight: The scale of the LM scores.
        beam: The largest allowed difference from the best estimated total score, in nats.

    Returns:
        The score of the best path, its units, and their exclusive end frames. If no token within the beam ends a unit
        in the last frame, the score is LOG_ZERO.
    """
    compute_lookahead(lookahead_table, hmms, suffixes, lookahead_model)
    span_frames = len(lookahead_table.entry_scores)
    silence_penalty = lookahead_model.silence_penalty
    active = _allocate_active_hmms(len(graph.states), suffixes.lengths.max() + 1)
    active_count = 0
    capacity = len(active.keys)
    exit_tokens = np.empty(capacity, TOKEN)
    unit_end_tokens = np.empty(capacity, TOKEN)
    entry_tokens = np.empty(capacity, TOKEN)
    backoff_cache = allocate_backoff_cache(len(graph.states))
    candidates = np.empty(0, ARC_CANDIDATE)
    traceback = np.empty(capacity, TRACEBACK_ENTRY)
    traceback_count = 0
    start_lookahead = lookahead_table.state_scores[0, SILENCE]
    best_total = max(start_lookahead[EXIT_LANE], start_lookahead[0] - silence_penalty)

    for frame in range(len(hmms.emissions)):
        if frame and frame % span_frames == 0:
            compute_lookahead_span(frame // span_frames, lookahead_table, hmms, suffixes, lookahead_model)
        state_lookahead = lookahead_table.state_scores[frame % span_frames]
        entry_lookahead = lookahead_table.entry_scores[frame % span_frames]
        cutoff = max(best_total - beam, np.float32(LOG_ZERO / 2))
        best_total = _advance_hmms(active, active_count, hmms, frame, state_lookahead, cutoff)
        exit_count, active_count = _collect_exits_and_prune(active, active_count, exit_tokens)
        if frame == 0:
            exit_count = _append_token(exit_tokens, 0, graph.start_state, SILENCE, 0, 0)

        # An exiting token enters the next phone of its unit. At the end of the unit, it may enter a silence.
        if traceback_count + exit_count >= len(traceback):
            traceback = np.concatenate((traceback, traceback))
        unit_end_count = 0
        entry_count = 0
        for token in exit_tokens[:exit_count]:
            if suffixes.lengths[token.suffix] > 1:
                next_suffix = suffixes.next_suffixes[token.suffix]
                entry_count = _append_token(
                    entry_tokens, entry_count, token.lm_state, next_suffix, token.score, token.backpointer
                )
                continue
            prefetch(graph.states, token.lm_state)
            silence_suffix = suffixes.units[token.suffix]
            is_speech = suffixes.first_phones[token.suffix] != SILENCE
            traceback_entry = traceback[np.uint64(traceback_count)]
            traceback_entry.backpointer = token.backpointer
            traceback_entry.lm_state = token.lm_state * is_speech  # 0 for a silence, without a branch
            traceback_entry.end_frame = frame
            silence_total = token.score - silence_penalty + state_lookahead[silence_suffix, 0]
            if silence_total >= cutoff and (is_speech or frame == 0):
                silence_score = token.score - silence_penalty
                entry_count = _append_token(
                    entry_tokens, entry_count, token.lm_state, silence_suffix, silence_score, traceback_count
                )
            unit_end_count = _append_token(
                unit_end_tokens, unit_end_count, token.lm_state, token.suffix, token.score, traceback_count
            )
            traceback_count += 1

        # A token at the end of a unit or silence also follows each LM arc within the beam.
        marked_count = mark_backoff_states(graph, backoff_cache, lm_weight, unit_end_tokens[:unit_end_count], frame)
        max_candidate_count = (marked_count + 1) * len(entry_lookahead)
        if max_candidate_count >= len(candidates):
            candidates = np.empty(2 * max_candidate_count, ARC_CANDIDATE)
        cached_count = expand_backoff_states(
            graph, backoff_cache, lm_weight, marked_count, entry_lookahead, cutoff, candidates
        )
        for token in unit_end_tokens[:unit_end_count]:
            threshold = cutoff - token.score
            candidate_count = expand_arcs(
                graph, backoff_cache, lm_weight, entry_lookahead, token.lm_state, threshold, candidates, cached_count
            )
            if entry_count + candidate_count - cached_count > len(entry_tokens):  # Flush the buffer.
                active_count = _enter_hmms(
                    active, active_count, suffixes, hmms.emissions[frame], entry_tokens[:entry_count]
                )
                entry_count = 0
            for index in range(cached_count, candidate_count):
                candidate = candidates[np.uint64(index)]
                start_suffix = suffixes.unit_start_suffixes[candidate.unit]
                score = token.score + candidate.score
                entry_count = _append_token(
                    entry_tokens, entry_count, candidate.target_state, start_suffix, score, token.backpointer
                )
                best_total = max(best_total, token.score + candidate.score_with_lookahead)
        active_count = _enter_hmms(active, active_count, suffixes, hmms.emissions[frame], entry_tokens[:entry_count])
    return _trace_back_best_path(active, active_count, hmms, graph, suffixes, lm_weight, traceback)


@kernel
def _trace_back_best_path(
    active: _ActiveHmms,
    active_count: int,
    hmms: PackedHmms,
    graph: LmGraph,
    suffixes: UnitSuffixTable,
    lm_weight: np.float32,
    traceback: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Select the best token that ends a unit in the last frame, and return its score, units and end frames."""
    best_score = LOG_ZERO
    lm_state = 0
    backpointer = 0
    end_frame = 0
    last_state = EXIT_LANE - 1
    for row, key in enumerate(active.keys[:active_count]):
        score = (
            active.scores[row, last_state]
            + hmms.forward_log_probs[key.phone, last_state]
            + lm_weight * graph.final_scores[key.lm_state]
        )
        if suffixes.lengths[key.suffix] == 1 and score > best_score:
            best_score = score
            lm_state = key.lm_state if key.phone != SILENCE else 0
            backpointer = active.backpointers[row, last_state]
            end_frame = len(hmms.emissions)

    units = np.empty(end_frame, np.int32)
    end_frames = np.empty(end_frame, np.int32)
    first_index = end_frame
    while end_frame > 0:
        first_index -= 1
        units[first_index] = graph.last_units[lm_state]
        end_frames[first_index] = end_frame
        traceback_entry = traceback[backpointer]
        lm_state = traceback_entry.lm_state
        backpointer = traceback_entry.backpointer
        end_frame = traceback_entry.end_frame
    return best_score, units[first_index:].copy(), end_frames[first_index:].copy()
