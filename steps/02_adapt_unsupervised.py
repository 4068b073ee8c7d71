#!/usr/bin/env python3
"""Adapt a recogniser by MAP to each split's training speech, using its decoded phones as the transcripts."""

from argparse import Namespace
from pathlib import Path

from phonolid.acoustic.adaptation import adapt_recogniser, make_pseudo_transcript
from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.training import report_unaligned
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.progress import track_progress
from phonolid.corpus.task import Task
from phonolid.decoding.archive import read_decodings
from phonolid.frontend.store import FeatureStore
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.languages)
    features = FeatureStore(args.features)
    prior = load_archive(args.decodings[0] / "all.phonolid", Recogniser)
    decodings = read_decodings(args.decodings, "all")
    features.check_front_end(prior.front_end)
    for split in track_progress(task.splits, "adapting"):
        transcribed = []
        for utterance in task.select_utterances(split.non_test_mask):
            decoding = decodings[utterance.id]
            if decoding.frames:
                transcribed.append(make_pseudo_transcript(utterance.id, decoding.units, decoding.frames))
        adapted, statistics = adapt_recogniser(
            prior, transcribed, features, relevance=args.relevance, passes=args.passes
        )
        report_unaligned(statistics, len(transcribed))
        save_archive(output_directory / f"{split.name}.phonolid", adapted)


if __name__ == "__main__":
    stage = Stage(__doc__, "--decodings --relevance --passes --language --features data")
    stage.set_defaults(relevance=200, passes=1)
    stage.run(main)
