"""PDPhM: a phone decoder constrained by a phonotactic model.

Each language's recogniser decodes under that language's n-gram, and the best path is compared with that of a free
phone loop.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phonolid.acoustic.mapped_recogniser import MappedRecogniser
from phonolid.acoustic.recogniser import Recogniser
from phonolid.common.parallel import map_in_order
from phonolid.common.stored_types import register_stored_type
from phonolid.decoding.constrained import ConstrainedDecoder
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.result import Decoding
from phonolid.systems.phonotactics import PhonotacticModel
from phonolid.systems.scores import AudioSource, Scores

# Nats added to the n-gram log probability per phone. Without it, a high LM weight deletes a third of the phones.
PHONE_BONUS = 0.85
# The cost of inserting a silence. It is the same for every language, so that their scores are comparable.
SILENCE_PENALTY = 8.0


@register_stored_type(
    "Pdphm",
    recogniser="recogniser",
    model="model",
    language_index="language",
    language_count="languages",
    lm_weight="weight",
    beam="beam",
    phone_bonus="bonus",
)
@dataclass(frozen=True)
class Pdphm:
    """The PDPhM subsystem of one language.

    Attributes:
        recogniser: The language's phone recogniser.
        model: The language's phonotactic model, over the recogniser's phones or sequences of them.
        language_index: The score column of this language.
        language_count: The number of score columns.
        lm_weight: The weight of the n-gram log probability relative to the acoustic log-likelihood.
        beam: The pruning beam in nats, before the decoder scales it.
        phone_bonus: Nats added to the n-gram log probability per phone.
    """

    recogniser: Recogniser | MappedRecogniser
    model: PhonotacticModel
    language_index: int
    language_count: int
    lm_weight: float
    beam: float
    phone_bonus: float = PHONE_BONUS

    @property
    def sample_rate(self) -> int:
        """The sample rate in Hz of the recogniser's front end."""
        return self.recogniser.front_end.rate

    def decode(self, utterance_features: Iterable[np.ndarray], jobs: int = 1) -> tuple[list[Decoding], Scores]:
        """Decode utterances under the n-gram, and score the best paths.

        Args:
            utterance_features: The features of each utterance, shape (frame_count, dimension).
            jobs: The number of utterances to decode in parallel.

        Returns:
            The constrained decodings and their scores. An utterance's total is
            constrained acoustic score − free acoustic score + lm_weight × (log P(units) + phone_bonus × phone_count),
            and its length is frame_count + phone_count.
        """
        recogniser = replace(self.recogniser, insertion_penalty=SILENCE_PENALTY)
        decoder = ConstrainedDecoder(recogniser, self.model.graph, self.beam, self.phone_bonus)

        def decode_utterance(features: np.ndarray) -> tuple[Decoding, float, int]:
            emissions = self.recogniser.compute_emissions(features)
            constrained, lm_log_prob = decoder(emissions, self.lm_weight)
            phone_count = len(self.model.units.convert_to_phones(constrained.spoken))
            lm_score = self.lm_weight * (lm_log_prob + self.phone_bonus * phone_count)
            total = constrained.acoustic_score - self._compute_free_score(emissions) + lm_score
            return constrained, total, len(emissions) + phone_count

        results = list(map_in_order(decode_utterance, utterance_features, jobs))
        decodings = [decoding for decoding, _, _ in results]
        totals = np.array([total for _, total, _ in results])
        lengths = np.array([length for _, _, length in results])
        return decodings, Scores.from_single_language(totals, lengths, self.language_index, self.language_count)

    def _compute_free_score(self, emissions: np.ndarray) -> float:
        """Return the acoustic score of the unconstrained path, which makes the languages' scores comparable."""
        if isinstance(self.recogniser, MappedRecogniser):
            # Its emissions are already relative to the best phone of all languages. A loop over this language's phones
            # would cancel the evidence that the speech has phones that the language lacks.
            return 0.0
        return decode_phone_loop(emissions, self.recogniser.transitions, penalty=0.0).acoustic_score

    def score(self, chunks: Sequence[AudioSource]) -> Scores:
        """Compute each chunk's features, and return their scores from `decode`."""
        _, scores = self.decode(self.recogniser.front_end(chunk.get_samples(self.sample_rate)) for chunk in chunks)
        return scores
