#!/usr/bin/env python3
"""Write a table of the universal recogniser's phone error rate in each language that espeak-ng can read."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import CorpusError
from phonolid.common.packaged_models import UNIVERSAL_MODEL_PATH
from phonolid.corpus import read_kaldi
from phonolid.corpus.reading import process_utterances, sort_by_recording
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.tuning import compute_phone_error_rate
from phonolid.encoders.universal.recogniser import NETWORK_SIZES, load_neural_recogniser
from phonolid.lm.g2p import get_espeak_voice
from phonolid.lm.inventory import convert_to_phone_ids, phonemise_utterances
from phonolid_recipe.stage import DIRECTORY_LIST, Stage, write_results_atomically
from plain_tables import write_table


def main(args: Namespace, output_directory: Path) -> None:
    recognisers = [load_neural_recogniser(size, path=args.model) for size in NETWORK_SIZES]
    # A clip that is in several tasks is scored once.
    utterances_by_id = {utterance.id: utterance for directory in args.tasks for utterance in read_kaldi(directory)}
    transcripts = phonemise_utterances(utterances_by_id.values())
    if not transcripts:
        raise CorpusError(f"espeak-ng can read none of the {len(utterances_by_id)} utterances. Add their text.")
    utterances = sort_by_recording(utterances_by_id[utterance_id] for utterance_id in transcripts)

    def decode_blocks(blocks: Iterator[np.ndarray]) -> list[np.ndarray]:
        samples = np.concatenate([np.zeros(0, np.float32), *blocks])
        return [
            decode_phone_loop(recogniser(samples), recogniser.transitions, recogniser.insertion_penalty).spoken
            for recogniser in recognisers
        ]

    # For each utterance, the reference and then the hypothesis of each size.
    sequences_by_language = defaultdict(list)
    results = process_utterances(utterances, SAMPLE_RATE, decode_blocks, args.allow_commands, args.jobs)
    for index, hypotheses, _ in results:
        reference = np.array(convert_to_phone_ids(transcripts[utterances[index].id], recognisers[0].phones))
        sequences_by_language[utterances[index].language].append([reference, *hypotheses])

    rows = []
    for language, sequences in sorted(sequences_by_language.items()):
        references, *hypotheses_by_size = zip(*sequences, strict=True)
        is_seen = get_espeak_voice(language) in recognisers[0].front_end.training_voices
        row: dict[str, object] = {"language": language, "trained_on": "yes" if is_seen else "no"}
        row["utterances"] = len(references)
        for size, size_hypotheses in zip(NETWORK_SIZES, hypotheses_by_size, strict=True):
            row[f"{size}_percent"] = round(compute_phone_error_rate(references, size_hypotheses), 1)
        rows.append(row)
    caption = "The references are espeak-ng's readings of the sentences, in the recogniser's inventory."
    title = "Phone error rate of the universal recogniser"
    write_table(output_directory, rows, title=title, corpus_description=args.speech, caption=caption)


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech --allow-commands --jobs")
    stage.add_argument(
        "--model",
        type=Path,
        default=UNIVERSAL_MODEL_PATH,
        metavar="FILE",
        help="Test this output of 02_train_phone_heads.py. The default is the package's universal recogniser.",
    )
    stage.add_argument("--tasks", **DIRECTORY_LIST, required=True, help="Decode these data directories.")
    stage.run(main, write_results_atomically)
