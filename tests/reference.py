"""Brute-force reference implementations of the library's algorithms, and generators of small random models."""

from collections import Counter
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
from scipy.special import logsumexp

from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Recogniser
from phonolid.frontend.features import Mfcc


def make_random_gmms(sizes, dimension, rng):
    """Return one GMM for each number of Gaussians in `sizes`."""
    weights = np.concatenate([rng.dirichlet(np.full(size, 3)) for size in sizes])
    shape = (len(weights), dimension)
    means = rng.normal(size=shape)
    variances = rng.uniform(0.3, 2, shape)
    return DiagonalGmmSet(np.array(sizes), *(array.astype(np.float32) for array in (weights, means, variances)))


def make_random_recogniser(phones, rng, *, dimension=3, penalty=0.0):
    gmms = make_random_gmms(rng.integers(1, 4, STATES_PER_PHONE * len(phones)), dimension, rng)
    self_loop_probs = rng.uniform(0.1, 0.8, (STATES_PER_PHONE, len(phones)))
    return Recogniser(Mfcc(dimension=dimension), tuple(phones), gmms, self_loop_probs, penalty)


def make_random_sequences(words, sequence_count, max_length, rng):
    """Return sequences of `words`, drawn from a random unigram distribution."""
    word_probs = rng.dirichlet(np.full(len(words), 3))
    return [rng.choice(words, rng.integers(max_length + 1), p=word_probs) for _ in range(sequence_count)]


def compute_weighted_log_densities(gmms, features):
    """Return log(weight × density), shape (frame_count, gaussian_count)."""
    distances = (features[:, None].astype(float) - gmms.means) ** 2 / gmms.variances
    return np.log(gmms.weights) - 0.5 * (distances + np.log(2 * np.pi * gmms.variances)).sum(axis=2)


def compute_log_likelihoods(gmms, features):
    """Return the log-likelihood of each GMM, shape (frame_count, state_count)."""
    state_densities = np.split(compute_weighted_log_densities(gmms, features), np.cumsum(gmms.sizes)[:-1], axis=1)
    return np.column_stack([logsumexp(log_densities, axis=1) for log_densities in state_densities])


@cache
def _enumerate_segmentations(frame_count, state_count):
    """Return the boundaries of all segmentations into non-empty states, shape (segmentation_count, state_count + 1)."""
    inner_boundaries = combinations(range(1, frame_count), state_count - 1)
    return np.array([(0, *boundaries, frame_count) for boundaries in inner_boundaries]).reshape(-1, state_count + 1)


def find_best_alignment(emissions, self_loop_probs, phones):
    """Score every alignment of the frames to `phones`. Return the best score, and the state id of each frame."""
    if len(emissions) < STATES_PER_PHONE * len(phones):
        return -np.inf, None
    indices_in_phone = np.tile(np.arange(STATES_PER_PHONE), len(phones))
    state_phones = np.repeat(phones, STATES_PER_PHONE)
    state_count = len(state_phones)
    boundaries = _enumerate_segmentations(len(emissions), state_count)
    loop_probs = self_loop_probs[indices_in_phone, state_phones]
    states = np.arange(state_count)
    cumulative = np.cumsum(np.vstack([np.zeros(state_count), emissions[:, indices_in_phone, state_phones]]), axis=0)
    log_likelihoods = cumulative[boundaries[:, 1:], states] - cumulative[boundaries[:, :-1], states]
    durations = np.diff(boundaries)
    scores = (log_likelihoods + (durations - 1) * np.log(loop_probs) + np.log(1 - loop_probs)).sum(axis=1)
    state_ids = indices_in_phone * self_loop_probs.shape[1] + state_phones
    return scores.max(), np.repeat(state_ids, durations[scores.argmax()])


def enumerate_unit_sequences(pronunciations, max_phone_count):
    """Yield every non-empty unit sequence that has at most `max_phone_count` phones."""
    for unit, phones in enumerate(pronunciations):
        if len(phones) <= max_phone_count:
            yield (unit,)
            for suffix in enumerate_unit_sequences(pronunciations, max_phone_count - len(phones)):
                yield (unit, *suffix)


