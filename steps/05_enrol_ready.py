#!/usr/bin/env python3
"""Build the pretrained model by enrolling every language of some corpora under its standard code."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.arrays import compute_slices
from phonolid.common.language_codes import get_language_code
from phonolid.corpus import Utterance, read_kaldi
from phonolid.inference.pretrained import MAX_EFFECTIVE_SPEAKERS, PretrainedBackend
from phonolid.training.background import transform_tables
from phonolid.training.embedding_table import EmbeddingTable
from phonolid_recipe.stage import Stage


def read_with_standard_codes(data_directory: Path) -> list[Utterance]:
    """Return the utterances of a data directory, with each language renamed to its code if it has one."""
    return [
        replace(utterance, language=get_language_code(utterance.language) or utterance.language)
        for utterance in read_kaldi(data_directory)
    ]


def main(args: Namespace, output_directory: Path) -> None:
    pretrained = load_archive(args.background / "background.phonolid", PretrainedBackend)
    raw_tables = [
        EmbeddingTable.read_files(Path(embeddings), read_with_standard_codes(Path(data)))
        for data, embeddings in args.set
    ]
    table = transform_tables(raw_tables, pretrained.extractor, AcousticModel.load_shipped())
    subsystem_slices = compute_slices(pretrained.extractor.subsystem_dimensions)
    enrolments = table.enrol_rows(subsystem_slices, np.arange(len(table)), max_residual_count=len(table))
    enrolments = enrolments.pool_speakers(0)  # the published model keeps no individual speaker's embedding
    # The single-source languages come mostly from one corpus, and must not be recognised by its channel.
    is_single_source = enrolments.compute_log_priors() < 0
    enrolments = enrolments.limit_weights(MAX_EFFECTIVE_SPEAKERS).subtract_group_medians(is_single_source)
    save_archive(output_directory / "ready.phonolid", replace(pretrained, enrolments=enrolments))


if __name__ == "__main__":
    stage = Stage(__doc__, "--set")
    stage.add_argument("background", type=Path, help="The output directory of 05_learn_background.py.")
    stage.run(main)
