"""PPRLM: parallel phone recognition followed by language modelling.

Each recogniser's output is scored by one n-gram per language, estimated from that recogniser's decoding of the
language's training speech.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.acoustic.interface import PhoneRecogniser
from phonolid.common.stored_types import register_stored_type
from phonolid.lm.ngram import TokenSequences
from phonolid.systems.free_decoding import decode_chunk
from phonolid.systems.phonotactics import EstimationOptions, PhonotacticEstimator, PhonotacticModel
from phonolid.systems.scores import AudioSource, Scores

MIN_TOTAL_WEIGHT = 1e-9  # Avoids division by zero for a language without utterances.


def compute_speaker_weights(language_masks: np.ndarray, speakers: np.ndarray, discount: float) -> np.ndarray:
    """Weight utterances so that a speaker's n utterances count as n ** (1 − discount).

    Utterances of one speaker are correlated, so a speaker with many of them would otherwise dominate the n-gram.

    Args:
        language_masks: The training utterances of each language, shape (language_count, utterance_count).
        speakers: The speaker index of each utterance, shape (utterance_count,).
        discount: 0 gives every utterance the same weight, and 1 gives every speaker the same weight.

    Returns:
        Weights with the shape of `language_masks`. Each row sums to that language's number of utterances.
    """
    weights = np.array(
        [mask / np.maximum(np.bincount(speakers, mask)[speakers], 1) ** discount for mask in language_masks]
    )
    scales = language_masks.sum(axis=1) / np.maximum(weights.sum(axis=1), MIN_TOTAL_WEIGHT)
    return weights * scales[:, None]


@register_stored_type("Prlm", recogniser="recogniser", models="models")
@dataclass(frozen=True)
class Prlm:
    """One recogniser's subsystem. PPRLM runs several in parallel, and the back end sums their scores.

    Attributes:
        recogniser: The phone recogniser.
        models: One phonotactic model per language, over the recogniser's phones.
    """

    recogniser: PhoneRecogniser
    models: tuple[PhonotacticModel, ...]

    @classmethod
    def train(
        cls,
        recogniser: PhoneRecogniser,
        phone_sequences: TokenSequences,
        language_weights: np.ndarray,
        options: EstimationOptions,
        interpolation_mask: np.ndarray | None = None,
    ) -> Prlm:
        """Estimate each language's model from decoded speech.

        Args:
            recogniser: The recogniser that decoded `phone_sequences`.
            phone_sequences: The phone ids of each utterance.
            language_weights: The weight of each utterance in each model, shape (language_count, utterance_count).
            options: The n-gram's order, smoothing and units.
            interpolation_mask: Shape (utterance_count,). If given, each model is interpolated, with equal weights,
                with a model of only these utterances.
        """
        used_mask = language_weights.any(axis=0)
        used_sequences = [phone_sequences[row] for row in np.flatnonzero(used_mask).tolist()]
        estimator = PhonotacticEstimator(used_sequences, recogniser.phones, options)
        models = []
        for weights in language_weights:
            subset_weights = None if interpolation_mask is None else (weights * interpolation_mask)[used_mask]
            models.append(estimator(weights[used_mask], subset_weights))
        return cls(recogniser, tuple(models))

    @property
    def sample_rate(self) -> int:
        """The sample rate in Hz of the recogniser's front end."""
        return self.recogniser.front_end.rate

    def score_phone_sequences(self, phone_sequences: TokenSequences) -> Scores:
        """Return log P(sequence | language) for every language, with the number of phones as the length."""
        log_probs = np.column_stack([model.score(phone_sequences) for model in self.models])
        return Scores.of_stream(log_probs, np.array([len(sequence) for sequence in phone_sequences]))

    def score(self, chunks: Sequence[AudioSource]) -> Scores:
        """Decode each chunk with a free phone loop, and score its phone sequence, including silences."""
        return self.score_phone_sequences([decode_chunk(self.recogniser, chunk).units for chunk in chunks])
