"""A neural recogniser as the papers' systems use it: over one language's phones, and on the scale of GMM scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from phonolid.acoustic.interface import FrontEnd, PhoneRecogniser
from phonolid.acoustic.recogniser import STATES_PER_PHONE, Recogniser, Transitions
from phonolid.common.archive import load_archive
from phonolid.common.stored_types import register_stored_type

STATE_INDICES = np.arange(STATES_PER_PHONE)[:, None]


@register_stored_type(
    "MappedRecogniser",
    source="source",
    network_size="network_size",
    phones="phones",
    source_phone_ids="source_phone_ids",
    phone_offsets="phone_offsets",
    acoustic_scale="acoustic_scale",
    insertion_penalty="insertion_penalty",
)
@dataclass(frozen=True)
class MappedRecogniser:
    """A recogniser whose every HMM state takes its score from a state of a neural recogniser.

    Attributes:
        source: The neural recogniser.
        network_size: The name of its network, which identifies the stored features that it can decode.
        phones: The phone inventory, with silence first.
        source_phone_ids: The source's phone for each state of each phone, shape (STATES_PER_PHONE, phone_count).
        phone_offsets: Added to each phone's score in every frame, after scaling, shape (phone_count,).
        acoustic_scale: The factor applied to the source's log posteriors. They vary much less than GMM
            log-likelihoods do; after scaling, the same beams, penalties and n-gram weights suit both.
        insertion_penalty: The log score that the free phone loop subtracts for each phone, after scaling.
    """

    source: PhoneRecogniser
    network_size: str
    phones: tuple[str, ...]
    source_phone_ids: np.ndarray
    phone_offsets: np.ndarray
    acoustic_scale: float
    insertion_penalty: float

    @property
    def front_end(self) -> FrontEnd:
        """The source's network."""
        return self.source.front_end

    @cached_property
    def self_loop_probs(self) -> np.ndarray:
        """Shape (STATES_PER_PHONE, phone_count)."""
        return self.source.self_loop_probs[STATE_INDICES, self.source_phone_ids]

    @cached_property
    def transitions(self) -> Transitions:
        """The log transition probabilities."""
        return Transitions.from_self_loop_probs(self.self_loop_probs)

    def compute_emissions(self, features: np.ndarray) -> np.ndarray:
        """Compute each state's scaled score relative to the source's best state in the same frame.

        Args:
            features: The front end's output.

        Returns:
            Shape (frame_count, STATES_PER_PHONE, phone_count). The scores of recognisers with the
            same source are comparable, whatever their inventories.
        """
        source_emissions = self.source.compute_emissions(features)
        frame_count, _, source_phone_count = source_emissions.shape
        state_scores = source_emissions.reshape(frame_count, STATES_PER_PHONE * source_phone_count)
        emissions = state_scores.take(STATE_INDICES * source_phone_count + self.source_phone_ids, axis=1)
        emissions -= state_scores.max(axis=1)[:, None, None]
        emissions *= np.float32(self.acoustic_scale)
        emissions += self.phone_offsets
        return emissions


def assign_source_phones(pronunciations: Sequence[Sequence[str]], source_phones: Sequence[str]) -> np.ndarray:
    """Distribute each phone's pronunciation over its HMM states.

    Args:
        pronunciations: For each phone, the one or more source phones that express it, such as a diphthong's vowels.
        source_phones: The source's inventory.

    Returns:
        The `source_phone_ids` of a MappedRecogniser.
    """
    return np.array(
        [
            [source_phones.index(phones[state * len(phones) // STATES_PER_PHONE]) for phones in pronunciations]
            for state in range(STATES_PER_PHONE)
        ]
    )


def load_phone_recogniser(path: Path) -> Recogniser | MappedRecogniser:
    """Load a GMM-HMM recogniser or a mapped neural recogniser from `path`."""
    expected_types: tuple[type[Recogniser | MappedRecogniser], ...] = (Recogniser, MappedRecogniser)
    return load_archive(path, expected_types)
