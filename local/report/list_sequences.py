#!/usr/bin/env python3
"""List the multi-phone units of n-grams, as a summary and as a full inventory.

If a directory has the n-grams of several splits, only those of the first split are listed.
"""

from argparse import Namespace
from pathlib import Path

import numpy as np

from phonolid.common.tables import write_tsv
from phonolid.lm.arpa import read_arpa
from phonolid_recipe.stage import Stage, write_results_atomically
from plain_tables import write_table

SUMMARY_UNIT_COUNT = 6  # The number of most probable units that the summary shows for each n-gram.


def find_first_split_models(directory: Path) -> list[Path]:
    """Return the first split's ARPA files, which are named SPLIT.arpa or SPLIT-LANGUAGE.arpa."""
    paths = sorted(directory.glob("*.arpa"))
    first_split = paths[0].stem.partition("-")[0]
    return [path for path in paths if path.stem.partition("-")[0] == first_split]


def read_sequence_probabilities(path: Path) -> dict[str, float]:
    """Return the unigram probability of each multi-phone unit in an ARPA file."""
    ngram = read_arpa(path)
    unigrams = zip(ngram.words, ngram.log_probs[0], strict=False)
    return {unit: float(np.exp(log_prob)) for unit, log_prob in unigrams if "_" in unit}


def main(args: Namespace, output_directory: Path) -> None:
    summary_rows = []
    inventory_rows = []
    for name, source, directory in args.model:
        for path in find_first_split_models(Path(directory)):
            language = path.stem.partition("-")[2]
            model_columns = {"language": f"{language} {name}".strip(), "source": source}
            probabilities = read_sequence_probabilities(path)
            top_units = sorted(probabilities, key=lambda unit: -probabilities[unit])[:SUMMARY_UNIT_COUNT]
            summary_rows.append({**model_columns, "sequences": len(probabilities), "commonest": " ".join(top_units)})
            for unit, probability in probabilities.items():
                inventory_rows.append({**model_columns, "sequence": unit, "share": round(probability, 6)})
    caption = "These units were selected by the paper's Algorithm 1. The full list is in sequences.inventory.tsv."
    write_table(
        output_directory, summary_rows, title="Phone sequences", corpus_description=args.speech, caption=caption
    )
    write_tsv(output_directory / "table.inventory.tsv", inventory_rows)


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech")
    stage.add_argument(
        "--model",
        nargs=3,
        action="append",
        required=True,
        metavar=("NAME", "SOURCE", "DIRECTORY"),
        help="Add the n-grams in DIRECTORY, labelled with NAME and with the SOURCE of their training data. "
        "Repeat the option for each directory.",
    )
    stage.run(main, write_results_atomically)
