#!/usr/bin/env python3
"""Write a table of the recognisers' sizes and phone error rates, or of the n-grams' training data in each language."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from phonolid.acoustic.recogniser import Recogniser
from phonolid.common.archive import load_archive
from phonolid.common.tables import read_tsv
from phonolid.corpus.task import Task
from phonolid.decoding.archive import read_decodings
from phonolid_recipe.stage import Stage, write_results_atomically
from plain_tables import write_table


def generate_phone_error_rows(args: Namespace) -> Iterator[dict[str, object]]:
    """Yield each recogniser's size, tuned insertion penalty and held-out phone error rate."""
    for name, directory, *_ in args.recogniser:
        recogniser = load_archive(Path(directory, "all.phonolid"), Recogniser)
        (tuning_row,) = read_tsv(Path(directory, "phone_error.tsv"))
        yield {
            "recogniser": name,
            "phones": len(recogniser.phones) - 1,  # Silence is not counted.
            "Gaussians": len(recogniser.gmms.means),
            "penalty": tuning_row["penalty"],
            "phone_error_percent": tuning_row["held_out_percent"],
        }


def generate_training_data_rows(args: Namespace) -> Iterator[dict[str, object]]:
    """Yield each language's speakers, hours and decoded phone counts, as in the eleven-language paper's Table 1."""
    task = Task.read(args.data, args.languages)
    training_mask = np.any([split.non_test_mask for split in task.splits], axis=0)
    decodings_by_recogniser = {name: read_decodings(map(Path, shards), "all") for name, *shards in args.recogniser}
    for language_index, language in enumerate(task.languages):
        language_mask = training_mask & (task.labels == language_index)
        utterances = task.select_utterances(language_mask)
        row: dict[str, object] = {
            "language": language,
            "speakers": len(set(task.speakers[language_mask])),
            "hours": round(task.durations_seconds[language_mask].sum() / 3600, 2),
        }
        for name, decodings in decodings_by_recogniser.items():
            row[f"{name}_phones"] = sum(len(decodings[utterance.id].spoken) for utterance in utterances)
        yield row


# The row generator, title and caption of each table.
TABLES = {
    "phone_error": (
        generate_phone_error_rows,
        "Recognisers",
        "The phone error rate is measured on the held-out speakers, on whom the insertion penalty was also tuned.",
    ),
    "data_table": (
        generate_training_data_rows,
        "The n-grams' training data",
        "The table covers the speech that any split trains on, and gives the number of phones that each recogniser "
        "decodes in it.",
    ),
}


def main(args: Namespace, output_directory: Path) -> None:
    generate_rows, title, caption = TABLES[args.table]
    rows = list(generate_rows(args))
    write_table(output_directory, rows, title=title, corpus_description=args.speech, caption=caption)


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech --language data")
    stage.add_argument(
        "--table",
        choices=TABLES,
        required=True,
        help="Choose the table: phone_error has one row per recogniser, and data_table has one row per language.",
    )
    stage.add_argument(
        "--recogniser",
        nargs="+",
        action="append",
        required=True,
        metavar=("NAME", "DIRECTORY"),
        help="Add a recogniser, given as its name and its output directories from 03_decode.py. "
        "Repeat the option for each recogniser.",
    )
    stage.run(main, write_results_atomically)
