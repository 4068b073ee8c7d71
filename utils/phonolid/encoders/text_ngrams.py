"""The encoder that scores the universal recogniser's posteriors under the phone n-grams of each enrolled text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import FRAME_SECONDS
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import ModelError
from phonolid.common.probability import softmax
from phonolid.common.stored_types import register_stored_type
from phonolid.decoding.ctc_forward import BLANK, compute_ctc_frame_scores
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.encoders.universal.networks import UNIVERSAL, EmbeddedPhoneNetwork, WhisperPhoneNetwork
from phonolid.lm.automaton import NgramAutomaton, build_ngram_automaton

TEXT_SCORES = "scores"  # the name of the output
MIN_WINDOW_SPEECH_SECONDS = 0.05  # bounds the score per second of a window that is nearly all silence
MAX_ORDER = 8
# A cohort stores each −log posterior as a uint8 multiple of this step.
COHORT_LOG_STEP = 0.25


@register_stored_type(
    "TextNgramOptions",
    order="order",
    backoff_scale="backoff_scale",
    min_history_count="min_history_count",
    temperature="temperature",
    beam="beam",
    min_relative_posterior="min_relative_posterior",
)
@dataclass(frozen=True)
class TextNgramOptions:
    """The tuned settings of text scoring. A model stores them, because its calibration depends on them.

    Attributes:
        order: See `build_ngram_automaton`.
        backoff_scale: Likewise.
        min_history_count: Likewise.
        temperature: Divides the recogniser's logits, which are overconfident in languages that it was not trained on.
        beam: See `compute_ctc_frame_scores`.
        min_relative_posterior: Likewise.
    """

    order: int = 5
    backoff_scale: float = 1.5
    min_history_count: int = 3
    temperature: float = 1.25
    beam: float = 3e-3
    min_relative_posterior: float = 5e-3


@register_stored_type("PosteriorCohort", costs="costs", end_frames="end_frames", speech_seconds="speech_seconds")
@dataclass(frozen=True)
class PosteriorCohort:
    """A recogniser's output for one chunk in each of many languages.

    Attributes:
        costs: −log posterior / COHORT_LOG_STEP, uint8, shape (frame_count, phone_count).
        end_frames: The exclusive end frame of each chunk, shape (chunk_count,).
        speech_seconds: The speech duration of each chunk, shape (chunk_count,).
    """

    costs: np.ndarray
    end_frames: np.ndarray
    speech_seconds: np.ndarray

    @classmethod
    def from_logits(cls, logits: Sequence[np.ndarray], speech_seconds: Sequence[float]) -> PosteriorCohort:
        """Quantise the `logits` of each chunk, which have shape (frame_count, phone_count)."""
        stacked = np.vstack(logits)
        costs = np.rint((stacked.max(axis=1, keepdims=True) - stacked) / COHORT_LOG_STEP).clip(max=255)
        return cls(costs.astype(np.uint8), np.cumsum(list(map(len, logits))), np.array(speech_seconds))

    def compute_logits(self) -> np.ndarray:
        """Return the logits of all frames, shape (frame_count, phone_count)."""
        return self.costs * np.float32(-COHORT_LOG_STEP)


@register_stored_type(
    "TextNgramEncoder",
    network="network",
    confusions="confusions",
    phone_priors="phone_priors",
    cohort="cohort",
    options="options",
    texts="texts",
)
@dataclass(frozen=True)
class TextNgramEncoder(SpeechEncoder):
    """Outputs `scores`: for each text, log E[P(phones | text) / P(phones | priors)] per second of speech.

    The expectation is over all phone sequences, under the recogniser's posteriors smoothed by its confusions.

    Attributes:
        network: The universal recogniser. The embedded size runs on the chunk's own acoustic model.
        confusions: P(phone of the text | recognised phone), shape (phone_count, phone_count), with the blank first.
        phone_priors: The mean smoothed posterior of each phone other than the blank, shape (phone_count,).
        cohort: Speech in other languages, on which the bias of a new text is measured.
        options: The settings.
        texts: The phone ids of each text.
    """

    name: ClassVar[str] = "text_ngrams"

    network: EmbeddedPhoneNetwork | WhisperPhoneNetwork
    confusions: np.ndarray
    phone_priors: np.ndarray
    cohort: PosteriorCohort
    options: TextNgramOptions = field(default_factory=TextNgramOptions)
    texts: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        if not 2 <= self.options.order <= MAX_ORDER:
            raise ModelError(f"the n-gram order is {self.options.order}, and must be from 2 to {MAX_ORDER}.")

    @property
    def phones(self) -> tuple[str, ...]:
        """The recogniser's inventory. Index 0 is the blank."""
        return self.network.inventories[self.network.names.index(UNIVERSAL)]

    def relocate_weights(self, directory: Path) -> Self:
        if isinstance(self.network, EmbeddedPhoneNetwork):
            return self
        return replace(self, network=replace(self.network, encoder=self.network.encoder.relocate_weights(directory)))

    def encode(self, chunk: SpeechChunk, windows: Sequence[slice]) -> dict[str, np.ndarray]:
        frame_scores = self.score_frames(compute_universal_logits(self.network, chunk))
        scores = [frame_scores[window].sum(axis=0) for window in chunk.rescale_windows(windows, len(frame_scores))]
        non_silence_posteriors = chunk.network_output.non_silence_posteriors
        speech_seconds = np.array([[non_silence_posteriors[window].sum() * FRAME_SECONDS] for window in windows])
        return {TEXT_SCORES: (scores / speech_seconds.clip(min=MIN_WINDOW_SPEECH_SECONDS)).astype(np.float32)}

    def score_frames(self, logits: np.ndarray) -> np.ndarray:
        """Return each frame's term of each text's score, shape (frame_count, text_count), from one chunk's `logits`."""
        options = self.options
        posteriors = softmax(logits / np.float32(options.temperature)) @ self.confusions
        return np.column_stack(
            [
                compute_ctc_frame_scores(
                    posteriors, automaton, beam=options.beam, min_relative_posterior=options.min_relative_posterior
                )
                for automaton in self._automata
            ]
        )

    def score_cohort(self) -> np.ndarray:
        """Return each text's median score per second on the cohort, in which its own language may also occur."""
        chunk_logits = np.split(self.cohort.compute_logits(), self.cohort.end_frames[:-1])
        scores = np.array([self.score_frames(logits).sum(axis=0) for logits in chunk_logits])
        return np.median(scores / self.cohort.speech_seconds[:, None], axis=0)

    @cached_property
    def _automata(self) -> list[NgramAutomaton]:
        """The n-gram model of each text, with its probabilities divided by the priors."""
        automata = []
        for phone_ids in self.texts:
            if phone_ids.min() <= BLANK:
                raise ValueError(f"a text has the phone id {phone_ids.min()}")
            automaton = build_ngram_automaton(
                phone_ids,
                self.phone_priors,
                order=self.options.order,
                backoff_scale=self.options.backoff_scale,
                min_history_count=self.options.min_history_count,
            )
            arc_weights = automaton.arc_weights / self.phone_priors[automaton.vocabulary]
            automata.append(automaton._replace(arc_weights=arc_weights.astype(np.float32)))
        return automata


def compute_universal_logits(network: EmbeddedPhoneNetwork | WhisperPhoneNetwork, chunk: SpeechChunk) -> np.ndarray:
    """Return the universal recogniser's logits for `chunk`, shape (frame_count, phone_count)."""
    if isinstance(network, WhisperPhoneNetwork):
        logits = network.compute_logits(network.encoder.get_layer_outputs(chunk))
    else:
        logits = network.compute_logits(chunk.acoustic_model, chunk.get_samples(SAMPLE_RATE))
    return logits[:, network.output_slices[UNIVERSAL]]
