#!/usr/bin/env python3
"""Compare phonolid's speed with Kaldi's and Whisper's, and write speed.tsv and speed.md.

Both sides use the same audio and one thread, and Kaldi's model has the same size as phonolid's. Times are CPU seconds.
"""

import shutil
from argparse import Namespace
from pathlib import Path

from gmm_benchmarks import benchmark_against_kaldi
from identification_benchmarks import benchmark_against_whisper, write_test_sets
from phonolid.common.tables import format_markdown_table, write_tsv
from phonolid.corpus.task import Task
from phonolid_recipe.stage import Stage
from throughput_benchmarks import benchmark_pdphm, benchmark_two_cores


def main(args: Namespace, output_directory: Path) -> None:
    work_directory = output_directory / "work"
    work_directory.mkdir()
    task = Task.read(args.task)
    rows = list(benchmark_against_kaldi(Task.read(args.training), task, work_directory, args))
    audio_seconds = write_test_sets(task, args.sentences, work_directory)
    rows += benchmark_against_whisper(task, audio_seconds, work_directory, args)
    if args.pdphm:
        rows.append(benchmark_pdphm(args.pdphm, work_directory))
    rows += benchmark_two_cores(task, audio_seconds["clips"], work_directory)
    shutil.rmtree(work_directory)

    write_tsv(output_directory / "speed.tsv", rows)
    header = [column.replace("_", " ") for column in rows[0]]
    table = format_markdown_table(header, (list(row.values()) for row in rows))
    markdown = f"## Speed, in CPU seconds on one thread unless noted\n\n{table}"
    (output_directory / "speed.md").write_text(markdown, encoding="utf-8")


if __name__ == "__main__":
    stage = Stage(__doc__, "--jobs")
    stage.add_argument(
        "--frame-step",
        type=int,
        default=2,
        metavar="N",
        help="Compute emissions for every Nth frame when decoding, as in 03_decode.py. The default is %(default)s.",
    )
    stage.add_argument(
        "--beam",
        type=float,
        default=34,
        help="Set the constrained decoding beam, as in 03_decode_constrained.py. The default is %(default)s.",
    )
    stage.add_argument(
        "--peers",
        type=Path,
        default=Path("exp/peers"),
        metavar="DIRECTORY",
        help="Install Kaldi and Whisper in this directory. The default is %(default)s.",
    )
    stage.add_argument("--pprlm", type=Path, metavar="MODEL", help="Also time this PPRLM model from 05_export.py.")
    stage.add_argument(
        "--pdphm",
        metavar="ARGUMENTS",
        help="Also time 03_decode_constrained.py with this string of arguments, which omits the output directory.",
    )
    stage.add_argument(
        "--sentences",
        type=Path,
        nargs="?",
        metavar="DATA",
        help="Also time identification on this data directory of longer sentences in the task's languages.",
    )
    stage.add_argument("training", type=Path, help="A recogniser's training data directory, with phone transcripts.")
    stage.add_argument(
        "task", type=Path, help="The test task's data directory, with phone transcripts for that recogniser's language."
    )
    stage.run(main)
