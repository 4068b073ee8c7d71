"""The forward algorithm over CTC posteriors, under a weighted deterministic automaton."""

import numpy as np

from phonolid.kernels.jit import kernel
from phonolid.lm.automaton import NgramAutomaton

BLANK = 0  # the column of the CTC blank in the posteriors
# The columns of a state's forward probability: paths that end in a blank, and paths that end in the state's last label.
_AFTER_BLANK = 0
_IN_LABEL = 1


def compute_ctc_frame_scores(
    posteriors: np.ndarray, automaton: NgramAutomaton, *, beam: float, min_relative_posterior: float
) -> np.ndarray:
    """Return each frame's increment of log Σ P(path) × weight(labels of the path), shape (frame_count,).

    Args:
        posteriors: Shape (frame_count, phone_count), with a positive blank probability in every frame.
        automaton: Its arc weights need not be normalised.
        beam: A state is dropped if it has less than this fraction of the best state's forward probability.
        min_relative_posterior: A label starts only where it has this fraction of the frame's highest posterior.
    """
    label_posteriors = np.ascontiguousarray(posteriors[:, automaton.vocabulary], np.float32)
    blank_posteriors = np.ascontiguousarray(posteriors[:, BLANK], np.float32)
    thresholds = min_relative_posterior * np.maximum(blank_posteriors, label_posteriors.max(axis=1))
    return _run_forward(
        label_posteriors,
        blank_posteriors,
        thresholds,
        automaton.arc_weights,
        automaton.next_states,
        automaton.last_labels,
        beam,
    )


@kernel
def _run_forward(
    label_posteriors: np.ndarray,
    blank_posteriors: np.ndarray,
    thresholds: np.ndarray,
    arc_weights: np.ndarray,
    next_states: np.ndarray,
    last_labels: np.ndarray,
    beam: float,
) -> np.ndarray:
    frame_count, label_count = label_posteriors.shape
    state_count = len(last_labels)
    frame_scores = np.zeros(frame_count)
    active_states = np.zeros(state_count, np.int32)
    active_probs = np.zeros((state_count, 2))  # by position in `active_states`; they sum to at most 1
    reached_states = np.zeros(state_count, np.int32)
    next_probs = np.zeros((state_count, 2))  # by state
    last_reached_frames = np.full(state_count, -1, np.int32)
    candidate_labels = np.zeros(label_count, np.int32)
    active_count = 1
    active_probs[0, _AFTER_BLANK] = 1
    for frame in range(frame_count):
        candidate_count = 0
        for label in range(label_count):
            if label_posteriors[frame, label] > thresholds[frame]:
                candidate_labels[candidate_count] = label
                candidate_count += 1

        reached_count = 0
        for index in range(active_count):
            state = active_states[index]
            last_label = last_labels[state]
            blank_prob = active_probs[index, _AFTER_BLANK]
            label_prob = active_probs[index, _IN_LABEL]
            if last_reached_frames[state] != frame:
                last_reached_frames[state] = frame
                reached_states[reached_count] = state
                reached_count += 1
            next_probs[state, _AFTER_BLANK] += (blank_prob + label_prob) * blank_posteriors[frame]
            next_probs[state, _IN_LABEL] += label_prob * label_posteriors[frame, last_label]
            for candidate in range(candidate_count):
                label = candidate_labels[candidate]
                # CTC needs a blank between two equal labels.
                source_prob = blank_prob if label == last_label else blank_prob + label_prob
                arc_prob = source_prob * label_posteriors[frame, label] * arc_weights[state, label]
                if arc_prob > beam * thresholds[frame]:
                    next_state = next_states[state, label]
                    if last_reached_frames[next_state] != frame:
                        last_reached_frames[next_state] = frame
                        reached_states[reached_count] = next_state
                        reached_count += 1
                    next_probs[next_state, _IN_LABEL] += arc_prob

        total_prob = 0.0
        best_prob = 0.0
        for index in range(reached_count):
            state = reached_states[index]
            state_prob = next_probs[state, _AFTER_BLANK] + next_probs[state, _IN_LABEL]
            total_prob += state_prob
            best_prob = max(best_prob, state_prob)
        frame_scores[frame] = np.log(total_prob)
        active_count = 0
        for index in range(reached_count):
            state = reached_states[index]
            if next_probs[state, _AFTER_BLANK] + next_probs[state, _IN_LABEL] > beam * best_prob:
                active_states[active_count] = state
                active_probs[active_count, _AFTER_BLANK] = next_probs[state, _AFTER_BLANK] / total_prob
                active_probs[active_count, _IN_LABEL] = next_probs[state, _IN_LABEL] / total_prob
                active_count += 1
            next_probs[state, _AFTER_BLANK] = 0
            next_probs[state, _IN_LABEL] = 0
    return frame_scores
