#!/usr/bin/env python3
"""Compute the untransformed embeddings of every speech chunk of a corpus, and of its augmented copies."""

from argparse import Namespace
from pathlib import Path

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.corpus import read_kaldi
from phonolid.training.corpus_embedding import extract_embeddings
from phonolid.training.pretraining import make_pretraining_extractor
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    acoustic_model = AcousticModel.load_shipped()
    table = extract_embeddings(
        read_kaldi(args.data),
        acoustic_model,
        make_pretraining_extractor(acoustic_model, args.neural),
        use_all_augmentations=not args.to_enrol,
        allow_commands=args.allow_commands,
        jobs=args.jobs,
    )
    table.write_files(output_directory)


if __name__ == "__main__":
    stage = Stage(__doc__, "--neural --allow-commands --jobs data")
    stage.add_argument("--to-enrol", action="store_true", help="Make only the augmented copies that enrolment uses.")
    stage.run(main)
