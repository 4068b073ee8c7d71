#!/usr/bin/env python3
"""Run PDPhM: decode with each language's recogniser under that language's n-gram, and score the best paths.

All n-grams have the same weight, so that the languages' scores are comparable.
"""

from argparse import Namespace
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from phonolid.acoustic.mapped_recogniser import load_phone_recogniser
from phonolid.common.progress import track_progress
from phonolid.corpus.splits import get_split_path
from phonolid.corpus.task import Task
from phonolid.decoding.archive import write_decodings
from phonolid.decoding.result import Decoding
from phonolid.frontend.store import FeatureStore
from phonolid.systems.pdphm import PHONE_BONUS, Pdphm
from phonolid.systems.phonotactics import PhonotacticModel
from phonolid.systems.scores import Scores, SplitScores
from phonolid_recipe.stage import Stage, select_shard


class CachingDecoder:
    """Decodes each utterance only once for all splits that share a recogniser and an n-gram.

    Args:
        system: The language's subsystem.
        features: The features of each utterance id.
        jobs: The number of utterances to decode in parallel.
    """

    def __init__(self, system: Pdphm, features: FeatureStore, jobs: int) -> None:
        self.system = system
        self._features = features
        self._jobs = jobs
        self._decodings: dict[str, Decoding] = {}
        self._rows: dict[str, int] = {}  # each utterance's row in `_scores`
        _, self._scores = system.decode([])

    def decode_utterances(self, utterance_ids: Sequence[str], language: str) -> tuple[dict[str, Decoding], Scores]:
        """Return the decoding of each id, and one row of scores per id. `language` labels the progress bar."""
        new_ids = [utterance_id for utterance_id in utterance_ids if utterance_id not in self._rows]
        tracked_ids = track_progress(new_ids, f"decoding as {language}")
        decodings, scores = self.system.decode(
            (self._features[utterance_id] for utterance_id in tracked_ids), self._jobs
        )
        for utterance_id, decoding in zip(new_ids, decodings, strict=True):
            self._decodings[utterance_id] = decoding
            self._rows[utterance_id] = len(self._rows)
        self._scores = Scores.concatenate([self._scores, scores], axis=0)
        rows = np.array([self._rows[utterance_id] for utterance_id in utterance_ids], int)
        return {utterance_id: self._decodings[utterance_id] for utterance_id in utterance_ids}, self._scores[rows]


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, [language for language, _, _ in args.language])
    features = FeatureStore(args.features)
    # Splits may share an n-gram, a recogniser, or both.
    read_model = lru_cache(len(args.language))(PhonotacticModel.read)
    load_recogniser = lru_cache(len(args.language))(load_phone_recogniser)

    @lru_cache(len(args.language))
    def make_decoder(language_index: int, recogniser_path: Path, ngram_path: Path) -> CachingDecoder:
        recogniser = load_recogniser(recogniser_path)
        model = read_model(ngram_path, recogniser.phones)
        system = Pdphm(recogniser, model, language_index, len(task.languages), args.weight, args.beam, args.phone_bonus)
        return CachingDecoder(system, features, args.jobs)

    for split in task.splits:
        rows = select_shard(np.flatnonzero(split.held_out | split.test).tolist(), args.shard)
        utterance_ids = [task.utterances[row].id for row in rows]
        systems = []
        subsystem_scores = []
        for language_index, (language, recogniser_directory, ngram_directory) in enumerate(args.language):
            decoder = make_decoder(
                language_index,
                get_split_path(Path(recogniser_directory), split.name, ".phonolid"),
                get_split_path(Path(ngram_directory), split.name, ".arpa"),
            )
            decodings, scores = decoder.decode_utterances(utterance_ids, language)
            decoding_path = output_directory / f"{split.name}-{language}"
            write_decodings(decoding_path, decodings, decoder.system.model.units.names, task.utterances)
            systems.append(decoder.system)
            subsystem_scores.append(scores)
        split_scores = SplitScores.from_rows(Scores.concatenate(subsystem_scores), rows, split.held_out)
        split_scores.write(output_directory, split.name, *systems)


if __name__ == "__main__":
    stage = Stage(__doc__, "--jobs --shard --features data")
    stage.add_argument(
        "--language",
        nargs=3,
        action="append",
        required=True,
        metavar=("NAME", "RECOGNISER", "NGRAM"),
        help="Add a language, given as its name and its output directories from 03_decode.py and "
        "04_ngram_from_text.py. Repeat the option for each language.",
    )
    stage.add_argument(
        "--beam",
        type=float,
        default=34,
        help="Set the pruning beam in nats. The decoder multiplies it by the square root of --weight, and by 0.6 for "
        "phone units or 0.82 for sequence units. The default is %(default)s.",
    )
    stage.add_argument(
        "--weight",
        type=float,
        default=8,
        help="Set the weight of the n-gram relative to the acoustic score. The default is %(default)s.",
    )
    stage.add_argument(
        "--phone-bonus",
        type=float,
        default=PHONE_BONUS,
        metavar="NATS",
        help="Add this to the n-gram log probability for each phone. The default is %(default)s.",
    )
    stage.run(main)
