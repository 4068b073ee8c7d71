"""Neural phone recognisers with the decoding interface of the GMM-HMM `Recogniser`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.network import SUBSAMPLING_FACTOR
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE, Transitions
from phonolid.common.archive import load_archive
from phonolid.common.errors import InvalidArgumentError
from phonolid.common.packaged_models import UNIVERSAL_MODEL_PATH
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.universal.networks import INPUT_SHIFTS, UNIVERSAL, PhoneNetwork, UniversalModel

NETWORK_SIZES = tuple(INPUT_SHIFTS)
SELF_LOOP_PROB = 0.5  # gives every path the same transition score, so the network alone determines the durations


@register_stored_type(
    "NeuralRecogniser",
    front_end="front_end",
    name="name",
    insertion_penalty="insertion_penalty",
    blank_penalty="blank_penalty",
    silence_weight="silence_weight",
)
@dataclass(frozen=True)
class NeuralRecogniser:
    """One of a `PhoneNetwork`'s recognisers, as an HMM with STATES_PER_PHONE states and 10 ms frames.

    Attributes:
        front_end: Maps 16 kHz samples to the features, which are the logits of all its recognisers.
        name: One of `front_end.names`.
        insertion_penalty: The log score that the free phone loop subtracts for each phone.
        blank_penalty: Subtracted from the log posterior of the CTC blank. CTC prefers the blank when it is uncertain
            of the phone, so without this it deletes many phones of a language that it was not trained on.
        silence_weight: The greatest cost, in nats per network frame, of assigning a blank to silence during speech or
            to a phone during silence.

    Raises:
        InvalidArgumentError: If `front_end` has no recogniser `name`.
    """

    front_end: PhoneNetwork
    name: str = UNIVERSAL
    insertion_penalty: float = 0.5
    blank_penalty: float = 1.0
    silence_weight: float = 0.5

    def __post_init__(self) -> None:
        if self.name not in self.front_end.names:
            raise InvalidArgumentError(
                f'There is no neural recogniser "{self.name}". Name one of: {", ".join(self.front_end.names)}.'
            )

    @property
    def phones(self) -> tuple[str, ...]:
        """The phone inventory, with silence first."""
        return self.front_end.inventories[self.front_end.names.index(self.name)]

    @property
    def self_loop_probs(self) -> np.ndarray:
        """Shape (STATES_PER_PHONE, phone_count)."""
        return np.full((STATES_PER_PHONE, len(self.phones)), SELF_LOOP_PROB)

    @cached_property
    def transitions(self) -> Transitions:
        """The log transition probabilities."""
        return Transitions.from_self_loop_probs(self.self_loop_probs)

    def compute_log_posteriors(self, features: np.ndarray) -> np.ndarray:
        """Return log P(phone | frame) for the front end's output, shape (frame_count, phone_count), every 30 ms.

        For the universal recogniser, column SILENCE is the CTC blank, without `blank_penalty`.
        """
        return _compute_log_softmax(features[:, self.front_end.output_slices[self.name]])

    def compute_emissions(self, features: np.ndarray) -> np.ndarray:
        """Compute the emission scores for decoding.

        Each 30 ms frame becomes three frames with a third of its log posterior, so the shortest phone is one network
        frame. The CTC blank is emitted by silence and by the last state of every phone. The language-independent
        recogniser's silence posterior decides between the two, so a phone lasts until the next phone or pause.
        The free phone loop therefore decodes a repeated phone as one.

        Args:
            features: The front end's output, shape (frame_count, output_count).

        Returns:
            Shape (SUBSAMPLING_FACTOR * frame_count, STATES_PER_PHONE, phone_count), in float32.
        """
        log_posteriors = self.compute_log_posteriors(features)
        emissions = log_posteriors[:, None].repeat(STATES_PER_PHONE, axis=1)
        if self.name == UNIVERSAL:
            language_independent_logits = features[:, self.front_end.output_slices[self.front_end.names[-1]]]
            silence_posteriors = np.exp(_compute_log_softmax(language_independent_logits)[:, [SILENCE]])
            blank_scores = log_posteriors[:, [SILENCE]] - self.blank_penalty
            emissions[:, -1] = np.maximum(log_posteriors, blank_scores - self.silence_weight * silence_posteriors)
            emissions[:, :, SILENCE] = blank_scores - self.silence_weight * (1 - silence_posteriors)
        return (emissions / SUBSAMPLING_FACTOR).repeat(SUBSAMPLING_FACTOR, axis=0)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return `compute_emissions` of mono audio at 16 kHz, shape (sample_count,)."""
        return self.compute_emissions(self.front_end(samples))


def load_neural_recogniser(
    size: str, name: str = UNIVERSAL, path: Path = UNIVERSAL_MODEL_PATH, weights_directory: Path | None = None
) -> NeuralRecogniser:
    """Load a neural recogniser. Its encoder's weights are loaded, and Whisper's downloaded, when it first runs.

    Args:
        size: One of NETWORK_SIZES.
        name: "universal", or one of the embedded network's recognisers: "en", "ko", "zh-CN", "multi" or "LI".
        path: The archive. The default is the one in the package.
        weights_directory: A local copy of Whisper's weights, for the size "whisper".

    Raises:
        InvalidArgumentError: If `size` or `name` is unknown.
        ModelError: If `path` is not a universal recogniser's archive.
    """
    if size not in NETWORK_SIZES:
        raise InvalidArgumentError(f'There is no network size "{size}". Name one of: {", ".join(NETWORK_SIZES)}.')
    model = load_archive(path, UniversalModel)
    if size == "embedded":
        return NeuralRecogniser(model.embedded, name)
    encoder = model.whisper.encoder
    if weights_directory is not None:
        encoder = encoder.relocate_weights(weights_directory)
    return NeuralRecogniser(replace(model.whisper, encoder=encoder), name)


def _compute_log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float32) - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
