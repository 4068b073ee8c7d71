#!/usr/bin/env python3
"""Continue training a recogniser with the frame-level maximum mutual information (MMI) criterion, once per split."""

from argparse import Namespace
from pathlib import Path

from phonolid.acoustic.mmi import train_mmi
from phonolid.acoustic.recogniser import Recogniser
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
        save_archive(output_directory / model_filename, train_mmi(recogniser, transcribed, features, args.passes))


if __name__ == "__main__":
    stage = Stage(__doc__, "--passes --features recogniser data")
    stage.set_defaults(passes=3)
    stage.run(main)
