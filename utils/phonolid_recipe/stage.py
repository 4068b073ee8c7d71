"""The command line, logging and atomic output that all of the recipe's scripts share."""

import argparse
import logging
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from phonolid.common.errors import OutputError, PhonolidError
from phonolid.common.files import write_atomically
from phonolid.common.progress import logger

# Its presence also identifies a directory as a stage's output, which a later run may replace.
STAGE_LOG_FILE = "stage.log"
# The keywords of `add_argument` for an option that takes a list of directories.
DIRECTORY_LIST: dict[str, Any] = {"type": Path, "nargs": "*", "action": "extend", "metavar": "DIRECTORY"}
# The keywords of `add_argument` for the arguments that several scripts take. A script selects them by name.
SHARED_ARGUMENTS: dict[str, dict[str, Any]] = {
    "recogniser": {
        "type": Path,
        "help": "The directory of the recogniser. It contains all.phonolid, or one model file per split.",
    },
    "data": {"type": Path, "help": "The data directory, as written by prepare_data.py or prepare_phones.py."},
    "--data": {"type": Path, "required": True, "help": "Read the task from this prepared data directory."},
    "--features": {
        **DIRECTORY_LIST,
        "required": True,
        "help": "Read features from these output directories of 01_features.py or 01_posteriors.py. List every shard.",
    },
    "--decodings": {
        **DIRECTORY_LIST,
        "required": True,
        "help": "Read decoded phones from these output directories of 03_decode.py. List every shard.",
    },
    "--recogniser": {
        "nargs": 3,
        "action": "append",
        "required": True,
        "metavar": ("NAME", "DIRECTORY", "DATA"),
        "help": "Add a recogniser, given as its name, its output directory from 02_train_hmm.py and its training data "
        "directory. Repeat the option for each recogniser.",
    },
    "--set": {
        "nargs": 2,
        "action": "append",
        "required": True,
        "metavar": ("DATA", "EMBEDDINGS"),
        "help": "Add a data set, given as its data directory and its output directory from 04_embed.py. "
        "Repeat the option for each data set.",
    },
    "--row": {
        "nargs": "+",
        "action": "append",
        "required": True,
        "metavar": "FIELD",
        "help": "Add a row of the results table. Its fields are the system's name, the condition's name, the back end, "
        "and one score directory per subsystem. Join the directories of a subsystem's shards with commas. "
        "Repeat the option for each row.",
    },
    "--language": {
        "nargs": "*",
        "action": "extend",
        "dest": "languages",
        "metavar": "LANGUAGE",
        "help": "Use only these languages, in this order.",
    },
    "--relevance": {
        "type": float,
        "default": 10,
        "metavar": "FRAMES",
        "help": "Set the MAP relevance factor, which is the number of frames at which the adaptation data and the "
        "prior have equal weight. The default is %(default)s.",
    },
    "--passes": {
        "type": int,
        "default": 2,
        "metavar": "N",
        "help": "Run N re-estimation passes. The default is %(default)s.",
    },
    "--order": {
        "type": int,
        "default": 2,
        "metavar": "N",
        "help": "Set the n-gram order: 2 for bigrams or 3 for trigrams. The default is %(default)s.",
    },
    "--longest": {
        "type": int,
        "default": 1,
        "metavar": "N",
        "help": "Allow sequence units of at most N phones. The default of %(default)s uses single phones only.",
    },
    "--fewest": {
        "type": int,
        "default": 1,
        "metavar": "MIN",
        "help": "Keep only the sequence units that occur at least MIN times. The default is %(default)s.",
    },
    "--similar-phones": {
        "type": Path,
        "metavar": "YAML",
        "help": "Read the substitutes for rare or missing phones from this file.",
    },
    "--neural": {
        "nargs": "?",
        "metavar": "WEIGHTS",
        "help": "Add Whisper's encoder. WEIGHTS is tiny, base, small or a directory of weights.",
    },
    "--network": {
        "choices": ["embedded", "whisper"],
        "required": True,
        "help": "Use the recognisers of the embedded network, or those on Whisper's encoder.",
    },
    "--published": {
        "nargs": "*",
        "default": [],
        "metavar": "SYSTEM",
        "help": 'Label these systems as "published", because they follow a paper. All others are labelled "ours".',
    },
    "--speech": {
        "default": "",
        "metavar": "TEXT",
        "help": "Label tables and plots with this description of the corpus.",
    },
    "--allow-commands": {"action": "store_true", "help": "Run the shell commands in wav.scp."},
    "--shard": {
        "nargs": 2,
        "type": int,
        "default": (0, 1),
        "metavar": ("I", "N"),
        "help": "Divide the utterances into N shards and process only shard I, counting from 0.",
    },
    "--jobs": {
        "type": int,
        "default": 1,
        "metavar": "N",
        "help": "Use N cores. The results do not depend on N. The default is %(default)s.",
    },
    "--log": {
        "type": Path,
        "metavar": "FILE",
        "help": "Also write the log to this file, which is kept if the stage fails.",
    },
}


