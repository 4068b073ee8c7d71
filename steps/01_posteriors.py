#!/usr/bin/env python3
"""Run a network once on every utterance of a data directory, and store the phone logits of all of its recognisers."""

from argparse import Namespace
from pathlib import Path

from phonolid.corpus import read_kaldi
from phonolid.encoders.universal.recogniser import load_neural_recogniser
from phonolid.frontend.store import write_network_outputs
from phonolid_recipe.features import generate_features
from phonolid_recipe.stage import Stage, select_shard


def main(args: Namespace, output_directory: Path) -> None:
    front_end = load_neural_recogniser(args.network).front_end
    utterances = select_shard(read_kaldi(args.data), args.shard)
    features = generate_features(utterances, front_end, args.allow_commands, args.jobs)
    write_network_outputs(output_directory, args.network, features)


if __name__ == "__main__":
    Stage(__doc__, "--network --allow-commands --shard --jobs data").run(main)