def find_best_phone_sequence(emissions, self_loop_probs, penalty):
    """Return the best phone sequence of the free loop, and its acoustic score."""
    pronunciations = [[phone] for phone in range(self_loop_probs.shape[1])]
    sequences = list(enumerate_unit_sequences(pronunciations, len(emissions) // STATES_PER_PHONE))
    acoustic_scores = {phones: find_best_alignment(emissions, self_loop_probs, phones)[0] for phones in sequences}
    best_sequence = max(sequences, key=lambda phones: acoustic_scores[phones] - penalty * len(phones))
    return best_sequence, acoustic_scores[best_sequence]


def find_best_unit_sequence(emissions, recogniser, inventory, ngram, lm_weight):
    """Return the best unit sequence without consecutive silences, its acoustic score and its LM log probability."""

    @cache
    def compute_acoustic_score(phones):
        return find_best_alignment(emissions, recogniser.self_loop_probs, phones)[0]

    candidates = enumerate_unit_sequences(inventory.pronunciations, len(emissions) // STATES_PER_PHONE)
    sequences = [np.array(units) for units in candidates if (SILENCE, SILENCE) not in pairwise(units)]
    acoustic_scores = np.array(
        [compute_acoustic_score(tuple(inventory.convert_to_phones(units))) for units in sequences]
    )
    log_probs = ngram.score_sequences([units[units != SILENCE] for units in sequences])
    silence_counts = np.array([np.sum(units == SILENCE) for units in sequences])
    best_index = np.argmax(acoustic_scores + lm_weight * log_probs - recogniser.insertion_penalty * silence_counts)
    return sequences[best_index], acoustic_scores[best_index], log_probs[best_index]


def compute_expected_bigram_counts(likelihoods, self_loop_probs):
    """Enumerate every path of the free phone loop, and average the bigram counts under the path posteriors."""
    frame_count, states_per_phone, phone_count = likelihoods.shape
    # A path is its probability, its current state within the last phone, and its phones.
    paths = [(likelihoods[0, 0, phone], 0, (phone,)) for phone in range(phone_count)]
    for frame in range(1, frame_count):
        extended_paths = []
        for path_prob, state, phones in paths:
            loop_prob = self_loop_probs[state, phones[-1]]
            extended_paths.append((path_prob * loop_prob, state, phones))
            forward_prob = path_prob * (1 - loop_prob)
            if state + 1 < states_per_phone:
                extended_paths.append((forward_prob, state + 1, phones))
            else:
                extended_paths += [(forward_prob / phone_count, 0, (*phones, phone)) for phone in range(phone_count)]
        paths = [
            (path_prob * likelihoods[frame, state, phones[-1]], state, phones)
            for path_prob, state, phones in extended_paths
        ]
    counts = np.zeros((phone_count, phone_count))
    for path_prob, _, phones in paths:
        for bigram in pairwise(phones):
            counts[bigram] += path_prob
    return counts / sum(path_prob for path_prob, _, _ in paths)


def make_probability_function(ngram):
    """Return a function of (word, *history), all strings, that computes P(word | history) by the ARPA back-off rule."""
    probs = {}
    backoff_weights = {}
    for section in zip(ngram.format_ngrams(), ngram.log_probs, ngram.backoffs, strict=True):
        for text, log_prob, log_backoff in zip(*section, strict=True):
            probs[tuple(text.split())] = np.exp(log_prob)
            backoff_weights[tuple(text.split())] = np.exp(log_backoff)

    def compute_probability(word, *history):
        if (*history, word) in probs:
            return probs[*history, word]
        return backoff_weights.get(history, 1) * compute_probability(word, *history[1:])

    return compute_probability


def enumerate_histories(ngram):
    """Yield every history that `ngram` can condition on, as a tuple of strings."""
    for length in range(ngram.order):
        yield from product(ngram.words, repeat=length)
        if length < ngram.order - 1:
            yield from (("<s>", *words) for words in product(ngram.words, repeat=length))


def merge_sequences(utterance, sequences):
    """Merge the single-letter units of `utterance` into each of `sequences` in turn, from left to right."""
    units = list(utterance)
    for sequence in sequences:
        for start in range(len(units)):
            if units[start : start + len(sequence)] == list(sequence):
                units[start : start + len(sequence)] = [sequence]
    return units


def run_algorithm_1(corpus, max_length, min_count):
    """Run Algorithm 1 of the Basque–Spanish paper on `corpus`, a list of strings with one letter per phone."""
    counts = Counter(
        utterance[start : start + length]
        for utterance in corpus
        for length in range(2, max_length + 1)
        for start in range(len(utterance) - length + 1)
    )
    candidates = sorted(counts, key=lambda ngram: (len(ngram), counts[ngram], ngram), reverse=True)
    # Labelling from the start can differ from step 7's relabelling, so steps 3 to 9 repeat until they delete nothing.
    while True:
        remaining = _delete_rare_candidates(corpus, candidates, min_count)
        if remaining == candidates:
            return candidates
        candidates = remaining


def _delete_rare_candidates(corpus, candidates, min_count):
    labelled_corpus = [merge_sequences(utterance, candidates) for utterance in corpus]
    remaining = list(candidates)
    for candidate in candidates:
        if sum(units.count(candidate) for units in labelled_corpus) >= min_count:
            continue
        remaining.remove(candidate)
        for units in labelled_corpus:
            if candidate in units:
                split_units = []
                for unit in units:
                    split_units += list(unit) if unit == candidate else [unit]
                units[:] = merge_sequences(split_units, remaining)
    return remaining
