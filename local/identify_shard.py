#!/usr/bin/env python3
"""Run `phonolid identify` on one shard of a corpus, continuing from the checkpoint of an interrupted run."""

import shlex
import shutil
from argparse import Namespace
from pathlib import Path

from phonolid.cli import identify
from phonolid.cli.arguments import build_parser
from phonolid.common.progress import logger
from phonolid_recipe.paths import SHARD_RESULTS_FILE
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    shard_index, shard_count = args.shard
    checkpoint_directory = args.out.with_name(f"{args.out.name}.checkpoint")
    checkpoint_directory.mkdir(exist_ok=True)
    checkpoint_file = checkpoint_directory / f"{args.digest}.jsonl"
    checkpoint_file.touch()
    with checkpoint_file.open("rb") as file:
        logger.debug("%d of the shard's results are in the checkpoint.", sum(1 for _ in file))
    shard_options = [f"--shard={shard_index + 1}/{shard_count}", f"--resume={checkpoint_file}", f"--jobs={args.jobs}"]
    # The exit status only says whether a recording failed, which its row records. Other errors are raised.
    identify.run_command(build_parser().parse_args(["identify", *shard_options, *shlex.split(args.arguments)]))
    checkpoint_file.replace(output_directory / SHARD_RESULTS_FILE)
    shutil.rmtree(checkpoint_directory)


if __name__ == "__main__":
    stage = Stage(__doc__, "--shard --jobs")
    stage.add_argument(
        "--arguments",
        required=True,
        metavar="TEXT",
        help="Pass these arguments, quoted as for a shell, to `phonolid identify`. They include the corpus.",
    )
    stage.add_argument(
        "--digest",
        default="results",
        metavar="NAME",
        help="Name the checkpoint in OUTPUT.checkpoint after this digest of the inputs, so a stale one is not used.",
    )
    stage.run(main)
