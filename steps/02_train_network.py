#!/usr/bin/env python3
"""Train the network that computes the phone posteriors of all recognisers.

The network is distilled from Whisper's encoder, on audio that is augmented with reverberation, noise, speaker
perturbation and channel effects.
"""

import hashlib
from argparse import Namespace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.nnet.dataset import METADATA_FILE_NAME, DistillationDataset
from phonolid.acoustic.nnet.network import Network
from phonolid.augmentation.rir_noise_bank import RirNoiseBank
from phonolid.common.archive import load_archive, save_archive
from phonolid_recipe.stage import Stage
lazy from phonolid.acoustic.nnet.training import train_network

MODEL_FILENAME = "recognisers.phonolid"
BANK_FILENAME = "scenes.phonolid"


def compute_run_id(args: Namespace, initial_network: Network | None) -> str:
    """Return a digest of the settings and inputs. A checkpoint is resumed only by a run with the same digest."""
    dataset_modification_time = (args.dataset / METADATA_FILE_NAME).stat().st_mtime_ns
    inputs = [args.width, args.epochs, args.seed, dataset_modification_time, (args.bank / BANK_FILENAME).read_bytes()]
    if initial_network:
        inputs.append(initial_network.output.weights.tobytes())
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def main(args: Namespace, output_directory: Path) -> None:
    impulse_responses, noises = load_archive(args.bank / BANK_FILENAME, tuple)
    dataset = DistillationDataset(args.dataset, impulse_responses, noises, args.seed)
    initial_network = load_archive(args.start / MODEL_FILENAME, AcousticModel).network if args.start else None
    checkpoint_path = args.checkpoint or output_directory / "checkpoint"
    network = train_network(
        dataset,
        width=args.width,
        steps=args.epochs * dataset.batches_per_epoch,
        jobs=args.jobs,
        checkpoint_path=checkpoint_path,
        run_id=compute_run_id(args, initial_network),
        initial_network=initial_network,
    )
    bank = RirNoiseBank.from_recordings(impulse_responses, noises)
    model = AcousticModel(network, dataset.names, dataset.phones, np.log(dataset.priors), rir_noise_bank=bank)
    save_archive(output_directory / MODEL_FILENAME, model)
    checkpoint_path.unlink()


if __name__ == "__main__":
    stage = Stage(__doc__, "--jobs")
    stage.add_argument(
        "--width",
        type=int,
        default=256,
        metavar="N",
        help="Give each hidden layer N channels. The default is %(default)s.",
    )
    stage.add_argument(
        "--epochs", type=int, default=12, metavar="N", help="Train for N epochs. The default is %(default)s."
    )
    stage.add_argument(
        "--seed", type=int, default=0, help="Seed the sampling and augmentation of batches. The default is %(default)s."
    )
    stage.add_argument(
        "--start",
        type=Path,
        nargs="?",
        metavar="DIRECTORY",
        help="Initialise the network from this earlier output of the script.",
    )
    stage.add_argument(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="Save the training state to this file periodically, and resume from it after an interruption.",
    )
    stage.add_argument("dataset", type=Path, help="The output directory of 02_make_distillation_targets.py.")
    stage.add_argument("bank", type=Path, help="The output directory of 02_make_rir_noise_bank.py.")
    stage.run(main)
