#!/usr/bin/env python3
"""Train a GMM-HMM phone recogniser from a flat start, for each split of a data directory with phone transcripts.

By default, one run performs every pass. To distribute a pass over several machines, run the script with
--accumulate PASS --shard I N for each shard, and then with --passes PASS+1 and those outputs as --statistics.
In both runs, --previous gives the model from the preceding pass.
"""

from argparse import Namespace
from functools import reduce
from operator import add
from pathlib import Path

from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.schedule import make_training_schedule
from phonolid.acoustic.statistics import SufficientStatistics
from phonolid.acoustic.training import (
    ViterbiTrainer,
    collect_phone_inventory,
    make_flat_start_model,
    make_transcribed_utterances,
)
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.progress import logger
from phonolid.corpus.task import Task
from phonolid.frontend.store import FeatureStore
from phonolid_recipe.stage import DIRECTORY_LIST, Stage


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data)
    features = FeatureStore(args.features)
    schedule = make_training_schedule(args.mixtures)
    phones = collect_phone_inventory(args.data, task.utterances)
    for split in task.splits:
        model_filename = f"{split.name}.phonolid"
        statistics_filename = f"{split.name}.npz"
        transcribed = make_transcribed_utterances(task.select_utterances(split.train), phones, features.frame_counts)
        trainer = ViterbiTrainer(transcribed, features, args.mixtures, args.seed)
        if args.previous:
            initial_model = load_archive(args.previous / model_filename, Recogniser)
        else:
            initial_model = make_flat_start_model(features.front_end, phones)

        if args.accumulate is not None:
            statistics = trainer.accumulate_pass(initial_model, schedule[args.accumulate], *args.shard)
            statistics.write(output_directory / statistics_filename)
        elif args.statistics:
            shards = (SufficientStatistics.read(directory / statistics_filename) for directory in args.statistics)
            training_pass = schedule[args.passes - 1] if args.passes else schedule[-1]
            model = trainer.update_model(initial_model, training_pass, reduce(add, shards))
            save_archive(output_directory / model_filename, model)
        else:
            model = trainer.train_model(initial_model, args.passes)
            save_archive(output_directory / model_filename, model)
            logger.debug("%s: %d phones, %d Gaussians", split.name, len(phones), len(model.gmms.means))


if __name__ == "__main__":
    stage = Stage(__doc__, "--shard --features data")
    stage.add_argument(
        "--mixtures",
        type=int,
        default=32,
        metavar="N",
        help="Use at most N Gaussians per state. The default is %(default)s.",
    )
    stage.add_argument("--passes", type=int, metavar="N", help="Stop after the first N passes of the schedule.")
    stage.add_argument(
        "--accumulate",
        type=int,
        metavar="PASS",
        help="Write the statistics of this pass, counting from 0, without updating the model.",
    )
    stage.add_argument(
        "--seed",
        type=int,
        default=0,
        help="Seed the random directions in which Gaussians are split. The default is %(default)s.",
    )
    stage.add_argument(
        "--previous",
        type=Path,
        nargs="?",
        metavar="DIRECTORY",
        help="Start from the model in this directory instead of a flat start.",
    )
    stage.add_argument(
        "--statistics",
        **DIRECTORY_LIST,
        help="Perform only the last pass's update, from these output directories of --accumulate.",
    )
    stage.run(main)
