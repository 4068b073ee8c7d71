"""Tuning the insertion penalty or the LM weight for the lowest phone error rate on held-out speakers."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.statistics import TranscribedUtterance
from phonolid.common.errors import TrainingError
from phonolid.common.probability import softmax
from phonolid.decoding.constrained import ConstrainedDecoder
from phonolid.decoding.phone_loop import decode_phone_loop


@dataclass(frozen=True)
class TuningOptions:
    """Options of `DecoderTuner`.

    Attributes:
        insertion_penalties: The grid of insertion penalties, in nats.
        lm_weights: The grid of LM weights.
        beam_scale: The factor applied to the decoder's beam during tuning. The phone error rate converges at a much
            narrower beam than the best path does.
        max_frame_count: Utterances are subsampled to about this many frames. Ten minutes suffice for both parameters.
        error_noise_scale: Divided by the square root of the reference phone count, this is the difference in phone
            error rate, in percentage points, that is attributed to sampling noise.
    """

    insertion_penalties: Sequence[float] = range(0, 31, 2)
    lm_weights: Sequence[float] = (2, 3, 4, 6, 8)
    beam_scale: float = 0.65
    max_frame_count: int = 60_000
    error_noise_scale: float = 35


DEFAULT_TUNING_OPTIONS = TuningOptions()


def compute_phone_error_rate(
    references: Sequence[Collection[Hashable]], hypotheses: Sequence[Collection[Hashable]]
) -> float:
    """Compute the phone error rate of a set of utterances.

    Args:
        references: The reference phones of each utterance.
        hypotheses: The decoded phones of the same utterances.

    Returns:
        The number of substitutions, insertions and deletions, as a percentage of the number of reference phones.
    """
    edit_count = sum(
        Levenshtein.distance(list(reference), list(hypothesis))
        for reference, hypothesis in zip(references, hypotheses, strict=True)
    )
    return 100 * edit_count / max(1, sum(map(len, references)))


class DecoderTuner:
    """Runs a grid search for one decoding parameter at a time.

    Args:
        recogniser: The recogniser to tune.
        utterances: Transcribed utterances of speakers that the recogniser was not trained on.
        features: The features of each utterance id, shape (frame_count, dimension).
        options: The grids and the subsampling.

    Raises:
        TrainingError: If `utterances` is empty.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        utterances: Sequence[TranscribedUtterance],
        features: Mapping[str, np.ndarray],
        options: TuningOptions = DEFAULT_TUNING_OPTIONS,
    ) -> None:
        if not utterances:
            raise TrainingError(
                "Tuning the decoder needs at least 1 transcribed utterance of a held-out speaker, got 0. "
                "Add more speakers."
            )
        frame_count = sum(utterance.frame_count for utterance in utterances)
        subset = utterances[:: 1 + frame_count // options.max_frame_count]
        self._recogniser = recogniser
        self._options = options
        self._emissions = [recogniser.compute_emissions(features[utterance.id]) for utterance in subset]
        self._references = [utterance.non_silence_phones.tolist() for utterance in subset]

    def tune_penalty(self) -> tuple[Recogniser, float]:
        """Return the recogniser with a tuned insertion penalty, and its free-loop phone error rate in percent."""
        transitions = self._recogniser.transitions

        def evaluate_penalty(penalty: float) -> float:
            decodings = (decode_phone_loop(emissions, transitions, penalty) for emissions in self._emissions)
            return self._compute_error_rate(decoding.spoken for decoding in decodings)

        penalty, error_rate = self._search_grid(self._options.insertion_penalties, evaluate_penalty)
        return replace(self._recogniser, insertion_penalty=penalty), error_rate

    def tune_lm_weight(self, decoder: ConstrainedDecoder) -> tuple[float, float]:
        """Return the tuned LM weight for `decoder`, and its phone error rate in percent."""
        narrow_decoder = replace(decoder, beam=self._options.beam_scale * decoder.beam)
        inventory = decoder.graph.units

        def evaluate_weight(lm_weight: float) -> float:
            decodings = (narrow_decoder(emissions, lm_weight)[0] for emissions in self._emissions)
            return self._compute_error_rate(inventory.convert_to_phones(decoding.spoken) for decoding in decodings)

        return self._search_grid(self._options.lm_weights, evaluate_weight)

    def _search_grid(self, grid: Sequence[float], evaluate_value: Callable[[float], float]) -> tuple[float, float]:
        """Return the mean of `grid`, weighted by a softmax of the negated error rates, and the error rate there.

        The arg min would be much more sensitive to sampling noise.
        """
        temperature = self._options.error_noise_scale / np.sqrt(sum(map(len, self._references)))
        error_rates = np.array([evaluate_value(value) for value in grid])
        tuned_value = float(softmax(-error_rates / temperature) @ grid)
        return tuned_value, evaluate_value(tuned_value)

    def _compute_error_rate(self, hypotheses: Iterable[np.ndarray]) -> float:
        return compute_phone_error_rate(self._references, [phones.tolist() for phones in hypotheses])
