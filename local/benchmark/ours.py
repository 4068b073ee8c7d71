"""Time one task in phonolid, in the benchmark's work directory.

Usage: ours.py TASK [ARGUMENT...]

The task first runs on a few utterances, so that modules and kernels are loaded. It then runs on all of them, and the
CPU seconds and any error rate of that run are printed as JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from phonolid import Identifier
from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.training import (
    ViterbiTrainer,
    collect_phone_inventory,
    make_flat_start_model,
    make_transcribed_utterances,
)
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.constants import SAMPLE_RATE
from phonolid.corpus import load_samples, read_kaldi
from phonolid.decoding.archive import write_decodings
from phonolid.decoding.constrained import ConstrainedDecoder
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.result import Decoding
from phonolid.frontend.features import Mfcc
from phonolid.frontend.store import FeatureStore, write_features
from phonolid.systems.phonotactics import PhonotacticModel

WARM_UP_UTTERANCE_COUNT = 20

# Takes the number of utterances to process, or None for all. Returns the error rate in percent, if it computes one.
TimedFunction = Callable[[int | None], float | None]


def prepare_features(subset: str) -> TimedFunction:
    """Return a function that reads the audio of the data directory `subset`, and writes its MFCCs there."""

    def compute_features(utterance_count: int | None) -> None:
        recordings = load_samples(read_kaldi(Path(subset))[:utterance_count], SAMPLE_RATE)
        features = ((utterance.id, Mfcc()(samples)) for utterance, samples in recordings)  # type: ignore[arg-type]
        write_features(Path(subset), Mfcc(), features)

    return compute_features


def prepare_training(subset: str) -> TimedFunction:
    """Return a function that trains a recogniser on `subset` from a flat start, and saves trained.phonolid."""

    def train_recogniser(utterance_count: int | None) -> None:
        utterances = read_kaldi(Path(subset))
        features = FeatureStore([Path(subset)])
        phones = collect_phone_inventory(Path(subset), utterances)
        transcribed = make_transcribed_utterances(utterances[:utterance_count], phones, features.frame_counts)
        recogniser = ViterbiTrainer(transcribed, features).train_model(
            make_flat_start_model(features.front_end, phones)
        )
        save_archive(Path("trained.phonolid"), recogniser)

    return train_recogniser


def prepare_decoding(subset: str, arpa_path: str = "", lm_weight: str = "", beam: str = "") -> TimedFunction:
    """Return a function that decodes `subset` with tuned.phonolid, under an n-gram or else with a free phone loop.

    As for Kaldi's decoder, the time includes reading the model and the features and writing the phones, but not
    building the graph.
    """
    ngram_decoder = None
    if arpa_path:
        tuned_recogniser = load_archive(Path("tuned.phonolid"), Recogniser)
        model = PhonotacticModel.read(Path(arpa_path), tuned_recogniser.phones)
        ngram_decoder = ConstrainedDecoder(tuned_recogniser, model.graph, float(beam))

    def decode_emissions(recogniser: Recogniser, emissions: np.ndarray) -> Decoding:
        if ngram_decoder is None:
            return decode_phone_loop(emissions, recogniser.transitions, recogniser.insertion_penalty)
        decoding, _ = ngram_decoder(emissions, float(lm_weight))
        return decoding

    def decode_utterances(utterance_count: int | None) -> None:
        recogniser = load_archive(Path("tuned.phonolid"), Recogniser)
        features = FeatureStore([Path(subset)])
        decodings = {
            utterance_id: decode_emissions(recogniser, recogniser.compute_emissions(features[utterance_id]))
            for utterance_id in list(features)[:utterance_count]
        }
        write_decodings(Path("all"), decodings, recogniser.phones)

    return decode_utterances


def prepare_identification(model_path: str, test_set_path: str) -> TimedFunction:
    """Load a model, and return a function that identifies the files of a JSON mapping from paths to languages."""
    model = Identifier.load(model_path)
    references = json.loads(Path(test_set_path).read_text(encoding="utf-8"))

    def identify_files(file_count: int | None) -> float:
        paths = list(references)[:file_count]
        error_count = sum(model.identify(path, jobs=1).language != references[path] for path in paths)
        return 100 * error_count / len(paths)

    return identify_files


TASKS: dict[str, Callable[..., TimedFunction]] = {
    "features": prepare_features,
    "train": prepare_training,
    "decode": prepare_decoding,
    "identify": prepare_identification,
}


def main(task: str, *arguments: str) -> None:
    run_task = TASKS[task](*arguments)
    run_task(WARM_UP_UTTERANCE_COUNT)
    start_time = time.process_time()
    error_percent = run_task(None)
    print(json.dumps({"seconds": time.process_time() - start_time, "error_percent": error_percent}))


if __name__ == "__main__":
    main(*sys.argv[1:])
