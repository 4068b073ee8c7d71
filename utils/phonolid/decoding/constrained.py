"""Viterbi beam search constrained by an n-gram. The HMM of a multi-phone unit concatenates those of its phones."""

import math
from dataclasses import dataclass, field

import numpy as np

from phonolid.acoustic.gmm import LOG_ZERO
from phonolid.acoustic.interface import PhoneRecogniser
from phonolid.acoustic.recogniser import SILENCE, STATES_PER_PHONE
from phonolid.decoding.beam_search import run_beam_search
from phonolid.decoding.graph import DEFAULT_GRAPH_OPTIONS, GraphOptions, UnitSuffixTable, compile_lm_graph
from phonolid.decoding.lookahead import BigramTable, LookaheadModel, LookaheadTable, PackedHmms
from phonolid.decoding.result import Decoding
from phonolid.lm.ngram import NGram
from phonolid.lm.sequences import UnitInventory


@dataclass(frozen=True)
class PruningOptions:
    """Options that adapt the beam and the look-ahead to the language model.

    Attributes:
        phone_beam_scale: The factor applied to the beam if all units are single phones.
        sequence_beam_scale: The factor applied to the beam with multi-phone units. It is larger because the bigram
            look-ahead approximates their n-gram less accurately.
        lookahead_lm_scale: The factor applied to the look-ahead's LM weight if the n-gram's order is above 2.
    """

    phone_beam_scale: float = 0.6
    sequence_beam_scale: float = 0.82
    lookahead_lm_scale: float = 0.8


class SearchGraph:
    """An n-gram and its units, compiled for the search. Decoders and threads can share one instance.

    Args:
        units: The phones and multi-phone units.
        ngram: A model whose words are `units.names`.
        options: Options of the compilation.
    """

    def __init__(self, units: UnitInventory, ngram: NGram, options: GraphOptions = DEFAULT_GRAPH_OPTIONS) -> None:
        self.units = units
        self.ngram = ngram
        self.suffixes = UnitSuffixTable.from_inventory(units)
        self.lm_graph = compile_lm_graph(ngram, options)
        self.bigrams = BigramTable.from_ngram(ngram, self.lm_graph)


@dataclass(frozen=True)
class ConstrainedDecoder:
    """Finds the unit sequence that maximises

        acoustic score + lm_weight × (log P(units) + phone_bonus × phone count) − insertion penalty × silence count.

    An optional silence may occur between any two units, and does not change the n-gram history.

    Attributes:
        recogniser: Supplies the HMM transitions and the insertion penalty.
        graph: The language model and its units.
        beam: The pruning beam in nats, which applies to a token's score plus its look-ahead. It is multiplied by
            √lm_weight, because a larger weight increases the variance of the scores.
        phone_bonus: The value added to the LM log probability for each non-silence phone, in nats.
        pruning: Further factors for the beam and the look-ahead.
    """

    recogniser: PhoneRecogniser
    graph: SearchGraph
    beam: float
    phone_bonus: float = 0.0
    pruning: PruningOptions = field(default_factory=PruningOptions)

    def __call__(self, emissions: np.ndarray, lm_weight: float) -> tuple[Decoding, float]:
        """Decode one utterance.

        Args:
            emissions: Log-likelihoods, shape (frame_count, STATES_PER_PHONE, phone_count).
            lm_weight: The scale of the LM scores, which must be positive.

        Returns:
            The best path within the beam, and the unweighted LM log probability of its units. The path is empty if
            there are fewer frames than states in a phone.
        """
        if len(emissions) < emissions.shape[1]:
            return Decoding.empty(), 0.0
        # Subtracting each frame's maximum preserves float32 precision in the accumulated scores.
        frame_maxima = emissions.max(axis=(1, 2), keepdims=True)
        score, units, end_frames = self._search_best_path(emissions - frame_maxima, lm_weight)
        score += frame_maxima.sum(dtype=float)

        # Remove every term but the acoustic score.
        lm_log_prob = float(self.graph.ngram.score_sequences([units[units != SILENCE]])[0])
        if self.phone_bonus:
            phone_count = np.count_nonzero(self.graph.units.convert_to_phones(units) != SILENCE)
            score -= lm_weight * self.phone_bonus * phone_count
        silence_count = np.sum(units == SILENCE)
        acoustic_score = score - lm_weight * lm_log_prob + self.recogniser.insertion_penalty * silence_count
        return Decoding(units, end_frames, acoustic_score), lm_log_prob

    def _search_best_path(self, emissions: np.ndarray, lm_weight: float) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the total score, units and end frames of the best path, doubling the beam until a path survives."""
        graph = self.graph
        hmms = PackedHmms.from_emissions(emissions, self.recogniser.transitions)
        hmms.forward_log_probs[SILENCE + 1 :, STATES_PER_PHONE - 1] += lm_weight * self.phone_bonus
        lookahead_scale = self.pruning.lookahead_lm_scale if graph.ngram.order > 2 else 1
        lookahead_model = LookaheadModel(
            graph.bigrams, np.float32(lm_weight * lookahead_scale), np.float32(self.recogniser.insertion_penalty)
        )
        table = LookaheadTable.allocate(len(emissions), graph.suffixes, graph.bigrams)
        beam_scale = self.pruning.sequence_beam_scale if graph.units.sequences else self.pruning.phone_beam_scale
        beam = self.beam * math.sqrt(lm_weight) * beam_scale
        while True:
            score, units, end_frames = run_beam_search(
                hmms, graph.lm_graph, graph.suffixes, lookahead_model, table, np.float32(lm_weight), np.float32(beam)
            )
            if score > LOG_ZERO / 2:
                return score, units, end_frames
            beam *= 2
