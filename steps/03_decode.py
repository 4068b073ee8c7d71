#!/usr/bin/env python3
"""Decode every utterance into timed phones with a free phone loop, once for each split's recogniser.

The output contains the phones in CTM format, the recogniser with its tuned insertion penalty, and phone_error.tsv,
which has the phone error rates if the data is transcribed.
"""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from phonolid.acoustic.interface import PhoneRecogniser
from phonolid.acoustic.mapped_recogniser import load_phone_recogniser
from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.training import make_transcribed_utterances
from phonolid.common.archive import save_archive
from phonolid.common.errors import InvalidArgumentError
from phonolid.common.progress import logger, track_progress
from phonolid.common.tables import write_tsv
from phonolid.corpus import Utterance, read_kaldi
from phonolid.corpus.splits import Split
from phonolid.corpus.task import Task
from phonolid.decoding.archive import write_decodings
from phonolid.decoding.constrained import ConstrainedDecoder, SearchGraph
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.result import Decoding
from phonolid.decoding.tuning import DecoderTuner, compute_phone_error_rate
from phonolid.frontend.store import FeatureStore
from phonolid.lm.ngram import NGramCounts
from phonolid.lm.sequences import UnitInventory
from phonolid_recipe.stage import DIRECTORY_LIST, Stage, select_shard

DecodeFunction = Callable[[np.ndarray], Decoding]  # Decodes one utterance's emissions.


def make_phone_loop_decoder(recogniser: PhoneRecogniser) -> DecodeFunction:
    """Return a free phone loop with the recogniser's transitions and insertion penalty."""
    return partial(decode_phone_loop, transitions=recogniser.transitions, penalty=recogniser.insertion_penalty)


def tune_decoder(
    recogniser: Recogniser, task: Task, split: Split, args: Namespace
) -> tuple[Recogniser, DecodeFunction, float]:
    """Tune the insertion penalty, and with --bigram-beam also the bigram's weight, on the split's held-out speakers.

    Returns:
        The recogniser with the tuned penalty, the decoder, and the held-out phone error rate in percent.
    """
    features = FeatureStore(args.tune_features)
    phones = recogniser.phones
    held_out = make_transcribed_utterances(task.select_utterances(split.held_out), phones, features.frame_counts)
    tuner = DecoderTuner(recogniser, held_out, features)
    tuned_recogniser, error_percent = tuner.tune_penalty()
    if not args.bigram_beam:
        return tuned_recogniser, make_phone_loop_decoder(tuned_recogniser), error_percent

    training = make_transcribed_utterances(task.select_utterances(split.train), phones, features.frame_counts)
    bigram = NGramCounts([utterance.non_silence_phones for utterance in training], phones, 2).pooled_model
    decoder = ConstrainedDecoder(tuned_recogniser, SearchGraph(UnitInventory(phones), bigram), args.bigram_beam)
    lm_weight, error_percent = tuner.tune_lm_weight(decoder)

    def decode_with_bigram(emissions: np.ndarray) -> Decoding:
        decoding, _ = decoder(emissions, lm_weight)
        return decoding

    return tuned_recogniser, decode_with_bigram, error_percent


def select_test_utterances(utterances: Sequence[Utterance], split_name: str) -> list[Utterance]:
    """Return the transcribed utterances on which the phone error rate of this split's recogniser is measured."""
    return [
        utterance
        for utterance in utterances
        if utterance.phones and utterance.part != "train" and split_name in ("all", utterance.part)
    ]


def score_decodings(utterances: Sequence[Utterance], decodings: Mapping[str, Decoding], phones: Sequence[str]) -> float:
    """Return the phone error rate of the utterances' decodings in percent, ignoring silence."""
    references = [[phone for word in utterance.words for phone in word] for utterance in utterances]
    hypotheses = [[phones[phone_id] for phone_id in decodings[utterance.id].spoken] for utterance in utterances]
    return compute_phone_error_rate(references, hypotheses)


def main(args: Namespace, output_directory: Path) -> None:
    utterances = select_shard(read_kaldi(args.data), args.shard)
    features = FeatureStore(args.features)
    tuning_task = Task.read(args.tune_on) if args.tune_on else None
    rows = []
    for model_path in sorted(args.recogniser.glob("*.phonolid")):
        split_name = model_path.stem
        recogniser = load_phone_recogniser(model_path)
        if isinstance(recogniser, Recogniser):
            recogniser = replace(recogniser, frame_step=args.frame_step)
            features.check_front_end(recogniser.front_end)
        elif tuning_task:
            raise InvalidArgumentError(f"{model_path}: a neural recogniser is already tuned. Omit --tune-on.")
        else:
            features.check_front_end(recogniser.network_size)
        row = {"split": split_name}
        if tuning_task and isinstance(recogniser, Recogniser):
            split = next(split for split in tuning_task.splits if split.name == split_name)
            recogniser, decode, error_percent = tune_decoder(recogniser, tuning_task, split, args)
            penalty = recogniser.insertion_penalty
            row["held_out_percent"] = round(error_percent, 1)
            row["penalty"] = round(penalty, 1)
            logger.debug("%s: penalty %g, %.1f%% phone error on held-out speakers", split_name, penalty, error_percent)
        else:
            decode = make_phone_loop_decoder(recogniser)

        decodings = {
            utterance.id: decode(recogniser.compute_emissions(features[utterance.id]))
            for utterance in track_progress(utterances, "decoding")
        }
        write_decodings(output_directory / split_name, decodings, recogniser.phones, utterances)
        save_archive(output_directory / model_path.name, recogniser)
        test_utterances = select_test_utterances(utterances, split_name)
        if test_utterances:
            row["test_percent"] = round(score_decodings(test_utterances, decodings, recogniser.phones), 1)
        rows.append(row)
    write_tsv(output_directory / "phone_error.tsv", rows)


if __name__ == "__main__":
    stage = Stage(__doc__, "--shard --features recogniser data")
    stage.add_argument(
        "--frame-step",
        type=int,
        default=1,
        metavar="N",
        help="Compute GMM emissions for every Nth frame, and interpolate the others. The default is %(default)s.",
    )
    stage.add_argument(
        "--tune-on",
        type=Path,
        nargs="?",
        metavar="DATA",
        help="Tune the insertion penalty on the held-out speakers of this data directory.",
    )
    stage.add_argument(
        "--tune-features", **DIRECTORY_LIST, help="Read the features of the --tune-on data from these directories."
    )
    stage.add_argument(
        "--bigram-beam",
        type=float,
        metavar="BEAM",
        help="Decode with this beam under a phone bigram, which is estimated from the --tune-on data's transcripts.",
    )
    stage.run(main)
