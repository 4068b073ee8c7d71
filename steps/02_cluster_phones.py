#!/usr/bin/env python3
"""Cluster several recognisers' phones into language-independent units, and pool their training data.

The output is a data directory for 02_train_hmm.py, transcribed in those units. It also contains units.tsv, which lists
the phones of each unit, and tree.npz, which holds the dendrogram.
"""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.clustering import build_phone_tree, cut_phone_tree
from phonolid.acoustic.recogniser import SILENCE_NAME, Recogniser
from phonolid.common.archive import load_archive
from phonolid.common.tables import write_tsv
from phonolid.corpus.task import Task
from phonolid.corpus.utterance import format_transcript
from phonolid_recipe.stage import Stage


def write_unit_table(path: Path, unit_by_phone: Mapping[str, str]) -> None:
    """Write one row per unit, with the phones that were merged into it."""
    rows = []
    for unit in sorted(set(unit_by_phone.values())):
        phones = [phone for phone, phone_unit in unit_by_phone.items() if phone_unit == unit]
        rows.append({"unit": unit, "phones": " ".join(phones)})
    write_tsv(path, rows)


def pool_training_data(recogniser_arguments: Sequence[Sequence[str]], unit_by_phone: Mapping[str, str]) -> Task:
    """Concatenate the recognisers' training data, and replace each phone in the transcripts with its unit."""
    utterances = []
    durations_seconds = []
    for name, _, data_directory in recogniser_arguments:
        task = Task.read(Path(data_directory))
        durations_seconds.append(task.durations_seconds)
        for utterance in task.utterances:
            words = [[unit_by_phone.get(f"{name}:{phone}", SILENCE_NAME) for phone in word] for word in utterance.words]
            utterances.append(replace(utterance, phones=format_transcript(words)))
    return Task(utterances, np.concatenate(durations_seconds), ())


def main(args: Namespace, output_directory: Path) -> None:
    recognisers = []
    leaves = []  # "recogniser:phone" for every phone except silence, which has index 0.
    for name, directory, _ in args.recogniser:
        recogniser = load_archive(Path(directory, "all.phonolid"), Recogniser)
        recognisers.append(recogniser)
        leaves += [f"{name}:{phone}" for phone in recogniser.phones[1:]]
    tree = build_phone_tree(recognisers)
    np.savez(output_directory / "tree.npz", tree=tree, leaves=leaves)

    cluster_indices = cut_phone_tree(tree, args.units)
    unit_by_phone = {leaf: f"u{index + 1:03d}" for leaf, index in zip(leaves, cluster_indices, strict=True)}
    write_unit_table(output_directory / "units.tsv", unit_by_phone)
    pool_training_data(args.recogniser, unit_by_phone).write(output_directory)


if __name__ == "__main__":
    stage = Stage(__doc__, "--recogniser")
    stage.add_argument(
        "--units",
        type=int,
        default=90,
        metavar="N",
        help="Cut the dendrogram into N units. The default is %(default)s.",
    )
    stage.run(main)
