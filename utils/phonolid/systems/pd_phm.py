"""PD+PhM: a phone decoder followed by a phonotactic model.

Each language's recogniser decodes with a free phone loop, and an n-gram estimated from that language's text scores
the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phonolid.acoustic.interface import PhoneRecogniser
from phonolid.common.stored_types import register_stored_type
from phonolid.decoding.result import Decoding
from phonolid.systems.free_decoding import decode_chunk
from phonolid.systems.phonotactics import PhonotacticModel
from phonolid.systems.scores import AudioSource, Scores


@register_stored_type(
    "PdPhm", recogniser="recogniser", model="model", language_index="language", language_count="languages"
)
@dataclass(frozen=True)
class PdPhm:
    """The PD+PhM subsystem of one language.

    Attributes:
        recogniser: The language's phone recogniser.
        model: The language's phonotactic model, over the recogniser's phones.
        language_index: The score column of this language.
        language_count: The number of score columns.
    """

    recogniser: PhoneRecogniser
    model: PhonotacticModel
    language_index: int
    language_count: int

    @property
    def sample_rate(self) -> int:
        """The sample rate in Hz of the recogniser's front end."""
        return self.recogniser.front_end.rate

    def score_decodings(self, decodings: Sequence[Decoding]) -> Scores:
        """Return log P(phone sequence | model) for each decoding, with the number of phones as the length.

        Silences are removed first, because the model's training text has none.
        """
        phone_sequences = [decoding.spoken for decoding in decodings]
        phone_counts = np.array([len(sequence) for sequence in phone_sequences])
        log_probs = self.model.score(phone_sequences)
        return Scores.from_single_language(log_probs, phone_counts, self.language_index, self.language_count)

    def score(self, chunks: Sequence[AudioSource]) -> Scores:
        """Decode each chunk with a free phone loop, and score the decoding."""
        return self.score_decodings([decode_chunk(self.recogniser, chunk) for chunk in chunks])
