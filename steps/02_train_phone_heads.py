#!/usr/bin/env python3
"""Train the universal phone recogniser: a CTC head on the embedded network, and one on Whisper's encoder."""

import hashlib
from argparse import Namespace
from pathlib import Path

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.packaged_models import UNIVERSAL_MODEL_PATH
from phonolid.encoders.universal.dataset import ENCODER_FILENAME, METADATA_FILENAME, HeadDataset
from phonolid.encoders.universal.networks import (
    UNIVERSAL,
    EmbeddedPhoneNetwork,
    PhoneHead,
    UniversalModel,
    WhisperPhoneNetwork,
    compute_network_digest,
)
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid_recipe.stage import Stage
lazy from phonolid.encoders.universal.training import train_head


def main(args: Namespace, output_directory: Path) -> None:
    acoustic_model = AcousticModel.load_shipped()
    checkpoint_stem = args.checkpoint or output_directory / "checkpoint"
    checkpoint_paths = []

    def train_or_resume(dataset: HeadDataset, teacher: AcousticModel | None, width: int, epoch_count: int) -> PhoneHead:
        dataset_modification_time = (args.dataset / METADATA_FILENAME).stat().st_mtime_ns
        checkpoint_paths.append(Path(f"{checkpoint_stem}.{dataset.size}"))
        return train_head(
            dataset,
            teacher,
            width=width,
            step_count=epoch_count * dataset.batches_per_epoch,
            jobs=args.jobs,
            checkpoint_path=checkpoint_paths[-1],
            run_id=hashlib.sha256(repr([width, epoch_count, dataset_modification_time]).encode()).hexdigest(),
        )

    embedded_dataset = HeadDataset(args.dataset, "embedded")
    whisper_dataset = HeadDataset(args.dataset, "whisper")
    embedded_head = train_or_resume(embedded_dataset, None, args.embedded_width, args.embedded_epochs)
    whisper_head = train_or_resume(whisper_dataset, acoustic_model, args.whisper_width, args.whisper_epochs)
    names = (UNIVERSAL, *acoustic_model.names)
    inventories = (embedded_dataset.phones, *acoustic_model.phones)
    voices = embedded_dataset.voices
    encoder = load_archive(args.dataset / ENCODER_FILENAME, WhisperEncoder)
    model = UniversalModel(
        EmbeddedPhoneNetwork(names, inventories, voices, embedded_head, compute_network_digest(acoustic_model)),
        WhisperPhoneNetwork(names, inventories, voices, whisper_head, encoder),
    )
    save_archive(output_directory / UNIVERSAL_MODEL_PATH.name, model)
    for checkpoint_path in checkpoint_paths:
        checkpoint_path.unlink()


if __name__ == "__main__":
    stage = Stage(__doc__, "--jobs")
    for size, default_width, default_epoch_count in [("embedded", 256, 4), ("whisper", 192, 3)]:
        stage.add_argument(
            f"--{size}-width",
            type=int,
            default=default_width,
            metavar="N",
            help=f"Give each hidden layer of the {size} size N channels. The default is %(default)s.",
        )
        stage.add_argument(
            f"--{size}-epochs",
            type=int,
            default=default_epoch_count,
            metavar="N",
            help=f"Train the {size} size for N epochs. The default is %(default)s.",
        )
    stage.add_argument(
        "--checkpoint",
        type=Path,
        metavar="STEM",
        help="Save the training state to STEM.embedded and STEM.whisper, and resume from them after an interruption.",
    )
    stage.add_argument("dataset", type=Path, help="The output directory of 02_encode_transcribed_speech.py.")
    stage.run(main)
