"""The look-ahead of the beam search: an estimate of the best score from each HMM state to the end of the utterance.

It is computed by a backward Viterbi pass over the same units as the search, using only the bigrams of the n-gram.
The search prunes on the sum of a token's score and its look-ahead, which removes poor tokens early.

A phone HMM is one float4 vector. Lanes 0 to 2 are its emitting states, and EXIT_LANE is its non-emitting exit state.
"""

import threading
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from phonolid.acoustic.gmm import LOG_ZERO
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Transitions
from phonolid.decoding.graph import LmGraph, UnitSuffixTable
from phonolid.kernels.float4 import load_float4, rotate_left
from phonolid.kernels.jit import kernel, kernel_part
from phonolid.kernels.simd import LANE_COUNT, broadcast, compare_ge_mask, load, maximum, reduce_max, store
from phonolid.lm.ngram import NGram

EXIT_LANE = STATES_PER_PHONE
# The bigrams that predict a unit are evaluated only if its score under the unigram is within this beam of the best.
BIGRAM_BEAM_NATS = 6.0
# The look-ahead is stored for one span of frames at a time, so later spans are computed twice. A span is shorter than
# MAX_SPAN_FRAMES if it would need more than MAX_SPAN_VECTORS float4 vectors.
MAX_SPAN_FRAMES = 1024
MIN_SPAN_FRAMES = 64
MAX_SPAN_VECTORS = 5 << 20

_thread_storage = threading.local()


class PackedHmms(NamedTuple):
    """The emissions and transitions of all phones as float4 vectors.

    Attributes:
        emissions: Log-likelihoods, shape (frame_count, phone_count, 4). EXIT_LANE is 0.
        self_loop_log_probs: Shape (phone_count, 4). EXIT_LANE is LOG_ZERO.
        forward_log_probs: Shape (phone_count, 4). EXIT_LANE is LOG_ZERO.
    """

    emissions: np.ndarray
    self_loop_log_probs: np.ndarray
    forward_log_probs: np.ndarray

    @classmethod
    def from_emissions(cls, emissions: np.ndarray, transitions: Transitions) -> PackedHmms:
        """Pack `transitions` and `emissions`, which has shape (frame_count, STATES_PER_PHONE, phone_count)."""
        self_loop_log_probs, forward_log_probs = _pack_states(np.array(transitions), LOG_ZERO)
        return cls(_pack_states(emissions, 0.0), self_loop_log_probs, forward_log_probs)


@kernel
def _pack_states(values: np.ndarray, exit_value: float) -> np.ndarray:
    """Transpose (row_count, STATES_PER_PHONE, phone_count) to (row_count, phone_count, 4), adding `exit_value`."""
    packed = np.empty((len(values), values.shape[2], 4), np.float32)
    for row in range(len(values)):
        for phone in range(values.shape[2]):
            for lane in range(4):
                packed[row, phone, lane] = exit_value if lane == EXIT_LANE else values[row, lane, phone]
    return packed


