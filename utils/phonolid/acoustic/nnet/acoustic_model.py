"""The embedded acoustic model: several phone recognisers and a speech detector that share one network."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from phonolid.acoustic.nnet.network import SUBSAMPLING_FACTOR, Network
from phonolid.acoustic.recogniser import SILENCE, Recogniser
from phonolid.augmentation.rir_noise_bank import RirNoiseBank
from phonolid.common.archive import load_archive
from phonolid.common.arrays import compute_slices
from phonolid.common.packaged_models import SHIPPED_NETWORK_PATH
from phonolid.common.probability import softmax
from phonolid.common.stored_types import register_stored_type
from phonolid.frontend.features import FRAMES_PER_SECOND
from phonolid.frontend.filterbank import Filterbank

FRAME_SECONDS = SUBSAMPLING_FACTOR / FRAMES_PER_SECOND  # the shift of the network's output frames


@dataclass(frozen=True)
class NetworkOutput:
    """The network's output for a chunk of audio, one frame every FRAME_SECONDS.

    Attributes:
        posteriors: For each recogniser, P(phone | frame), shape (frame_count, phone_count).
        speech_probabilities: P(speech | frame), as opposed to music, tones or noise, shape (frame_count,).
        frame_embeddings: The regression of the teacher's PCA-reduced frames, shape (frame_count, dimension).
    """

    posteriors: list[np.ndarray]
    speech_probabilities: np.ndarray
    frame_embeddings: np.ndarray

    @property
    def language_independent_posteriors(self) -> np.ndarray:
        """The posteriors of the last recogniser, whose units are trained on all the data."""
        return self.posteriors[-1]

    @cached_property
    def non_silence_posteriors(self) -> np.ndarray:
        """1 − P(silence | frame), shape (frame_count,)."""
        return 1 - self.language_independent_posteriors[:, SILENCE]

    @cached_property
    def mean_speech_probability(self) -> float:
        """The mean of `speech_probabilities` over the frames that are not silence."""
        weights = self.non_silence_posteriors
        return float(weights @ self.speech_probabilities / (weights.sum() + 1e-9))

    def select_frames(self, window: slice) -> NetworkOutput:
        """Return the output for the frames in `window`."""
        posteriors = [recogniser_posteriors[window] for recogniser_posteriors in self.posteriors]
        return NetworkOutput(posteriors, self.speech_probabilities[window], self.frame_embeddings[window])


ACOUSTIC_MODEL_KEYS = {
    "network": "network",
    "names": "names",
    "phones": "phones",
    "log_priors": "log_priors",
    "front_end": "front_end",
    "cutoff_hz": "highest_hertz",
    "rir_noise_bank": "scenes",
}


@register_stored_type("AcousticModel", **ACOUSTIC_MODEL_KEYS)
@dataclass(frozen=True)
class AcousticModel:
    """A network whose outputs are each recogniser's phone logits, then a speech logit, then a frame embedding.

    Attributes:
        network: The network.
        names: The name of each recogniser. The last is the language-independent one.
        phones: The phone inventory of each recogniser, with silence first.
        log_priors: The log prior of every phone output, in output order.
        front_end: The feature extractor.
        cutoff_hz: The low-pass cutoff that is applied to audio before every encoder, or None for the full band.
        rir_noise_bank: The impulse responses and noises with which enrolment speech is augmented.
    """

    min_speech_probability: ClassVar[float] = 0.5  # a chunk with a lower mean probability is not speech

    network: Network
    names: tuple[str, ...]
    phones: tuple[tuple[str, ...], ...]
    log_priors: np.ndarray
    front_end: Filterbank = field(default_factory=Filterbank)
    cutoff_hz: float | None = None
    rir_noise_bank: RirNoiseBank | None = None

    @staticmethod
    def load_shipped() -> AcousticModel:
        """Load the acoustic model that is included in the package."""
        return load_archive(SHIPPED_NETWORK_PATH, AcousticModel)

    @cached_property
    def output_slices(self) -> list[slice]:
        """The columns of the network's output that belong to each recogniser."""
        return compute_slices([len(inventory) for inventory in self.phones])

    @cached_property
    def phone_priors(self) -> list[np.ndarray]:
        """For each recogniser, the prior of each phone."""
        return [np.exp(self.log_priors[columns]) for columns in self.output_slices]

    @property
    def has_frame_embeddings(self) -> bool:
        """Whether the network has outputs after the phone logits and the speech logit."""
        return len(self.network.output.bias) > len(self.log_priors) + 1

    def __call__(self, samples: np.ndarray) -> NetworkOutput:
        """Run the network on mono `samples` at the front end's sample rate."""
        outputs = self.compute_raw_outputs(samples)
        speech_column = len(self.log_priors)
        posteriors = [softmax(outputs[:, columns]) for columns in self.output_slices]
        speech_probabilities = (1 + np.tanh(outputs[:, speech_column] / 2)) / 2  # a sigmoid that cannot overflow
        return NetworkOutput(posteriors, speech_probabilities, outputs[:, speech_column + 1 :])

    def compute_raw_outputs(self, samples: np.ndarray) -> np.ndarray:
        """Return the output layer's activations for `samples`, shape (frame_count, output_count)."""
        features = self.front_end(samples)
        if not len(features):
            return np.empty((0, len(self.network.output.bias)), np.float32)
        return self.network(features)

    def compute_phone_confidence(self, output: NetworkOutput) -> float:
        """Return the mean posterior of the best phone over the non-silent frames. Reverberation and noise lower it."""
        top_posteriors = output.language_independent_posteriors[:, SILENCE + 1 :].max(axis=1)
        return float(top_posteriors.sum() / (output.non_silence_posteriors.sum() + 1e-9))


def load_recogniser(path: Path) -> Recogniser | AcousticModel:
    """Load a GMM-HMM recogniser or a neural acoustic model from `path`."""
    expected_types: tuple[type[Recogniser | AcousticModel], ...] = (Recogniser, AcousticModel)
    return load_archive(path, expected_types)
