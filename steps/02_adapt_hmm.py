#!/usr/bin/env python3
"""Adapt a recogniser to a new language by MAP, once per split.

Each phone of the data is initialised from the most similar phone of the source recogniser.
"""

from argparse import Namespace
from pathlib import Path

from phonolid.acoustic.adaptation import adapt_recogniser, map_phone_set
from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.training import collect_phone_inventory, make_transcribed_utterances, report_unaligned
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.progress import track_progress
from phonolid.corpus.task import Task
from phonolid.frontend.store import FeatureStore
from phonolid_recipe.stage import DIRECTORY_LIST, Stage
from phonolid_recipe.yaml_files import read_yaml


def main(args: Namespace, output_directory: Path) -> None:
    source_recogniser = load_archive(args.recogniser / "all.phonolid", Recogniser)
    features = FeatureStore(args.features)
    features.check_front_end(source_recogniser.front_end)
    tasks = {directory: Task.read(directory) for directory in [args.data, *(args.together_with or ())]}
    inventories = {directory: collect_phone_inventory(directory, task.utterances) for directory, task in tasks.items()}
    phones = list(dict.fromkeys(phone for inventory in inventories.values() for phone in inventory))
    similar_phones = read_yaml(args.similar_phones) if args.similar_phones else {}
    prior = map_phone_set(source_recogniser, phones, similar_phones)
    for split in track_progress(tasks[args.data].splits, "adapting"):
        utterances = [utterance for task in tasks.values() for utterance in task.select_utterances(split.train)]
        transcribed = make_transcribed_utterances(utterances, phones, features.frame_counts)
        adapted, statistics = adapt_recogniser(
            prior, transcribed, features, relevance=args.relevance, passes=args.passes
        )
        report_unaligned(statistics, len(transcribed))
        # Remove the phones that only the other languages have.
        recogniser = map_phone_set(adapted, inventories[args.data], {})
        save_archive(output_directory / f"{split.name}.phonolid", recogniser)


if __name__ == "__main__":
    stage = Stage(__doc__, "--similar-phones --relevance --passes --features recogniser data")
    stage.add_argument(
        "--together-with",
        **DIRECTORY_LIST,
        help="Also adapt on these data directories, which hold the same task with another language's phone "
        "transcripts. A phone that several languages have is then adapted on all of them.",
    )
    stage.run(main)