class BigramTable(NamedTuple):
    """The unigrams and bigrams of an n-gram, as log probabilities with one SIMD lane per unit.

    As a history, the lane of SILENCE represents the start of the sentence. The bigram matrix is block-sparse: one row
    holds log P(unit | history) for one unit and a block of LANE_COUNT histories. Rows without bigrams are omitted.

    Attributes:
        unigram_scores: log P(unit), shape (padded_unit_count,).
        backoff_scores: The log back-off weight of each history, shape (padded_unit_count,).
        final_scores: log P(end of sentence | history), shape (padded_unit_count,).
        row_offsets: The index of the first row of each predicted unit, shape (unit_count + 1,).
        row_blocks: The block of histories that each row covers, shape (row_count,).
        row_scores: Shape (row_count, LANE_COUNT). Unlisted bigrams are LOG_ZERO.
    """

    unigram_scores: np.ndarray
    backoff_scores: np.ndarray
    final_scores: np.ndarray
    row_offsets: np.ndarray
    row_blocks: np.ndarray
    row_scores: np.ndarray

    @classmethod
    def from_ngram(cls, ngram: NGram, graph: LmGraph) -> BigramTable:
        """Build the table from `ngram`. The final scores come from `graph`, which is compiled from `ngram`."""
        unit_count = len(ngram.words)
        block_count = -(-unit_count // LANE_COUNT)
        keys = ngram.keys[1] if ngram.order > 1 else np.empty(0, np.int64)
        scores = ngram.log_probs[1] if ngram.order > 1 else np.empty(0)
        histories, units = np.divmod(keys, ngram.vocabulary_size)
        is_used = (histories != SILENCE) & (histories != ngram.end_id) & (units < unit_count)
        lanes = np.where(histories == ngram.start_id, SILENCE, histories)[is_used]
        row_keys, rows = np.unique(units[is_used] * block_count + lanes // LANE_COUNT, return_inverse=True)
        row_scores = np.full((len(row_keys), LANE_COUNT), LOG_ZERO, np.float32)
        row_scores[rows, lanes % LANE_COUNT] = scores[is_used]

        def pad_to_vectors(values: np.ndarray) -> np.ndarray:
            return np.pad(values, (0, -unit_count % LANE_COUNT)).astype(np.float32)

        lane_histories = np.append(ngram.start_id, np.arange(1, unit_count))
        return cls(
            unigram_scores=pad_to_vectors(ngram.log_probs[0][:unit_count]),
            backoff_scores=pad_to_vectors(ngram.backoffs[0][lane_histories]),
            final_scores=pad_to_vectors(graph.final_scores[1 + lane_histories]),
            row_offsets=np.searchsorted(row_keys, np.arange(unit_count + 1) * block_count).astype(np.uint32),
            row_blocks=(row_keys % block_count).astype(np.uint32),
            row_scores=row_scores,
        )


class LookaheadModel(NamedTuple):
    """The language model of the look-ahead, its weight, and the penalty for each optional silence."""

    bigrams: BigramTable
    lm_weight: np.float32
    silence_penalty: np.float32


class LookaheadTable(NamedTuple):
    """The backward scores of one span. The score at a frame includes the emission of that frame.

    Attributes:
        state_scores: The scores of the HMM states of each suffix's first phone, shape (span_frames + 1, suffix_count,
            4). The additional row is the first frame of the next span.
        entry_scores: The score of entering each unit, shape (span_frames, padded_unit_count).
        checkpoints: The `state_scores` at the first frame of each span and at the end of the utterance, shape
            (span_count + 1, suffix_count, 4).
    """

    state_scores: np.ndarray
    entry_scores: np.ndarray
    checkpoints: np.ndarray

    @classmethod
    def allocate(cls, frame_count: int, suffixes: UnitSuffixTable, bigrams: BigramTable) -> LookaheadTable:
        """Return an unfilled table for `frame_count` frames, valid until the next call in the same thread.

        The table reuses a thread-local buffer, because page faults on new memory would cost as much as filling it.
        """
        suffix_count = len(suffixes.first_phones)
        padded_unit_count = len(bigrams.unigram_scores)
        span_frames = min(frame_count, MAX_SPAN_FRAMES, max(MIN_SPAN_FRAMES, MAX_SPAN_VECTORS // suffix_count))
        span_count = -(-frame_count // span_frames)
        entry_size = span_frames * padded_unit_count
        total_size = entry_size + (span_frames + 1) * suffix_count * 4
        if len(getattr(_thread_storage, "buffer", ())) < total_size:
            _thread_storage.buffer = np.empty(2 * total_size, np.float32)  # The margin makes reallocation rare.
        return cls(
            state_scores=_thread_storage.buffer[entry_size:total_size].reshape(-1, suffix_count, 4),
            entry_scores=_thread_storage.buffer[:entry_size].reshape(span_frames, padded_unit_count),
            checkpoints=np.full((span_count + 1, suffix_count, 4), LOG_ZERO, np.float32),
        )


@kernel
def compute_lookahead(
    table: LookaheadTable, hmms: PackedHmms, suffixes: UnitSuffixTable, model: LookaheadModel
) -> None:
    """Run the backward pass over the utterance. Afterwards, `table` holds all checkpoints and the first span."""
    for suffix in range(len(suffixes.first_phones)):
        if suffixes.lengths[suffix] == 1:
            final_score = model.bigrams.final_scores[suffixes.units[suffix]]
            table.checkpoints[-1, suffix, EXIT_LANE] = model.lm_weight * final_score
    for span in range(len(table.checkpoints) - 2, -1, -1):
        compute_lookahead_span(span, table, hmms, suffixes, model)


@kernel
def compute_lookahead_span(
    span: int, table: LookaheadTable, hmms: PackedHmms, suffixes: UnitSuffixTable, model: LookaheadModel
) -> None:
    """Fill `table` with the scores of span number `span`, starting from the checkpoint of the next span."""
    span_frames = len(table.entry_scores)
    emissions = hmms.emissions[span * span_frames :][:span_frames]
    suffix_count = len(suffixes.first_phones)
    unit_count = len(suffixes.unit_start_suffixes)
    # The score of continuing from each id in `suffixes.next_suffixes`.
    continuation_scores = np.empty(suffix_count + unit_count + table.entry_scores.shape[1], np.float32)
    unit_end_scores = continuation_scores[suffix_count:]
    silence_end_scores = continuation_scores[suffix_count + unit_count :]
    for suffix in range(suffix_count):
        store(table.state_scores[len(emissions)], suffix, load_float4(table.checkpoints[span + 1], suffix))

    for frame in range(len(emissions) - 1, -1, -1):
        next_scores = table.state_scores[frame + 1]
        current_scores = table.state_scores[frame]
        entry_scores = table.entry_scores[frame]
        for phone in range(len(hmms.self_loop_log_probs)):
            self_loop = load_float4(hmms.self_loop_log_probs, phone)
            forward = load_float4(hmms.forward_log_probs, phone)
            emission = load_float4(emissions[frame], phone)
            for suffix in range(suffixes.phone_offsets[phone], suffixes.phone_offsets[phone + 1]):
                scores = load_float4(next_scores, suffix)
                store(current_scores, suffix, maximum(scores + self_loop, rotate_left(scores) + forward) + emission)
                continuation_scores[suffix] = current_scores[suffix, 0]

        entry_scores[SILENCE] = LOG_ZERO
        entry_scores[unit_count:] = LOG_ZERO
        for unit in range(SILENCE + 1, unit_count):
            entry_scores[np.uint64(unit)] = continuation_scores[suffixes.unit_start_suffixes[np.uint64(unit)]]
        _maximise_over_next_units(model, entry_scores, silence_end_scores)
        for unit in range(unit_count):
            # The id of the silence after a unit equals the index of the unit.
            unit_end_scores[unit] = max(silence_end_scores[unit], continuation_scores[unit] - model.silence_penalty)
        for suffix in range(suffix_count):
            current_scores[suffix, EXIT_LANE] = continuation_scores[suffixes.next_suffixes[suffix]]

    for suffix in range(suffix_count):
        store(table.checkpoints[span], suffix, load_float4(table.state_scores[0], suffix))


@kernel_part
def _maximise_over_next_units(model: LookaheadModel, entry_scores: np.ndarray, history_scores: np.ndarray) -> None:
    """Set history_scores[h] to the maximum over units u of lm_weight × log P(u | h) + entry_scores[u].

    The maximum covers both the back-off path and the listed bigrams.
    """
    bigrams = model.bigrams
    lm_weight = broadcast(model.lm_weight)
    block_count = len(entry_scores) // LANE_COUNT
    lane_maxima = broadcast(LOG_ZERO)
    for block in range(block_count):
        lane_maxima = maximum(lane_maxima, load(entry_scores, block) + lm_weight * load(bigrams.unigram_scores, block))
    best_unigram_score = broadcast(reduce_max(lane_maxima))
    for block in range(block_count):
        store(history_scores, block, best_unigram_score + lm_weight * load(bigrams.backoff_scores, block))

    for block in range(block_count):
        upper_bounds = load(entry_scores, block) + lm_weight * (
            load(bigrams.unigram_scores, block) + broadcast(BIGRAM_BEAM_NATS)
        )
        in_beam_mask = compare_ge_mask(upper_bounds, best_unigram_score)
        while in_beam_mask:
            unit = np.uint64(block * LANE_COUNT + trailing_zeros(in_beam_mask))
            in_beam_mask &= in_beam_mask - 1
            if entry_scores[unit] > LOG_ZERO / 2:
                entry_score = broadcast(entry_scores[unit])
                for row in range(bigrams.row_offsets[unit], bigrams.row_offsets[unit + np.uint64(1)]):
                    history_block = bigrams.row_blocks[row]
                    best_scores = load(history_scores, history_block)
                    bigram_scores = entry_score + lm_weight * load(bigrams.row_scores, row)
                    store(history_scores, history_block, maximum(best_scores, bigram_scores))
