#!/usr/bin/env python3
"""Make the network's distillation data set: audio, with phone posteriors and an embedding for every frame.

The teacher is Whisper's encoder with a phone classifier on top. The classifier is trained on the alignments of the
GMM-HMM recognisers, and on the language-independent units from 02_cluster_phones.py.
"""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
lazy import torch

from phonolid.acoustic.alignment import align_utterance
from phonolid.acoustic.nnet.dataset import DATASET_FILE_DTYPES, METADATA_FILE_NAME, TEACHER_HOP_SAMPLES
from phonolid.acoustic.recogniser import SILENCE, SILENCE_NAME, Recogniser
from phonolid.acoustic.training import make_transcribed_utterances
from phonolid.common.archive import load_archive
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.progress import track_progress
from phonolid.common.tables import read_tsv
from phonolid.corpus import Utterance, read_kaldi
from phonolid.corpus.reading import process_utterances
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid.frontend.store import FeatureStore
from phonolid_recipe.stage import DIRECTORY_LIST, Stage
lazy from phonolid.acoustic.nnet.teacher import NO_LABEL, Teacher, select_teacher_layers

MAX_WINDOW_SAMPLES = 1400 * TEACHER_HOP_SAMPLES  # The longest input to one pass of Whisper's encoder.
MIN_UTTERANCE_SAMPLES = 2 * TEACHER_HOP_SAMPLES
PEAK_AMPLITUDE = 32000  # Each utterance is scaled to this peak before it is stored as 16-bit integers.
BLOCK_FRAME_COUNT = 8192  # The number of frames for which targets are computed at once.

# An utterance and its phone labels, shape (frame_count, inventory_count), with one row per 10 ms.
LabelledUtterance = tuple[Utterance, np.ndarray]


def align_corpora(args: Namespace) -> tuple[list[tuple[str, ...]], list[LabelledUtterance]]:
    """Force-align each recogniser's training data.

    Returns:
        The phone inventories, with the language-independent units last, and all utterances. An aligned utterance has
        labels in its recogniser's column and in the last column, and NO_LABEL in the others. Any other utterance has
        a single row of NO_LABEL.
    """
    units = read_tsv(args.clusters / "units.tsv")
    features = FeatureStore(args.features)
    unit_id_by_phone = {phone: unit_id for unit_id, unit in enumerate(units, 1) for phone in unit["phones"].split()}
    no_labels = np.full((1, len(args.recogniser) + 1), NO_LABEL, np.int16)
    inventories = []
    labelled_utterances = []
    for column, (name, recogniser_directory, data_directory) in enumerate(args.recogniser):
        recogniser = load_archive(Path(recogniser_directory, "all.phonolid"), Recogniser)
        inventories.append(recogniser.phones)
        unit_ids = np.array([unit_id_by_phone.get(f"{name}:{phone}", SILENCE) for phone in recogniser.phones])
        for utterance, phone_ids in align_frames(recogniser, read_kaldi(data_directory), features, name):
            labels = no_labels
            if phone_ids is not None:
                labels = no_labels.repeat(len(phone_ids), axis=0)
                labels[:, column] = phone_ids
                labels[:, -1] = unit_ids[phone_ids]
            labelled_utterances.append((utterance, labels))
    for data_directory in args.more_speech:
        labelled_utterances += [
            (utterance, no_labels) for utterance in read_kaldi(data_directory) if utterance.part != "dev"
        ]
    inventories.append((SILENCE_NAME, *(unit["unit"] for unit in units)))
    return inventories, labelled_utterances


def align_frames(
    recogniser: Recogniser, utterances: Sequence[Utterance], features: FeatureStore, name: str
) -> Iterator[tuple[Utterance, np.ndarray | None]]:
    """Yield each utterance with the phone id of each frame, or with None if it has no transcript or no alignment."""
    transcribed = make_transcribed_utterances(utterances, recogniser.phones, features.frame_counts)
    transcripts = {utterance.id: utterance.phones for utterance in transcribed}
    for utterance in track_progress(utterances, f"aligning {name}"):
        alignment = None
        if utterance.id in transcripts:
            scratch = recogniser.gmms.allocate_scratch()
            alignment = align_utterance(recogniser, features[utterance.id], transcripts[utterance.id], scratch)
        yield utterance, alignment.states % len(recogniser.phones) if alignment else None


