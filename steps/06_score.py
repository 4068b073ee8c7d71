#!/usr/bin/env python3
"""Summarise scored trials in table.tsv.

Each row has the error rate with its 95% confidence interval, Cavg, and the range of the error rate over training seeds.
"""

import shutil
from argparse import Namespace
from pathlib import Path

from phonolid.common.tables import write_tsv
from phonolid.scoring.trials import read_trials
from phonolid_recipe.stage import DIRECTORY_LIST, Stage


def main(args: Namespace, output_directory: Path) -> None:
    trial_sets_by_seed = [read_trials(directory / "trials.tsv") for directory in [args.trials, *args.seeds]]
    rows = []
    for seed_trials in zip(*trial_sets_by_seed, strict=True):
        first_seed_trials = seed_trials[0]
        row = first_seed_trials.compute_summary()
        row["speech"] = args.speech
        row["method"] = "published" if first_seed_trials.system in args.published else "ours"
        if args.seeds:
            error_percents = [round(100 * trials.error_mask.mean(), 1) for trials in seed_trials]
            row["seeds_low"] = min(error_percents)
            row["seeds_high"] = max(error_percents)
        rows.append(row)
    write_tsv(output_directory / "table.tsv", rows)
    shutil.copy(args.trials / "trials.tsv", output_directory / "table.trials.tsv")


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech --published")
    stage.add_argument(
        "--seeds",
        **DIRECTORY_LIST,
        default=[],
        help="Read the same trials, scored with other training seeds, from these directories.",
    )
    stage.add_argument("trials", type=Path, help="The output directory of 05_calibrate.py.")
    stage.run(main)
