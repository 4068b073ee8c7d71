"""The encoder of the embedded network, which reuses the forward pass that detected the speech."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.phone_bigrams import PHONE_BIGRAMS, embed_phone_bigrams
from phonolid.encoders.pooling import pool_statistics
from phonolid.encoders.speech_chunk import SpeechChunk

FRAME_STATISTICS = "frame_statistics"
MIN_POOLING_WEIGHT = 1e-4  # keeps a window of silence from having zero total weight


@register_stored_type("EmbeddedEncoder", self_loop_prob="self_loop_prob", prior_scale="prior_scale")
@dataclass(frozen=True)
class EmbeddedEncoder(SpeechEncoder):
    """Outputs `phone_bigrams` from every recogniser of the chunk's acoustic model, and `frame_statistics`.

    `frame_statistics` is the mean and standard deviation of the frame embeddings over the speech.

    Attributes:
        self_loop_prob: The self-loop probability of each phone's single state. A phone lasts only a few frames.
        prior_scale: The exponent of the phone priors by which the posteriors are divided. A value of 1 would give
            scaled likelihoods, which overweight rare phones.
    """

    name: ClassVar[str] = "embedded"

    self_loop_prob: float = 0.1
    prior_scale: float = 0.5

    @property
    def sample_rate(self) -> int:
        """0, because the encoder reads the network's output and no samples."""
        return 0

    def compute_phone_loops(self, chunk: SpeechChunk) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each recogniser's likelihoods and self-loop probabilities, as `embed_phone_bigrams` takes them."""
        for posteriors, priors in zip(chunk.network_output.posteriors, chunk.acoustic_model.phone_priors, strict=True):
            likelihoods = (posteriors / priors**self.prior_scale)[:, None]
            yield likelihoods, np.full(likelihoods.shape[1:], self.self_loop_prob)

    def encode(self, chunk: SpeechChunk, windows: Sequence[slice]) -> dict[str, np.ndarray]:
        network_output = chunk.network_output
        bigram_embeddings = [embed_phone_bigrams(chunk, windows, *loop) for loop in self.compute_phone_loops(chunk)]
        outputs = {PHONE_BIGRAMS: np.hstack(bigram_embeddings)}
        if chunk.acoustic_model.has_frame_embeddings:
            weights = network_output.non_silence_posteriors + np.float32(MIN_POOLING_WEIGHT)
            outputs[FRAME_STATISTICS] = pool_statistics(network_output.frame_embeddings, windows, weights)
        return outputs
