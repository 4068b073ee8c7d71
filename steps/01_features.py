#!/usr/bin/env python3
"""Compute MFCC features for every utterance of a data directory."""

from argparse import Namespace
from pathlib import Path

from phonolid.common.constants import SAMPLE_RATE
from phonolid.corpus import read_kaldi
from phonolid.frontend.features import Mfcc
from phonolid.frontend.store import write_features
from phonolid_recipe.features import generate_features
from phonolid_recipe.stage import Stage, select_shard


def main(args: Namespace, output_directory: Path) -> None:
    front_end = Mfcc(args.rate, args.dimension)
    utterances = select_shard(read_kaldi(args.data), args.shard)
    # The papers' front ends rely on pre-emphasis to attenuate a DC offset.
    features = generate_features(utterances, front_end, args.allow_commands, keep_dc_offset=True)
    write_features(output_directory, front_end, features)


if __name__ == "__main__":
    stage = Stage(__doc__, "--allow-commands --shard data")
    stage.add_argument(
        "--rate",
        type=int,
        choices=[8000, SAMPLE_RATE],
        default=SAMPLE_RATE,
        help="Resample the audio to this rate in Hz. The default is %(default)s.",
    )
    stage.add_argument(
        "--dimension",
        type=int,
        choices=[38, 39],
        default=39,
        help="Set the feature dimension. 38 omits the second derivative of the energy. The default is %(default)s.",
    )
    stage.run(main)
