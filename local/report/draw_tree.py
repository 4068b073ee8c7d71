#!/usr/bin/env python3
"""List the phones of each language-independent unit, and plot the dendrogram of their clustering."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import dendrogram

from phonolid.common.tables import read_tsv
from phonolid.scoring.plots import create_axes, save_figure
from phonolid_recipe.stage import Stage, write_results_atomically
from plain_tables import write_table

TITLE = "Language-independent units"


def compute_cut_height(tree: np.ndarray, unit_count: int) -> float:
    """Return the distance halfway between the last merge that forms `unit_count` clusters and the next merge.

    Args:
        tree: A SciPy linkage matrix, shape (leaf_count − 1, 4).
        unit_count: The number of clusters.
    """
    merge_count = len(tree) + 1 - unit_count
    heights = np.concatenate([[0], tree[:, 2], tree[-1:, 2]])  # Padded for the cases of no merges and all merges.
    return heights[merge_count : merge_count + 2].mean()


def main(args: Namespace, output_directory: Path) -> None:
    units = read_tsv(args.clusters / "units.tsv")
    caption = "Each phone is prefixed with the name of its recogniser."
    write_table(output_directory, units, title=TITLE, corpus_description=args.speech, caption=caption)

    with np.load(args.clusters / "tree.npz") as arrays:
        tree = arrays["tree"]
        leaves = arrays["leaves"].tolist()
    cut_height = compute_cut_height(tree, len(units))
    axes = create_axes(f"{TITLE}\n{args.speech}", 7, 1.5 + 0.125 * len(leaves))
    dendrogram(
        tree,
        labels=leaves,
        orientation="right",
        color_threshold=cut_height,
        above_threshold_color="grey",
        leaf_font_size=8,
        ax=axes,
    )
    axes.axvline(cut_height, color="black", linestyle=":")
    axes.set_xlabel(f"Ward distance; the dotted line is the threshold for {len(units)} units")
    save_figure(axes, output_directory / "table.png")


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech")
    stage.add_argument("clusters", type=Path, help="The output directory of 02_cluster_phones.py.")
    stage.run(main, write_results_atomically)
