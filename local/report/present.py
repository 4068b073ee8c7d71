#!/usr/bin/env python3
"""Render the output of 06_score.py as a Markdown table and a plot, and copy its TSV files beside them."""

import shutil
from argparse import Namespace
from pathlib import Path

from figures import plot_results
from layouts import Results, format_plain_table, format_table1, format_table2
from phonolid_recipe.stage import Stage, write_results_atomically

CONCATENATION_NOTE = (
    "Trials of a fixed duration concatenate short utterances. They may therefore mix speakers, which makes them easier "
    "than single-speaker trials."
)
TABLE_FORMATTERS = {"table1": format_table1, "table2": format_table2}


def main(args: Namespace, output_directory: Path) -> None:
    for path in args.scores.glob("table.*"):
        shutil.copy(path, output_directory)
    results = Results.read(output_directory / "table.tsv")
    table = TABLE_FORMATTERS.get(args.layout, format_plain_table)(results)
    markdown = f"## {args.title} ({results.corpus_description})\n\n{table}\n{CONCATENATION_NOTE}\n"
    (output_directory / "table.md").write_text(markdown, encoding="utf-8")
    plot_title = f"{args.title}\n{results.corpus_description}"
    plot_results(
        args.layout, results, plot_title, output_directory / "table.trials.tsv", output_directory / "table.png"
    )


if __name__ == "__main__":
    stage = Stage(__doc__)
    stage.add_argument("--title", required=True, help="Use this title for the table and the plot.")
    stage.add_argument(
        "--layout",
        default="plain",
        help="Choose the layout of the table and the plot: plain, by_system, by_duration, sweep, table1 or table2. "
        "The default is %(default)s.",
    )
    stage.add_argument("scores", type=Path, help="The output directory of 06_score.py.")
    stage.run(main, write_results_atomically)
