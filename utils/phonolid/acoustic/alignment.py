"""Forced alignment: the Viterbi path through the HMM states of a transcript."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.gmm import LOG_ZERO, PackedGmms, Scratch, fill_tile, score_state
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Recogniser
from phonolid.frontend.features import ENERGY_COLUMN
from phonolid.kernels.jit import kernel
from phonolid.kernels.simd import LANE_COUNT

BEAM = 120.0
RETRY_BEAM = 600.0  # for the few utterances in which BEAM prunes every complete path
MAX_TRELLIS_SIZE = 500_000_000  # frames × states, at one byte each: an utterance of about six minutes
# In the first training pass, the log energy threshold for speech is this weighted mean of two percentiles.
ENERGY_PERCENTILES = (10, 95)
ENERGY_PERCENTILE_WEIGHTS = (0.35, 0.65)


class Alignment(NamedTuple):
    """The state index of each frame, shape (frame_count,), and the log-likelihood of that path."""

    states: np.ndarray
    score: float


def insert_optional_silence(words: Sequence[Sequence[int]]) -> np.ndarray:
    """Concatenate the phone ids of `words`, with a silence before and after each word, which alignment may skip."""
    return np.array([SILENCE, *(phone for word in words for phone in (*word, SILENCE))])


def align_utterance(
    recogniser: Recogniser, features: np.ndarray, phones: np.ndarray, scratch: Scratch
) -> Alignment | None:
    """Align an utterance to its transcript by Viterbi beam search.

    Args:
        recogniser: The acoustic model.
        features: The output of `recogniser.transform_features`, shape (frame_count, dimension).
        phones: The output of `insert_optional_silence`.
        scratch: The output of `recogniser.gmms.allocate_scratch`.

    Returns:
        The alignment, or None if no path survives RETRY_BEAM or the trellis would exceed MAX_TRELLIS_SIZE.
    """
    state_sequence = recogniser.get_phone_states(phones).ravel()
    if not 0 < len(features) * len(state_sequence) <= MAX_TRELLIS_SIZE:
        return None
    self_loop_log_probs = recogniser.transitions.self_loop_log_probs.ravel()[state_sequence]
    forward_log_probs = recogniser.transitions.forward_log_probs.ravel()[state_sequence]
    for beam in (BEAM, RETRY_BEAM):
        path = np.empty(len(features), np.int64)
        score = _run_viterbi(
            features,
            state_sequence,
            self_loop_log_probs,
            forward_log_probs,
            recogniser.gmms.packed,
            scratch,
            beam,
            path,
        )
        if score > LOG_ZERO / 2:
            return Alignment(state_sequence[path], score)
    return None


def align_uniformly(recogniser: Recogniser, features: np.ndarray, phones: np.ndarray) -> Alignment | None:
    """Make the initial alignment of a flat start, which uses no acoustic model.

    The low-energy frames at both ends go to silence, and the rest are divided equally among the other phones' states.
    The arguments are those of `align_utterance`.

    Returns:
        An alignment with the score 0, or None if the transcript is empty or has more states than there are frames.
    """
    speech_states = recogniser.get_phone_states(phones[phones != SILENCE]).ravel()
    silence_states = recogniser.get_phone_states([SILENCE])[0]
    if not 0 < len(speech_states) <= len(features):
        return None
    log_energy = features[:, ENERGY_COLUMN] if features.shape[1] > ENERGY_COLUMN else np.zeros(len(features))
    threshold = np.percentile(log_energy, ENERGY_PERCENTILES) @ ENERGY_PERCENTILE_WEIGHTS - 1e-6
    speech_frames = np.flatnonzero(log_energy >= threshold)
    speech_start = speech_frames[0]
    speech_end = speech_frames[-1] + 1
    segments = [
        _repeat_uniformly(silence_states, speech_start),
        _repeat_uniformly(speech_states, speech_end - speech_start),
        _repeat_uniformly(silence_states, len(features) - speech_end),
    ]
    return Alignment(np.concatenate(segments), 0.0)


def _repeat_uniformly(states: np.ndarray, frame_count: int) -> np.ndarray:
    return states[np.arange(frame_count) * len(states) // max(frame_count, 1)]


@kernel
def _run_viterbi(
    features: np.ndarray,
    state_sequence: np.ndarray,
    self_loop_log_probs: np.ndarray,
    forward_log_probs: np.ndarray,
    packed: PackedGmms,
    scratch: Scratch,
    beam: float,
    path: np.ndarray,
) -> float:
    """Write each frame's index into `state_sequence` to `path`, and return the score, near LOG_ZERO on failure."""
    frame_count = len(features)
    sequence_length = len(state_sequence)
    skip_distance = STATES_PER_PHONE + 1  # of the arc that bypasses an optional silence
    scores = np.full(sequence_length, LOG_ZERO)
    backpointers = np.empty((frame_count, sequence_length), np.uint8)  # the distance to the predecessor
    emissions = scratch.state_log_likelihoods
    # A state is evaluated on demand, once per tile. This holds the first frame of the last tile that evaluated it.
    evaluated_tile_starts = np.full(len(emissions), -1)
    first_active = 0
    last_active = 0
    for t in range(frame_count):
        lane = t % LANE_COUNT
        if lane == 0:
            fill_tile(features, t, packed, scratch)
        best_score = LOG_ZERO
        last_active = min(last_active + skip_distance, sequence_length - 1)
        for j in range(last_active, first_active - 1, -1):
            entry_score = scores[j] + self_loop_log_probs[j]
            distance = 0
            if j > 0 and scores[j - 1] + forward_log_probs[j - 1] > entry_score:
                entry_score = scores[j - 1] + forward_log_probs[j - 1]
                distance = 1
            follows_silence = (
                j % STATES_PER_PHONE == 0 and j >= skip_distance and state_sequence[j - STATES_PER_PHONE] == SILENCE
            )
            if follows_silence and scores[j - skip_distance] + forward_log_probs[j - skip_distance] > entry_score:
                entry_score = scores[j - skip_distance] + forward_log_probs[j - skip_distance]
                distance = skip_distance
            if t == 0 and (j == 0 or j == STATES_PER_PHONE):  # a path starts in the initial silence or after it
                entry_score = 0.0
            if entry_score > LOG_ZERO / 2:
                state = state_sequence[j]
                if evaluated_tile_starts[state] != t - lane:
                    evaluated_tile_starts[state] = t - lane
                    score_state(state, packed, scratch)
                scores[j] = entry_score + emissions[state, lane]
                backpointers[t, j] = distance
                best_score = max(best_score, scores[j])
        while scores[first_active] < best_score - beam:
            scores[first_active] = LOG_ZERO
            first_active += 1
        while scores[last_active] < best_score - beam:
            scores[last_active] = LOG_ZERO
            last_active -= 1

    # A path ends in the final silence or before it.
    j = sequence_length - 1
    if (
        sequence_length >= skip_distance
        and scores[j - STATES_PER_PHONE] + forward_log_probs[j - STATES_PER_PHONE] > scores[j] + forward_log_probs[j]
    ):
        j -= STATES_PER_PHONE
    total_score = scores[j] + forward_log_probs[j]
    if total_score > LOG_ZERO / 2:
        for t in range(frame_count - 1, -1, -1):
            path[t] = j
            j -= backpointers[t, j]
    return total_score
