"""Exact Viterbi decoding of the free phone loop, in which any phone may follow any other."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from phonolid.acoustic.gmm import LOG_ZERO
from phonolid.acoustic.recogniser import Transitions
from phonolid.decoding.result import Decoding
from phonolid.kernels.jit import kernel
from phonolid.kernels.simd import (
    LANE_COUNT,
    broadcast,
    compare_ge_mask,
    load,
    maximum,
    reduce_max,
    select_greater,
    store,
)


def decode_phone_loop(emissions: np.ndarray, transitions: Transitions, penalty: float) -> Decoding:
    """Find the best phone sequence, without pruning.

    Args:
        emissions: Log-likelihoods, shape (frame_count, states_per_phone, phone_count).
        transitions: The HMMs' transition log probabilities.
        penalty: The insertion penalty, which is subtracted from the path score for each phone.

    Returns:
        The best path. It is empty if there are fewer frames than states in a phone.
    """
    frame_count = len(emissions)
    if frame_count < len(transitions.self_loop_log_probs):
        return Decoding.empty()
    best_phones = np.empty(frame_count, np.int32)
    start_frames = np.empty(frame_count, np.int32)
    path_score = _run_viterbi(emissions, *transitions, np.float32(penalty), best_phones, start_frames)
    end_frames = _trace_back(start_frames)
    return Decoding(best_phones[end_frames - 1], end_frames, path_score + penalty * len(end_frames))


@kernel
def _run_viterbi(
    emissions: np.ndarray,
    self_loop_log_probs: np.ndarray,
    forward_log_probs: np.ndarray,
    penalty: np.float32,
    best_phones: np.ndarray,
    start_frames: np.ndarray,
) -> float:
    """Run the forward pass, and return the score of the best path including its penalties.

    For each frame, it writes the best phone that ends there to `best_phones`, and the first frame of that phone to
    `start_frames`. A free phone loop needs no other backpointers.
    """
    frame_count, states_per_phone, phone_count = emissions.shape
    block_count = -(-phone_count // LANE_COUNT)
    # The phones are padded to a multiple of LANE_COUNT. The emissions of the padding stay at LOG_ZERO.
    workspace = np.zeros((5, states_per_phone, block_count * LANE_COUNT), np.float32)
    padded_self_loop, padded_forward, frame_emissions, scores, entry_frames = workspace
    frame_emissions.fill(LOG_ZERO)
    scores.fill(LOG_ZERO)
    for state, phone in np.ndindex(states_per_phone, phone_count):
        padded_self_loop[state, phone] = self_loop_log_probs[state, phone]
        padded_forward[state, phone] = forward_log_probs[state, phone]
    last_state_offset = (states_per_phone - 1) * block_count

    # To preserve float32 precision, each frame's normaliser is subtracted from the scores and summed in float64.
    best_exit_score = np.float32(0)
    normaliser = np.float32(0)
    normaliser_sum = np.float64(0)
    for frame in range(frame_count):
        normaliser_sum += normaliser
        for state in range(states_per_phone):
            for phone in range(phone_count):
                frame_emissions[state, phone] = emissions[frame, state, phone]

        for index in range(states_per_phone * block_count - 1, -1, -1):
            loop_scores = load(scores, index) + load(padded_self_loop, index)
            incoming_scores = broadcast(best_exit_score - penalty)
            incoming_entry_frames = broadcast(frame)
            if index >= block_count:  # The predecessor is the previous state of the same phone.
                incoming_scores = load(scores, index - block_count) + load(padded_forward, index - block_count)
                incoming_entry_frames = load(entry_frames, index - block_count)
            best_scores = maximum(loop_scores, incoming_scores)
            store(scores, index, best_scores - broadcast(normaliser) + load(frame_emissions, index))
            # Adding zero prevents LLVM from generating a masked store, which is very slow on AMD.
            loop_entry_frames = load(entry_frames, index) + broadcast(0.0)
            best_entry_frames = select_greater(incoming_scores, loop_scores, incoming_entry_frames, loop_entry_frames)
            store(entry_frames, index, best_entry_frames)

        best_phone = 0
        best_exit_score = np.float32(LOG_ZERO)
        for block in range(block_count):
            exit_scores = load(scores, last_state_offset + block) + load(padded_forward, last_state_offset + block)
            if reduce_max(exit_scores) > best_exit_score:
                best_exit_score = reduce_max(exit_scores)
                best_lane = trailing_zeros(compare_ge_mask(exit_scores, broadcast(best_exit_score)))
                best_phone = block * LANE_COUNT + best_lane
        best_phones[frame] = best_phone
        start_frames[frame] = entry_frames[-1, best_phone]
        normaliser = best_exit_score if best_exit_score > LOG_ZERO / 2 else np.float32(0)
    return float(normaliser_sum + best_exit_score)


@kernel
def _trace_back(start_frames: np.ndarray) -> np.ndarray:
    """Return the exclusive end frame of each phone on the best path, in time order."""
    end_frames = np.empty_like(start_frames)
    first_index = len(start_frames)
    end_frame = len(start_frames)
    while end_frame > 0:
        first_index -= 1
        end_frames[first_index] = end_frame
        end_frame = start_frames[end_frame - 1]
    return end_frames[first_index:].copy()
