#!/usr/bin/env python3
"""Simulate room impulse responses, and store them with recorded noises, to augment the network's training data."""

from argparse import Namespace
from pathlib import Path

import numpy as np
lazy import pyroomacoustics

from phonolid.audio import read_audio
from phonolid.augmentation.rir_noise_bank import simulate_room_impulse_responses
from phonolid.common.archive import save_archive
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.progress import track_progress
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    pyroomacoustics.random.seed(0)  # Its ray tracing uses its own generators, not NumPy's global state.
    simulations = simulate_room_impulse_responses(args.rooms, np.random.default_rng(0))
    impulse_responses = tuple(track_progress(simulations, "simulating rooms", args.rooms))
    noises = tuple(read_audio(path, SAMPLE_RATE) for path in args.noises)
    save_archive(output_directory / "scenes.phonolid", (impulse_responses, noises))


if __name__ == "__main__":
    stage = Stage(__doc__)
    stage.add_argument(
        "--rooms", type=int, default=1200, metavar="N", help="Simulate N impulse responses. The default is %(default)s."
    )
    stage.add_argument(
        "--noises",
        type=Path,
        nargs="*",
        default=[],
        metavar="FILE",
        help="Use these recordings as noises. They must contain no speech.",
    )
    stage.run(main)
