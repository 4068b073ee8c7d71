#!/usr/bin/env python3
"""Estimate one language's n-gram from phone transcripts of text, and write it in ARPA format."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from phonolid.acoustic.training import collect_phone_inventory
from phonolid.common.files import read_text
from phonolid.corpus.task import Task
from phonolid.systems.phonotactics import EstimationOptions, PhonotacticEstimator, PhonotacticModel
from phonolid_recipe.stage import Stage


def estimate_model(transcripts: Iterable[str], phones: Sequence[str], options: EstimationOptions) -> PhonotacticModel:
    """Estimate a model from transcripts in which spaces separate words and underscores separate a word's phones."""
    phone_ids = {phone: phone_id for phone_id, phone in enumerate(phones)}
    phone_sequences = [
        np.array([phone_ids[phone] for phone in transcript.replace("_", " ").split()]) for transcript in transcripts
    ]
    estimator = PhonotacticEstimator(phone_sequences, phones, options)
    return estimator(np.ones(len(phone_sequences), bool))


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data)
    phones = collect_phone_inventory(args.data, task.utterances)
    options = EstimationOptions(
        args.order, pool_weight=0, max_sequence_length=args.longest, min_sequence_count=args.fewest
    )
    if args.source == "specific":
        transcripts = read_text(args.data / "task_text").splitlines()
        estimate_model(transcripts, phones, options).write(output_directory / "all.arpa")
        return
    for split in task.splits:
        transcripts = [utterance.phones for utterance in task.select_utterances(split.train) if utterance.phones]
        estimate_model(transcripts, phones, options).write(output_directory / f"{split.name}.arpa")


if __name__ == "__main__":
    stage = Stage(__doc__, "--order --longest --fewest data")
    stage.add_argument(
        "--source",
        choices=["generic", "specific"],
        default="generic",
        help="Choose the training text: generic uses each split's training transcripts, and specific uses the data "
        "directory's task_text file. The default is %(default)s.",
    )
    stage.run(main)
