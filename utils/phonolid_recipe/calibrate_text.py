"""Measure the cohort and fit the calibration of training from text, for both sizes of the universal recogniser.

The output belongs in the package, beside the universal recogniser that it was made for.
"""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from phonolid.common.archive import save_archive
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.packaged_models import TEXT_SCORING_PATH, UNIVERSAL_MODEL_PATH
from phonolid.common.progress import logger
from phonolid.corpus import Utterance
from phonolid.corpus.reading import process_utterances
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.encoders.text_ngrams import PosteriorCohort, compute_universal_logits
from phonolid.inference.chunking import map_speech_chunks
from phonolid.inference.identifier import Identifier
from phonolid.lm.text import Text
from phonolid.training.augmented_copies import Augmentation
from phonolid.training.corpus_embedding import read_corpus
from phonolid.training.embedding_table import METADATA_DTYPE, EmbeddingTable
from phonolid.training.model_setup import DEFAULT_NEURAL_WEIGHTS, make_empty_model
from phonolid.training.text_calibration import fit_text_calibration, simulate_tasks
from phonolid.training.text_enrolment import (
    PretrainedTextScoring,
    TextScoringDefaults,
    make_text_encoder,
    select_phone_network,
)
from phonolid_recipe.stage import Stage


def read_chunks(utterances: Sequence[Utterance], model: Identifier) -> Iterator[tuple[int, list[SpeechChunk]]]:
    """Yield the index and the speech chunks of each utterance that has any."""

    def find_chunks(blocks: Iterator[np.ndarray]) -> list[SpeechChunk]:
        return list(map_speech_chunks(lambda chunk: chunk, blocks, SAMPLE_RATE, model.acoustic_model))

    results = process_utterances(utterances, SAMPLE_RATE, find_chunks, False, 1)
    return ((index, chunks) for index, chunks, _ in results if chunks)


def main(args: Namespace, output_directory: Path) -> None:
    texts = {
        language: Text(args.texts / f"{language}.txt", phonemic=language in args.phonemic).transcribe_sentences(
            language
        )
        for language in args.languages
    }
    utterances = read_corpus(args.tuning, args.languages)
    excluded_codes = {language.split("-")[0] for language in (*args.languages, *args.exclude)}
    first_utterances = {utterance.language: utterance for utterance in reversed(read_corpus(args.cohort))}
    cohort_utterances = [
        utterance for language, utterance in first_utterances.items() if language.split("-")[0] not in excluded_codes
    ]

    def measure_defaults(model: Identifier) -> TextScoringDefaults:
        network = select_phone_network(model, args.universal)
        cohort_chunks = [
            max(chunks, key=lambda chunk: chunk.speech_seconds) for _, chunks in read_chunks(cohort_utterances, model)
        ]
        cohort = PosteriorCohort.from_logits(
            [compute_universal_logits(network, chunk) for chunk in cohort_chunks],
            [chunk.speech_seconds for chunk in cohort_chunks],
        )
        metadata = []
        embeddings = []
        logits = []
        for index, chunks in read_chunks(utterances, model):
            for chunk in chunks:
                metadata.append((index, Augmentation.ORIGINAL, chunk.speech_seconds, chunk.phone_confidence))
                embeddings.append(model.extractor.embed_windows(chunk, [chunk.full_window])[0])
                logits.append(compute_universal_logits(network, chunk))
        table = EmbeddingTable(utterances, np.array(metadata, METADATA_DTYPE), np.array(embeddings, np.float16))
        calibration = fit_text_calibration(
            simulate_tasks(model, make_text_encoder(network, cohort), table, logits, texts)
        )
        logger.info("%s", calibration)
        return TextScoringDefaults(cohort, calibration)

    embedded, whisper = (
        measure_defaults(make_empty_model(neural=weights)) for weights in (None, DEFAULT_NEURAL_WEIGHTS)
    )
    save_archive(output_directory / TEXT_SCORING_PATH.name, PretrainedTextScoring(embedded, whisper))


if __name__ == "__main__":
    stage = Stage(__doc__)
    stage.add_argument("--tuning", type=Path, required=True, help="Fit the calibration on this corpus.")
    stage.add_argument("--languages", nargs="+", required=True, help="Use these languages of the tuning corpus.")
    stage.add_argument("--phonemic", nargs="+", default=[], help="Read the texts of these languages as phonemic.")
    stage.add_argument("--exclude", nargs="+", default=[], help="Also keep these test languages out of the cohort.")
    stage.add_argument("--texts", type=Path, required=True, help="Read each LANGUAGE.txt from this directory.")
    stage.add_argument("--cohort", type=Path, required=True, help="Take one chunk of each language of this corpus.")
    stage.add_argument(
        "--universal",
        type=Path,
        default=UNIVERSAL_MODEL_PATH,
        help="Use this universal recogniser. The default is the shipped one.",
    )
    stage.run(main)
