"""The encoder of GMM-HMM phone recognisers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from phonolid.acoustic.recogniser import Recogniser
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.phone_bigrams import PHONE_BIGRAMS, embed_phone_bigrams
from phonolid.encoders.speech_chunk import SpeechChunk


@register_stored_type("GmmEncoder", recognisers="recognisers", acoustic_scale="acoustic_scale")
@dataclass(frozen=True)
class GmmEncoder(SpeechEncoder):
    """Outputs `phone_bigrams`, concatenated over the recognisers.

    Attributes:
        recognisers: The GMM-HMM recognisers.
        acoustic_scale: The factor on their log-likelihoods, which flattens the phone posteriors.
    """

    name: ClassVar[str] = "gmm"

    recognisers: tuple[Recogniser, ...]
    acoustic_scale: float = 0.1

    @property
    def sample_rate(self) -> int:
        return max(recogniser.front_end.rate for recogniser in self.recognisers)

    def encode(self, chunk: SpeechChunk, windows: Sequence[slice]) -> dict[str, np.ndarray]:
        embeddings = []
        for recogniser in self.recognisers:
            log_likelihoods = recogniser(chunk.get_samples(recogniser.front_end.rate))
            frame_maxima = log_likelihoods.max(axis=(1, 2), keepdims=True)
            likelihoods = np.exp(self.acoustic_scale * (log_likelihoods - frame_maxima))
            embeddings.append(embed_phone_bigrams(chunk, windows, likelihoods, recogniser.self_loop_probs))
        return {PHONE_BIGRAMS: np.hstack(embeddings)}
