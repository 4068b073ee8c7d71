"""Reading a training corpus, choosing its common bandwidth, and extracting its embeddings."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.audio import DecodeReport
from phonolid.augmentation.rir_noise_bank import RirNoiseBank
from phonolid.common.arguments import convert_list
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import CorpusError, PhonolidError, TrainingError
from phonolid.common.parallel import get_cores_per_item, map_in_order
from phonolid.common.progress import logger
from phonolid.corpus import Utterance, open_corpus, stream_utterance
from phonolid.corpus.reading import process_utterances, sort_by_recording
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.frontend.bandwidth import estimate_bandwidth, select_common_cutoff
from phonolid.inference.chunking import map_speech_chunks
from phonolid.inference.extractor import EmbeddingExtractor
from phonolid.inference.identifier import Identifier
from phonolid.training.augmented_copies import ENROLLED_AUGMENTATIONS, Augmentation, generate_augmented_copies
from phonolid.training.embedding_table import METADATA_DTYPE, EmbeddingTable

MAX_LANGUAGE_COUNT = 1000
BANDWIDTH_RECORDINGS_PER_LANGUAGE = 12
BANDWIDTH_BLOCKS_PER_RECORDING = 4

type Corpus = str | Path | Sequence[Utterance]
type _EmbeddedCopy = tuple[int, float, float, np.ndarray]  # augmentation, speech seconds, phone confidence, embedding


def read_corpus(
    corpus: Corpus,
    languages: Sequence[str] | None = None,
    *,
    tiers: Mapping[str, str] | None = None,
    known_languages: Sequence[str] = (),
) -> list[Utterance]:
    """Return the utterances of `corpus`, a path or a list of utterances, sorted by recording.

    Args:
        corpus: The corpus.
        languages: The only languages to read from a path.
        tiers: For annotated recordings, the language of each transcript tier.
        known_languages: The languages of an existing model, whose names the corpus's equivalent names take.
    """
    if languages is not None:
        languages = convert_list("languages", languages, str)
    if isinstance(corpus, str | os.PathLike):
        utterances = open_corpus(corpus, languages=languages, tiers=tiers, known_languages=known_languages)
    else:
        utterances = convert_list("audio", corpus, Utterance)
    language_count = len({utterance.language for utterance in utterances})
    if language_count > MAX_LANGUAGE_COUNT:
        raise CorpusError(
            f"There are {language_count} languages, and the limit is {MAX_LANGUAGE_COUNT}. Check the layout."
        )
    return sort_by_recording(utterances)


def estimate_common_cutoff(utterances: Sequence[Utterance], allow_commands: bool, jobs: int | None) -> float | None:
    """Return the bandwidth in Hz that the recordings of all languages share, or None if it is the full band."""

    def measure_bandwidth(utterance: Utterance) -> float | None:
        recording = replace(utterance, start=0, end=None)  # the start of a recording is the fastest part to read
        try:
            blocks = stream_utterance(recording, SAMPLE_RATE, allow_commands=allow_commands, report=DecodeReport())
            first_blocks = list(islice((block for block in blocks if block.any()), BANDWIDTH_BLOCKS_PER_RECORDING))
        except PhonolidError:  # it is reported when the recording is embedded
            return None
        return estimate_bandwidth(np.concatenate(first_blocks)) if first_blocks else None

    utterances_by_language = defaultdict(list)
    for utterance in utterances:
        utterances_by_language[utterance.language].append(utterance)
    sample = []
    for language_utterances in utterances_by_language.values():
        stride = -(-len(language_utterances) // BANDWIDTH_RECORDINGS_PER_LANGUAGE)
        sample += language_utterances[::stride]
    bandwidths_by_language = defaultdict(list)
    for utterance, bandwidth_hz in zip(sample, map_in_order(measure_bandwidth, sample, jobs, fork=True), strict=True):
        if bandwidth_hz is not None:
            bandwidths_by_language[utterance.language].append(bandwidth_hz)
    return select_common_cutoff(bandwidths_by_language.values())


def extract_embeddings(
    utterances: Sequence[Utterance],
    acoustic_model: AcousticModel,
    extractor: EmbeddingExtractor,
    *,
    use_all_augmentations: bool,
    allow_commands: bool = False,
    jobs: int | None = None,
) -> EmbeddingTable:
    """Embed every speech chunk of `utterances` and its augmented copies, into a memory-mapped temporary file.

    Args:
        utterances: The corpus, sorted by recording.
        acoustic_model: Detects the speech, and provides the impulse responses and noises.
        extractor: Computes the embeddings.
        use_all_augmentations: Whether to add the copies that only fitting a transform needs.
        allow_commands: Whether to run the shell commands of a Kaldi wav.scp.
        jobs: The number of cores. None uses all of them.
    """
    bank = acoustic_model.rir_noise_bank or AcousticModel.load_shipped().rir_noise_bank
    if bank is None:
        bank = RirNoiseBank.from_recordings((), ())
    copy_count = len(Augmentation) if use_all_augmentations else len(ENROLLED_AUGMENTATIONS)
    jobs_per_utterance = get_cores_per_item(len(utterances), jobs)

    def embed_chunk(chunk: SpeechChunk) -> np.ndarray:
        return extractor.embed_windows(chunk, [chunk.full_window])[0].astype(np.float16)

    def embed_copies(chunk: SpeechChunk) -> list[_EmbeddedCopy]:
        copies = enumerate(islice(generate_augmented_copies(chunk, bank), copy_count))
        return [
            (augmentation, copy.speech_seconds, copy.phone_confidence, embed_chunk(copy))
            for augmentation, copy in copies
        ]

    def embed_utterance(blocks: Iterator[np.ndarray]) -> list[_EmbeddedCopy]:
        chunks = map_speech_chunks(embed_copies, blocks, SAMPLE_RATE, acoustic_model, jobs=jobs_per_utterance)
        return [copy for copies in chunks for copy in copies]

    # This also loads the kernels once, so that the workers inherit them.
    dimension = len(embed_chunk(SpeechChunk.make_dummy(acoustic_model, SAMPLE_RATE)))
    metadata = []
    silent_count = 0
    with tempfile.TemporaryFile() as embeddings_file:
        for index, copies, _ in process_utterances(utterances, SAMPLE_RATE, embed_utterance, allow_commands, jobs):
            if not copies:
                silent_count += 1
            for augmentation, speech_seconds, phone_confidence, embedding in copies:
                metadata.append((index, augmentation, speech_seconds, phone_confidence))
                embeddings_file.write(embedding.data)
        embeddings_file.flush()
        embeddings = np.memmap(embeddings_file, np.float16, "r") if metadata else np.empty(0, np.float16)
    if silent_count:
        logger.warning("%d of %d utterances have no speech.", silent_count, len(utterances))
    return EmbeddingTable(utterances, np.array(metadata, METADATA_DTYPE), np.asarray(embeddings).reshape(-1, dimension))


def embed_corpus(
    model: Identifier, utterances: Sequence[Utterance], allow_commands: bool = False, jobs: int | None = None
) -> tuple[Identifier, EmbeddingTable]:
    """Embed `utterances` with the extractor of `model`.

    Returns:
        The model and the embeddings. A model without languages takes the corpus's common bandwidth as its cutoff.

    Raises:
        TrainingError: If a language has no speech, or the model lacks a transform and there is only one language.
    """
    cutoff_hz = estimate_common_cutoff(utterances, allow_commands, jobs)
    if not model.languages:
        model = replace(model, acoustic_model=replace(model.acoustic_model, cutoff_hz=cutoff_hz))
    elif cutoff_hz and cutoff_hz < (model.acoustic_model.cutoff_hz or np.inf):
        logger.info("The new recordings have a bandwidth of %d Hz, which is less than the model's.", cutoff_hz)
    needs_transform = not model.extractor.is_fitted
    if needs_transform and len({utterance.language for utterance in utterances}) < 2:
        raise TrainingError(
            "Training with custom recognisers, weights or encoders needs two languages, got 1. Add one."
        )
    table = extract_embeddings(
        utterances,
        model.acoustic_model,
        model.extractor,
        use_all_augmentations=needs_transform,
        allow_commands=allow_commands,
        jobs=jobs,
    )
    silent_labels = np.setdiff1d(np.arange(len(table.languages)), table.labels)
    if len(silent_labels):
        language = table.languages[silent_labels[0]]
        raise TrainingError(f'The language "{language}" has no usable speech. Give it a minute or more.')
    return model, table
