#!/usr/bin/env python3
"""Run PD+PhM for one language: score the output of its recogniser's free phone loop with its n-gram from text."""

from argparse import Namespace
from functools import lru_cache
from pathlib import Path

import numpy as np

from phonolid.acoustic.mapped_recogniser import load_phone_recogniser
from phonolid.corpus.splits import get_split_path
from phonolid.corpus.task import Task
from phonolid.decoding.archive import read_decodings
from phonolid.systems.pd_phm import PdPhm
from phonolid.systems.phonotactics import PhonotacticModel
from phonolid.systems.scores import SplitScores
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.among)
    read_model = lru_cache(1)(PhonotacticModel.read)  # Splits may share an n-gram.
    for split in task.splits:
        recogniser = load_phone_recogniser(get_split_path(args.decodings[0], split.name, ".phonolid"))
        model = read_model(get_split_path(args.ngram, split.name, ".arpa"), recogniser.phones)
        system = PdPhm(recogniser, model, task.languages.index(args.language), len(task.languages))
        decodings = read_decodings(args.decodings, split.name)
        rows = np.flatnonzero(split.held_out | split.test).tolist()
        scores = system.score_decodings([decodings[task.utterances[row].id] for row in rows])
        SplitScores.from_rows(scores, rows, split.held_out).write(output_directory, split.name, system)


if __name__ == "__main__":
    stage = Stage(__doc__, "--decodings")
    stage.add_argument(
        "--language", required=True, help="Score this language, which the recogniser and the n-gram must model."
    )
    stage.add_argument(
        "--among",
        nargs="*",
        metavar="LANGUAGE",
        help="Use only these languages of the task, with their score columns in this order.",
    )
    stage.add_argument("ngram", type=Path, help="The output directory of 04_ngram_from_text.py.")
    stage.add_argument("data", type=Path, help="The task's prepared data directory.")
    stage.run(main)
