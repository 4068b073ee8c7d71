#!/usr/bin/env python3
"""Estimate a semi-tied covariance transform for a trained recogniser, once per split.

The output is an initial model for 02_train_hmm.py --previous.
"""

from argparse import Namespace
from pathlib import Path

from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.semi_tied import initialise_semi_tied_model
from phonolid.acoustic.training import make_transcribed_utterances
from phonolid.common.archive import load_archive, save_archive
from phonolid.corpus.task import Task
from phonolid.frontend.store import FeatureStore
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data)
    features = FeatureStore(args.features)
    for split in task.splits:
        model_filename = f"{split.name}.phonolid"
        recogniser = load_archive(args.recogniser / model_filename, Recogniser)
        utterances = task.select_utterances(split.train)
        transcribed = make_transcribed_utterances(utterances, recogniser.phones, features.frame_counts)
        save_archive(output_directory / model_filename, initialise_semi_tied_model(recogniser, transcribed, features))


if __name__ == "__main__":
    Stage(__doc__, "--features recogniser data").run(main)