def encode_utterance(encoder: WhisperEncoder, blocks: Iterator[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return an utterance's samples as they are stored, and the encoder's outputs for each of its windows."""
    samples = np.concatenate([np.zeros(0, np.float32), *blocks])
    padding = max(-len(samples) % TEACHER_HOP_SAMPLES, MIN_UTTERANCE_SAMPLES - len(samples))
    samples = np.pad(samples, (0, padding))
    window_count = -(-len(samples) // MAX_WINDOW_SAMPLES)
    windows = np.array_split(samples.reshape(-1, TEACHER_HOP_SAMPLES), window_count)
    encoder_outputs = [select_teacher_layers(encoder.compute_layer_outputs(window.ravel())) for window in windows]
    scaled_samples = samples * (PEAK_AMPLITUDE / (np.abs(samples).max() + 1e-9))
    return scaled_samples.astype(DATASET_FILE_DTYPES["samples"]), encoder_outputs


def write_targets(
    encoder_output_path: Path, labels: np.ndarray, phone_counts: list[int], output_directory: Path
) -> None:
    """Train the teacher on the stored encoder outputs, and write its posteriors and embeddings for every frame.

    Args:
        encoder_output_path: A raw float16 file with one row per teacher frame.
        labels: The phone labels, shape (frame_count, inventory_count).
        phone_counts: The size of each inventory.
        output_directory: Receives the files `posteriors` and `description` (the frame embeddings).
    """
    encoder_outputs = np.asarray(np.memmap(encoder_output_path, np.float16, "r")).reshape(len(labels), -1)
    teacher = Teacher(encoder_outputs, labels, phone_counts)
    with (
        (output_directory / "posteriors").open("wb") as posterior_file,
        (output_directory / "description").open("wb") as embedding_file,
    ):
        for start in track_progress(range(0, len(labels), BLOCK_FRAME_COUNT), "computing targets"):
            block = slice(start, start + BLOCK_FRAME_COUNT)
            posteriors, embeddings = teacher(encoder_outputs[block], labels[block])
            posterior_file.write(posteriors.astype(np.float16).tobytes())
            embedding_file.write(embeddings.astype(np.float16).tobytes())


def main(args: Namespace, output_directory: Path) -> None:
    encoder = WhisperEncoder.open(args.teacher, quantised=False)
    inventories, labelled_utterances = align_corpora(args)
    utterances = [utterance for utterance, _ in labelled_utterances]

    languages = []
    frame_labels = []
    encoder_output_path = output_directory / "frames"
    with (output_directory / "samples").open("wb") as sample_file, encoder_output_path.open("wb") as encoder_file:
        results = process_utterances(
            utterances, SAMPLE_RATE, partial(encode_utterance, encoder), args.allow_commands, args.jobs
        )
        for index, (samples, encoder_outputs), _ in results:
            sample_file.write(samples.data)
            encoder_file.writelines(window_output.data for window_output in encoder_outputs)
            utterance, labels = labelled_utterances[index]
            languages.append(utterance.language)
            # The teacher's frames are 20 ms apart, so frame t takes the label of 10 ms frame 2t − 1.
            label_indices = 2 * np.arange(len(samples) // TEACHER_HOP_SAMPLES) - 1
            frame_labels.append(labels[np.clip(label_indices, 0, len(labels) - 1)])

    torch.set_num_threads(args.jobs)
    phone_counts = [len(inventory) for inventory in inventories]
    write_targets(encoder_output_path, np.concatenate(frame_labels), phone_counts, output_directory)
    encoder_output_path.unlink()
    metadata = {
        "names": [*(name for name, _, _ in args.recogniser), "LI"],
        "phones": inventories,
        "languages": languages,
        "frames": [len(labels) for labels in frame_labels],
    }
    (output_directory / METADATA_FILE_NAME).write_text(json.dumps(metadata), encoding="utf-8")


if __name__ == "__main__":
    stage = Stage(__doc__, "--recogniser --features --allow-commands --jobs")
    stage.add_argument(
        "--teacher",
        default="base",
        metavar="WEIGHTS",
        help="Use these Whisper weights: tiny, base, small or a directory. The default is %(default)s.",
    )
    stage.add_argument(
        "--more-speech",
        **DIRECTORY_LIST,
        default=[],
        help="Add the untranscribed speech in these data directories, except for their dev subsets.",
    )
    stage.add_argument("clusters", type=Path, help="The output directory of 02_cluster_phones.py.")
    stage.run(main)
