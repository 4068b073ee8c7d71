"""Agglomerative clustering of the phones of several recognisers into language-independent units.

Phones are indexed in the order of the recognisers and their inventories, without silence.
"""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from phonolid.acoustic.recogniser import STATES_PER_PHONE, Recogniser
from phonolid.common.errors import InvalidArgumentError, ModelError

SAMPLED_FRAMES_PER_STATE = 200


def compute_phone_distances(recognisers: Sequence[Recogniser]) -> np.ndarray:
    """Estimate the symmetrised Kullback–Leibler divergence between phones, averaged over corresponding HMM states.

    The estimate is by Monte Carlo, from frames that are sampled from the GMMs.

    Returns:
        Shape (phone_count, phone_count).

    Raises:
        ModelError: A recogniser has semi-tied covariances.
    """
    if any(recogniser.semi_tied_transform is not None for recogniser in recognisers):
        raise ModelError(
            "Recognisers with semi-tied covariances have different feature spaces, so their phones cannot be "
            "clustered. Train them without semi-tied covariances."
        )
    rng = np.random.default_rng(0)
    phone_count = sum(len(recogniser.phones) - 1 for recogniser in recognisers)
    mean_log_likelihoods = np.zeros((phone_count, phone_count))  # of the row's frames under the column's model
    for hmm_state in range(STATES_PER_PHONE):
        gmm_sets = []
        for recogniser in recognisers:
            states = recogniser.get_phone_states(np.arange(1, len(recogniser.phones)))[:, hmm_state]
            gmm_sets.append(recogniser.gmms.select_states(states))
        frames = np.concatenate([gmms.sample_frames(SAMPLED_FRAMES_PER_STATE, rng) for gmms in gmm_sets])
        log_likelihoods = np.hstack([gmms.compute_log_likelihoods(frames) for gmms in gmm_sets])
        by_phone = log_likelihoods.reshape(phone_count, SAMPLED_FRAMES_PER_STATE, phone_count)
        mean_log_likelihoods += by_phone.mean(axis=1) / STATES_PER_PHONE
    divergences = np.diag(mean_log_likelihoods)[:, None] - mean_log_likelihoods
    return np.maximum(divergences + divergences.T, 0) / 2


def build_phone_tree(recognisers: Sequence[Recogniser]) -> np.ndarray:
    """Cluster the phones of `recognisers`, and return SciPy's linkage matrix, shape (phone_count - 1, 4).

    Ward's linkage gives clusters of similar size, whereas average linkage leaves outlying phones as singletons.
    """
    return linkage(np.sqrt(squareform(compute_phone_distances(recognisers), checks=False)), "ward")


def cut_phone_tree(tree: np.ndarray, unit_count: int) -> np.ndarray:
    """Cut the linkage matrix `tree` into `unit_count` clusters, and return each phone's cluster index.

    Raises:
        InvalidArgumentError: There are fewer phones than `unit_count`.
    """
    phone_count = len(tree) + 1
    if unit_count > phone_count:
        raise InvalidArgumentError(
            f"{unit_count} units cannot be made from {phone_count} phones. Request at most {phone_count}."
        )
    if unit_count == phone_count:
        return np.arange(unit_count)
    return cut_tree(tree, unit_count)[:, 0]