@contextmanager
def _write_directory_atomically(output_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory that receives the log, and replaces `output_directory` on success."""
    if output_directory.exists() and not _is_replaceable(output_directory):
        raise OutputError(
            f"{output_directory} exists and has no {STAGE_LOG_FILE}, so it is not a stage's output and will not be "
            "replaced. Give the path of a new directory."
        )
    with write_atomically(output_directory) as temporary_directory:
        temporary_directory.mkdir()
        # Windows cannot rename a directory that contains an open file, so the log is closed first.
        with closing(logging.FileHandler(temporary_directory / STAGE_LOG_FILE, encoding="utf-8")) as handler:
            logger.addHandler(handler)
            try:
                yield temporary_directory
            finally:
                logger.removeHandler(handler)


def _is_replaceable(path: Path) -> bool:
    """Return whether `path` is an empty directory or the output of an earlier run of a stage."""
    return path.is_dir() and ((path / STAGE_LOG_FILE).exists() or not any(path.iterdir()))


@contextmanager
def write_results_atomically(output_prefix: Path) -> Iterator[Path]:
    """Yield a temporary directory for a report script's files.

    On success, each file `table.SUFFIX` in it is moved to `<output_prefix>.SUFFIX`, and Markdown files are printed.
    """
    output_prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=output_prefix.parent) as temporary_directory:
        yield Path(temporary_directory)
        for temporary_path in sorted(Path(temporary_directory).iterdir()):
            output_path = output_prefix.with_name(output_prefix.name + temporary_path.name.removeprefix("table"))
            temporary_path.replace(output_path)
            if output_path.suffix == ".md":
                print("\n" + output_path.read_text(encoding="utf-8"))
    print(f"Written: {output_prefix}.*")


class Stage(argparse.ArgumentParser):
    """The command line of a stage script: options, then inputs, then one output path.

    Args:
        description: The text at the top of `--help`.
        shared: The space-separated names of the SHARED_ARGUMENTS that the script takes. `--log` is always added.
    """

    def __init__(self, description: str | None, shared: str = "") -> None:
        super().__init__(description=description)
        for name in [*shared.split(), "--log"]:
            self.add_argument(name, **SHARED_ARGUMENTS[name])

    def run(
        self,
        main: Callable[[argparse.Namespace, Path], None],
        open_output: Callable[[Path], AbstractContextManager[Path]] = _write_directory_atomically,
    ) -> None:
        """Parse the command line and call `main`, with one BLAS thread. On an error, log it and exit with status 1.

        Args:
            main: Takes the parsed arguments and a temporary directory for its output files. The final output path is
                the argument `out`.
            open_output: Takes the output path, yields the temporary directory, and moves the files on success.
        """
        if open_output is _write_directory_atomically:
            output_help = "The output directory. It is created or replaced only if the stage succeeds."
        else:
            output_help = "The path of the output files, without their suffixes."
        self.add_argument("out", type=Path, metavar="output", help=output_help)
        args = self.parse_args(self._terminate_list_option(sys.argv[1:]))
        start_time = time.perf_counter()
        _log_to_console(prefix=str(args.out))
        try:
            if args.log:
                args.log.parent.mkdir(parents=True, exist_ok=True)
                logger.addHandler(logging.FileHandler(args.log, "w", encoding="utf-8"))
            with open_output(args.out) as temporary_directory, threadpool_limits(1):
                logger.debug(shlex.join(sys.argv))
                main(args, temporary_directory)
                logger.debug("Took %.2f s.", time.perf_counter() - start_time)
        except Exception as error:
            is_expected = isinstance(error, PhonolidError | OSError)
            logger.error("%s", error, exc_info=not is_expected)
            sys.exit(1)

    def _terminate_list_option(self, arguments: list[str]) -> list[str]:
        """Insert `--` before the positional arguments if the last option takes a list, which would consume them."""
        option_names = [argument for argument in arguments if argument.startswith("--")]
        last_option = self._option_string_actions.get(option_names[-1]) if option_names else None
        if last_option is None or last_option.nargs not in ("*", "+"):
            return arguments
        positional_count = len(self._get_positional_actions())
        return [*arguments[:-positional_count], "--", *arguments[-positional_count:]]


def _log_to_console(prefix: str) -> None:
    """Send INFO messages to standard error. The prefix distinguishes stages that run in parallel."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.INFO)
    handler.setFormatter(logging.Formatter("%(prefix)s: %(message)s", defaults={"prefix": prefix}))
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)


def select_shard[Item](items: Sequence[Item], shard: Sequence[int]) -> Sequence[Item]:
    """Return one of several contiguous slices of `items`. `shard` is (shard_index, shard_count), as in `--shard`."""
    shard_index, shard_count = shard
    start = len(items) * shard_index // shard_count
    end = len(items) * (shard_index + 1) // shard_count
    return items[start:end]
