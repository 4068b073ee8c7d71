#!/usr/bin/env python3
"""Fit the language-independent parts of the pretrained model: its WCCN transforms, text projections and score models.

No data set may contain a test language. The first one holds the languages that the network was not trained on, which
are used only to fit the score models.
"""

from argparse import Namespace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.common.archive import save_archive
from phonolid.common.progress import logger
from phonolid.corpus import read_kaldi
from phonolid.training.background import BackgroundData
from phonolid.training.embedding_table import EmbeddingTable
from phonolid.training.pretraining import fit_pretrained_backend, make_pretraining_extractor
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    tables = [EmbeddingTable.read_files(Path(embeddings), read_kaldi(Path(data))) for data, embeddings in args.set]
    corpus_ids = np.repeat(np.arange(len(tables)), [len(table.utterances) for table in tables])
    acoustic_model = AcousticModel.load_shipped()
    extractor = make_pretraining_extractor(acoustic_model, args.neural)
    data = BackgroundData(EmbeddingTable.concatenate(tables), acoustic_model, extractor, corpus_ids)
    pretrained = fit_pretrained_backend(data, unseen_languages=tables[0].languages)
    logger.debug("Embedded score model: %s", pretrained.embedded_parameters)
    logger.debug("Neural score models: %s", pretrained.neural_parameters)
    save_archive(output_directory / "background.phonolid", pretrained)


if __name__ == "__main__":
    Stage(__doc__, "--neural --set").run(main)
