"""`phonolid evaluate`."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from phonolid.cli.models import load_model
from phonolid.common.errors import InvalidArgumentError
from phonolid.common.files import IMAGE_SUFFIXES
from phonolid.common.outputs import write_output_file
from phonolid.common.tables import format_markdown_table
from phonolid.evaluation.model_evaluation import evaluate
from phonolid.scoring.plots import plot_confusions
from phonolid.scoring.time_weighted import TimeScores

TABLE_HEADER = ["duration, s", "trials", "error, %", "from", "to", "Cavg", "Cllr, bits", "calibration error, %"]


def run_command(args: Namespace) -> int:
    model_path = args.model or Path("ready")
    plot_path = args.plot or model_path.with_name(f"{model_path.name}.confusions.png")
    if plot_path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InvalidArgumentError(f"{plot_path}: --plot needs an image file name. End it with .png, .pdf or .svg.")
    model = load_model(args.model, neural=args.neural, weights=args.weights)
    evaluation = evaluate(model, args.audio, allow_commands=args.allow_commands, jobs=args.jobs)

    rows = evaluation.rows()
    if args.json:
        print("\n".join(map(json.dumps, rows)), flush=True)
    else:
        print(format_markdown_table(TABLE_HEADER, (list(row.values()) for row in rows)), flush=True)
    if time_scores := evaluation.timelines:
        print(json.dumps(asdict(time_scores)) if args.json else _format_time_scores(time_scores), flush=True)

    counts = evaluation.confusions()
    used_indices = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
    write_plot = partial(
        plot_confusions,
        counts=counts[np.ix_(used_indices, used_indices)],
        languages=[model.languages[index] for index in used_indices],
        title=f"{model_path.name} on the utterances of {args.audio.name}",
    )
    print(f"Written: {write_output_file(plot_path, write_plot, source=args.audio)}", file=sys.stderr)
    return 0


def _format_time_scores(time_scores: TimeScores) -> str:
    rows = (
        [language, *("-" if value is None else value for value in scores.values())]
        for language, scores in time_scores.languages.items()
    )
    return (
        f"{format_markdown_table(['language', 'annotated, s', 'precision, %', 'recall, %'], rows)}\n"
        f"Time-weighted error: {time_scores.time_error_percent}% of the annotated speech. "
        f"In addition, {time_scores.unlabelled_percent}% of the annotated time was classified as non-speech."
    )
