"""A monophone recogniser: a three-state, left-to-right GMM-HMM for each phone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.gmm import DiagonalGmmSet
from phonolid.common.stored_types import register_stored_type
from phonolid.frontend.features import Mfcc

STATES_PER_PHONE = 3
SILENCE = 0  # the index of the silence phone in every inventory
SILENCE_NAME = "sil"


class Transitions(NamedTuple):
    """The log probabilities of each state's two arcs, both of shape (STATES_PER_PHONE, phone_count)."""

    self_loop_log_probs: np.ndarray
    forward_log_probs: np.ndarray

    @classmethod
    def from_self_loop_probs(cls, self_loop_probs: np.ndarray) -> Transitions:
        """Build the transitions from linear self-loop probabilities."""
        return cls(np.log(self_loop_probs).astype(np.float32), np.log1p(-self_loop_probs).astype(np.float32))


@register_stored_type(
    "Recogniser",
    front_end="front_end",
    phones="phones",
    gmms="mixtures",
    self_loop_probs="stay",
    insertion_penalty="penalty",
    frame_step="frame_step",
    semi_tied_transform="rotation",
)
@dataclass(frozen=True)
class Recogniser:
    """A GMM-HMM acoustic model with its front end and decoding settings.

    State k of phone p has the index k * phone_count + p, so that a search can update all phones in one SIMD operation.

    Attributes:
        front_end: Computes the features.
        phones: The phone inventory, with silence first.
        gmms: The emission model of each state.
        self_loop_probs: Shape (STATES_PER_PHONE, phone_count).
        insertion_penalty: The log score that the free phone loop subtracts for each phone.
        frame_step: Decoding evaluates one frame in this many, and interpolates the others.
        semi_tied_transform: With semi-tied covariances, the linear transform of the features,
            shape (dimension, dimension).
    """

    front_end: Mfcc
    phones: tuple[str, ...]
    gmms: DiagonalGmmSet
    self_loop_probs: np.ndarray
    insertion_penalty: float = 0.0
    frame_step: int = 1
    semi_tied_transform: np.ndarray | None = None

    @cached_property
    def transitions(self) -> Transitions:
        """The log transition probabilities."""
        return Transitions.from_self_loop_probs(self.self_loop_probs)

    def get_phone_states(self, phone_ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the state indices of each phone, shape (len(phone_ids), STATES_PER_PHONE)."""
        return np.asarray(phone_ids, np.int64)[:, None] + len(self.phones) * np.arange(STATES_PER_PHONE)

    def transform_features(self, features: np.ndarray) -> np.ndarray:
        """Apply the semi-tied transform, if there is one, to features of shape (frame_count, dimension)."""
        if self.semi_tied_transform is None:
            return features
        # In double precision, the product rounds to the same float32 on every processor.
        return (features @ self.semi_tied_transform.T.astype(float)).astype(np.float32)

    def compute_emissions(self, features: np.ndarray) -> np.ndarray:
        """Compute the emission log-likelihoods for decoding.

        Args:
            features: The front end's output, shape (frame_count, dimension).

        Returns:
            Shape (frame_count, STATES_PER_PHONE, phone_count).
        """
        emissions = self.gmms.compute_log_likelihoods(self.transform_features(features), frame_step=self.frame_step)
        emissions = emissions.reshape(len(features), *self.self_loop_probs.shape)
        # Silence has no temporal structure, but its states specialise in training, and a beam search would lose its
        # best path in a low-variance one. So all three get the maximum of their scores.
        emissions[:, :, SILENCE] = np.maximum.reduce(list(emissions[:, :, SILENCE].T))[:, None]
        return emissions

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return `compute_emissions` of audio at the front end's sample rate, shape (sample_count,)."""
        return self.compute_emissions(self.front_end(samples))
