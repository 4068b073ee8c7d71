"""The acoustic model of format 2: a time-delay network on the telephone band, without a speech output."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import ACOUSTIC_MODEL_KEYS, AcousticModel, NetworkOutput
from phonolid.acoustic.nnet.network import Affine, apply_rms_norm, splice_frames
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE
from phonolid.common.arrays import compute_slices
from phonolid.common.probability import softmax
from phonolid.common.stored_types import register_stored_type


@register_stored_type("TimeDelay", affine="affine", dilation="gap")
@dataclass(frozen=True)
class TimeDelayLayer:
    """A residual layer over the frames at −dilation, 0 and +dilation. A dilation of 0 marks the input layer."""

    affine: Affine
    dilation: int

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        dilation = self.dilation
        if not dilation:
            return self.affine(splice_frames(hidden).transpose(0, 2, 1), relu=True, use_float32=True)
        padded = np.pad(apply_rms_norm(hidden), ((dilation, dilation), (0, 0)))
        context = np.hstack([padded[: -2 * dilation], padded[dilation:-dilation], padded[2 * dilation :]])
        return hidden + self.affine(context, relu=True, use_float32=True)


@register_stored_type("Credence", reference_information="varied", presence_exponent="clarity_power")
@dataclass(frozen=True)
class LegacyConfidenceScale:
    """Discounts scores on audio that may be music. Its constants are part of the calibration of stored models.

    Attributes:
        reference_information: The mutual information between frames and phones in the training speech, in nats.
        presence_exponent: The exponent of the discount for a low mean non-silence posterior.
    """

    reference_information: float = 0.0
    presence_exponent: float = 2.0

    def __call__(self, output: NetworkOutput) -> float:
        """Return a scale of at most 1. Speech has many distinct phones; music alternates one phone with silence."""
        joint = output.language_independent_posteriors[:, SILENCE + 1 :] + np.float32(1e-9)
        joint /= joint.sum()
        information = (joint * np.log(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True))).sum()
        information_scale = 1.0
        if self.reference_information > 0:
            information_scale = np.interp(information / self.reference_information, (2 / 3, 1), (0.02, 1))
        presence_scale = np.interp(output.mean_speech_probability, (0.8, 0.94), (0.1, 1))
        return float(information_scale * presence_scale**self.presence_exponent)


@register_stored_type("Format2AcousticModel", **ACOUSTIC_MODEL_KEYS, confidence_scale="credence")
@dataclass(frozen=True)
class Format2AcousticModel(AcousticModel):
    """An acoustic model with one output for each HMM state. The non-silence posterior replaces the speech output.

    Attributes:
        confidence_scale: Replaces the phone confidence in a format-2 identifier.
    """

    min_speech_probability: ClassVar[float] = 0.7  # music gives intermediate non-silence posteriors

    confidence_scale: LegacyConfidenceScale | None = None

    @cached_property
    def output_slices(self) -> list[slice]:
        return compute_slices([STATES_PER_PHONE * len(inventory) for inventory in self.phones])

    @cached_property
    def phone_priors(self) -> list[np.ndarray]:
        state_priors = (np.exp(self.log_priors[columns]) for columns in self.output_slices)
        return [priors.reshape(STATES_PER_PHONE, -1).sum(axis=0) for priors in state_priors]

    def __call__(self, samples: np.ndarray) -> NetworkOutput:
        outputs = self.compute_raw_outputs(samples)
        state_posteriors = (softmax(outputs[:, columns]) for columns in self.output_slices)
        posteriors = [np.sum(np.hsplit(states, STATES_PER_PHONE), axis=0) for states in state_posteriors]
        return NetworkOutput(posteriors, 1 - posteriors[-1][:, SILENCE], outputs[:, :0])

    def compute_phone_confidence(self, output: NetworkOutput) -> float:
        return self.confidence_scale(output) if self.confidence_scale else super().compute_phone_confidence(output)
