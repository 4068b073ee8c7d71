"""Maximum a posteriori (MAP) adaptation of a recogniser to a small amount of speech, with or without transcripts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Recogniser
from phonolid.acoustic.statistics import SufficientStatistics, TranscribedUtterance, accumulate_statistics
from phonolid.common.errors import InvalidArgumentError, ModelError
from phonolid.lm.g2p import find_substitute_phones


def map_phone_set(source: Recogniser, phones: Sequence[str], similar_phones: Mapping[str, Sequence[str]]) -> Recogniser:
    """Build a recogniser for another phone inventory by copying the HMM states of the nearest phones.

    A phone that maps to a sequence, such as a diphthong, takes evenly spaced states from that sequence.

    Args:
        source: The recogniser to copy from.
        phones: The new inventory, with silence first.
        similar_phones: The substitutes of a phone that `source` lacks, in order of preference.

    Raises:
        ModelError: `source` has no substitute for one of `phones`.
    """
    source_states = np.empty((STATES_PER_PHONE, len(phones)), np.int64)
    for phone_id, phone in enumerate(phones):
        substitutes = find_substitute_phones(phone, source.phones, similar_phones)
        if substitutes is None:
            raise ModelError(
                f'The recogniser to adapt has neither the phone "{phone}" nor a substitute for it. Add one of its '
                f"phones to the phone map: {' '.join(source.phones[1:])}."
            )
        states = source.get_phone_states([source.phones.index(substitute) for substitute in substitutes]).ravel()
        source_states[:, phone_id] = states[np.linspace(0, len(states) - 1, STATES_PER_PHONE).astype(int)]
    return replace(
        source,
        phones=tuple(phones),
        gmms=source.gmms.select_states(source_states.ravel()),
        self_loop_probs=source.self_loop_probs.ravel()[source_states],
    )


def make_pseudo_transcript(utterance_id: str, decoded_phones: np.ndarray, frame_count: int) -> TranscribedUtterance:
    """Use the decoded phone ids of an utterance as its transcript, for unsupervised adaptation."""
    phones = np.concatenate([[SILENCE], decoded_phones, [SILENCE]])
    is_repeated_silence = (phones == SILENCE) & (np.diff(phones, prepend=-1) == 0)
    return TranscribedUtterance(utterance_id, phones[~is_repeated_silence], frame_count)


def adapt_recogniser(
    prior: Recogniser,
    utterances: Sequence[TranscribedUtterance],
    features: Mapping[str, np.ndarray],
    *,
    relevance: float,
    passes: int,
) -> tuple[Recogniser, SufficientStatistics]:
    """Adapt the means and mixture weights by MAP estimation.

    Args:
        prior: The unadapted recogniser, which is the prior in every pass.
        utterances: The adaptation data.
        features: The front end's output for each utterance id.
        relevance: The relevance factor: the occupancy at which a mean moves halfway to the mean of its data.
        passes: The number of iterations of alignment and re-estimation.

    Returns:
        The adapted recogniser, and the statistics of the last pass.

    Raises:
        InvalidArgumentError: `passes` is less than 1.
    """
    if passes < 1:
        raise InvalidArgumentError(f"passes must be at least 1, got {passes}.")
    adapted = prior
    for _ in range(passes):
        statistics = accumulate_statistics(adapted, utterances, features)
        adapted = replace(prior, gmms=_estimate_map_gmms(prior.gmms, statistics, relevance))
    return adapted, statistics


def _estimate_map_gmms(prior: DiagonalGmmSet, statistics: SufficientStatistics, relevance: float) -> DiagonalGmmSet:
    states = prior.gaussian_states
    means = (statistics.first_order_sums + relevance * prior.means) / (statistics.occupancies + relevance)
    weights = statistics.occupancies[:, 0] + relevance * prior.weights * prior.sizes[states]
    weights /= np.bincount(states, weights)[states]
    return replace(prior, weights=weights.astype(np.float32), means=means.astype(np.float32))
