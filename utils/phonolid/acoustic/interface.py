"""The interface between acoustic models, GMM or neural, and the decoders."""

from typing import Protocol

import numpy as np

from phonolid.acoustic.recogniser import Transitions


class FrontEnd(Protocol):
    """Computes a recogniser's features from audio."""

    @property
    def rate(self) -> int:
        """The sample rate in Hz."""

    def __call__(self, samples: np.ndarray, /) -> np.ndarray:
        """Return the features of mono float32 `samples`, shape (feature_frame_count, dimension)."""


class PhoneRecogniser(Protocol):
    """An acoustic model that gives frame log-likelihoods for the three HMM states of each of its phones."""

    @property
    def front_end(self) -> FrontEnd:
        """Computes the features."""

    @property
    def phones(self) -> tuple[str, ...]:
        """The phone inventory, with silence first."""

    @property
    def self_loop_probs(self) -> np.ndarray:
        """Shape (STATES_PER_PHONE, phone_count)."""

    @property
    def transitions(self) -> Transitions:
        """The log transition probabilities."""

    @property
    def insertion_penalty(self) -> float:
        """The log score that the free phone loop subtracts for each phone."""

    def compute_emissions(self, features: np.ndarray, /) -> np.ndarray:
        """Return a log-likelihood every 10 ms, shape (frame_count, STATES_PER_PHONE, phone_count)."""
