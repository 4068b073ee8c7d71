"""PRLM on lattices: bigrams are estimated from, and score, the expected counts over all paths of the phone loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.acoustic.interface import PhoneRecogniser
from phonolid.acoustic.mapped_recogniser import MappedRecogniser
from phonolid.common.stored_types import register_stored_type
from phonolid.decoding.posteriors import compute_expected_bigram_counts
from phonolid.lm.expected_counts import ExpectedBigramCounts, score_expected_counts
from phonolid.lm.ngram import interpolate_models
from phonolid.lm.sequences import UnitInventory
from phonolid.systems.phonotactics import PhonotacticModel
from phonolid.systems.scores import AudioSource, Scores

MIN_LOG_LIKELIHOOD = -27.0  # relative to the frame's best state; it keeps at least one path through every frame
# A network has no trained transitions. This value about cancels the lattice's entry probability of 1 / phone_count,
# which would otherwise delete short phones.
NEURAL_SELF_LOOP_PROB = 0.2


def count_lattice_bigrams(recogniser: PhoneRecogniser, features: np.ndarray, acoustic_scale: float) -> np.ndarray:
    """Return one utterance's expected phone bigram counts, shape (phone_count, phone_count).

    Args:
        recogniser: The recogniser, whose free phone loop is the lattice.
        features: The output of its front end.
        acoustic_scale: The factor applied to its log-likelihoods. A smaller one gives flatter posteriors.
    """
    emissions = recogniser.compute_emissions(features)
    log_likelihoods = np.float32(acoustic_scale) * (emissions - emissions.max(axis=(1, 2), keepdims=True))
    likelihoods = np.exp(np.maximum(log_likelihoods, MIN_LOG_LIKELIHOOD))
    self_loop_probs = recogniser.self_loop_probs
    if isinstance(recogniser, MappedRecogniser):
        self_loop_probs = np.full_like(self_loop_probs, NEURAL_SELF_LOOP_PROB)
    return compute_expected_bigram_counts(likelihoods, self_loop_probs, [slice(None)])[0]


@register_stored_type("LatticePrlm", recogniser="recogniser", models="models", acoustic_scale="acoustic_scale")
@dataclass(frozen=True)
class LatticePrlm:
    """One recogniser's subsystem of PPRLM, with expected counts in place of the best path's.

    Attributes:
        recogniser: The phone recogniser.
        models: One bigram per language, over the recogniser's phones.
        acoustic_scale: As for `count_lattice_bigrams`.
    """

    recogniser: PhoneRecogniser
    models: tuple[PhonotacticModel, ...]
    acoustic_scale: float

    @classmethod
    def train(
        cls,
        recogniser: PhoneRecogniser,
        bigram_counts: np.ndarray,
        language_weights: np.ndarray,
        *,
        acoustic_scale: float,
        pool_weight: float,
        interpolation_mask: np.ndarray | None = None,
    ) -> LatticePrlm:
        """Estimate each language's bigram.

        Args:
            recogniser: The recogniser that gave `bigram_counts`.
            bigram_counts: Each utterance's expected counts, shape (utterance_count, phone_count, phone_count).
            language_weights: As for `Prlm.train`.
            acoustic_scale: The scale at which `bigram_counts` were computed.
            pool_weight: As in `EstimationOptions`.
            interpolation_mask: As for `Prlm.train`.
        """
        used_mask = language_weights.any(axis=0)
        counts = ExpectedBigramCounts(bigram_counts[used_mask], recogniser.phones)
        models = []
        for weights in language_weights:
            ngram = counts.estimate_model(weights[used_mask], pool_weight)
            if interpolation_mask is not None:
                subset_ngram = counts.estimate_model((weights * interpolation_mask)[used_mask], pool_weight)
                ngram = interpolate_models(ngram, subset_ngram)
            models.append(PhonotacticModel(UnitInventory(recogniser.phones), ngram))
        return cls(recogniser, tuple(models), acoustic_scale)

    @property
    def sample_rate(self) -> int:
        """The sample rate in Hz of the recogniser's front end."""
        return self.recogniser.front_end.rate

    def score_counts(self, bigram_counts: np.ndarray) -> Scores:
        """Return each utterance's expected log probability in every language, with its bigram count as the length."""
        log_probs = score_expected_counts([model.ngram for model in self.models], bigram_counts)
        return Scores.of_stream(log_probs, bigram_counts.sum(axis=(1, 2), dtype=float))

    def score(self, chunks: Sequence[AudioSource]) -> Scores:
        """Compute each chunk's expected counts, and return their scores from `score_counts`."""
        features = (self.recogniser.front_end(chunk.get_samples(self.sample_rate)) for chunk in chunks)
        counts = [count_lattice_bigrams(self.recogniser, matrix, self.acoustic_scale) for matrix in features]
        return self.score_counts(np.array(counts))
