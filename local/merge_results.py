#!/usr/bin/env python3
"""Merge the results of identify_shard.py into one JSON Lines file, sorted by path and id."""

import json
from argparse import Namespace
from pathlib import Path

from phonolid.common.files import write_atomically
from phonolid.common.progress import logger
from phonolid_recipe.paths import SHARD_RESULTS_FILE
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_file: Path) -> None:
    # A row has a probability for every language, so only each row's key and location are kept in memory.
    row_locations = []
    failure_count = 0
    shard_files = [directory / SHARD_RESULTS_FILE for directory in args.shards]
    for shard_index, shard_file in enumerate(shard_files):
        offset = 0
        with shard_file.open("rb") as file:
            for line in file:
                row = json.loads(line)
                row_locations.append((row["path"], str(row.get("id", "")), row.get("start") or 0, shard_index, offset))
                failure_count += bool(row.get("failed"))
                offset += len(line)
    with output_file.open("wb") as output:
        for *_, shard_index, offset in sorted(row_locations):
            with shard_files[shard_index].open("rb") as file:  # there may be more shards than file descriptors
                file.seek(offset)
                output.write(file.readline())
    logger.info("%d results, of which %d failed.", len(row_locations), failure_count)


if __name__ == "__main__":
    stage = Stage(__doc__)
    stage.add_argument("shards", type=Path, nargs="+", help="The output directories of identify_shard.py.")
    stage.run(main, write_atomically)
