"""The current run of the recipe.

Snakemake passes only a job's wildcards to an input function. steps/common.smk therefore calls `configure_run` once,
and the functions in `phonolid_recipe.rules` get the configuration from `get_run`.
"""

import atexit
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

lazy import filelock

from phonolid.common.errors import ConfigurationError, PhonolidError
from phonolid_recipe.configuration import Configuration
from phonolid_recipe.rows import Table, collect_pair_tables, collect_tables
from phonolid_recipe.schema import Settings
from phonolid_recipe.variants import collect_labels

# How many levels below the work directory a stage may leave its temporary `.partial-*` directory.
MAX_OUTPUT_PARENT_DEPTH = 3

_current_run: Run | None = None


class Run(Configuration):
    """A configuration, with the tables and directory names derived from it."""

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every study's tables, by target name."""
        return collect_tables(self.studies)

    @cached_property
    def pair_tables(self) -> dict[str, Table]:
        """The table of each pair of languages that the target `language_pairs` pools. They are not targets."""
        return collect_pair_tables(self.studies["basque_spanish"])

    @cached_property
    def variant_labels(self) -> dict[str, tuple[str, Any]]:
        """The dotted key and value of every label, such as ("hmm.mixtures", 8) for "+mixtures=8"."""
        labels = collect_labels(self.studies.values(), self.tables.values())
        # A user's copy of the study may lack systems that the default pairs use. Only their own target reports that.
        with suppress(ConfigurationError):
            labels |= collect_labels([], self.pair_tables.values())
        return labels

    @property
    def work_directory(self) -> str:
        """The directory of everything that is generated from the corpus."""
        return f"exp/{self.corpus_name}"

    @property
    def results_directory(self) -> str:
        """The directory of this experiment's tables and plots."""
        directory = f"{self.work_directory}/results"
        return f"{directory}/{self.experiment_file.stem}" if self.experiment_file else directory

    @property
    def experiment_prefix(self) -> str:
        """The prefix of the names of outputs that experiments do not share: "NAME." for conf/NAME.yaml, or ""."""
        return f"{self.experiment_file.stem}." if self.experiment_file else ""


def configure_run(config: Settings) -> Run:
    """Load the configuration for Snakemake's `config`, and make it the current run. Exits if it is invalid."""
    global _current_run
    with abort_on_error():
        _current_run = Run.load(config)
        _ = _current_run.pair_tables  # validates the pairs
        _ = _current_run.variant_labels  # expands, and so validates, every row of every table
    return _current_run


def get_run() -> Run:
    """Return the current run.

    Raises:
        ConfigurationError: `configure_run` has not been called.
    """
    if _current_run is None:
        raise ConfigurationError("No run is configured. Include the recipe's Snakefile, or call configure_run, first.")
    return _current_run


def abort_run(message: str) -> NoReturn:
    """End Snakemake with a one-line message.

    An input function must call this instead of raising. Snakemake prints a traceback for any other exception, or
    takes it to mean that the rule does not apply, and then accepts an existing output as current.
    """
    sys.exit(message)


@contextmanager
def abort_on_error() -> Iterator[None]:
    """Convert a PhonolidError into `abort_run`."""
    try:
        yield
    except PhonolidError as error:
        abort_run(str(error))


def prepare_work_directory(run: Run) -> None:
    """Lock the corpus's work directory until this process ends, and delete the partial outputs of killed jobs.

    Exits if another run holds the lock, or if the results directory belongs to another experiment file.
    """
    Path(run.results_directory).mkdir(parents=True, exist_ok=True)
    # Unlike Snakemake's own lock, an operating-system lock is released when the run is killed.
    lock = filelock.FileLock(Path(run.work_directory, ".lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        abort_run(f"{run.work_directory} is locked by another run. Wait for that run to finish.")
    atexit.register(lock.release)

    for depth in range(1, MAX_OUTPUT_PARENT_DEPTH + 1):
        for partial_output in Path(run.work_directory).glob("*/" * depth + ".partial-*"):
            shutil.rmtree(partial_output, ignore_errors=True)
    if run.experiment_file:
        _claim_results_directory(Path(run.results_directory), run.experiment_file)


def _claim_results_directory(results_directory: Path, experiment_file: Path) -> None:
    """Record which file the results come from, because files in different directories may have the same stem."""
    owner_record = results_directory / ".experiment"
    if owner_record.exists():
        owner = Path(owner_record.read_text(encoding="utf-8"))
        if owner.exists() and not owner.samefile(experiment_file):
            abort_run(f"{experiment_file} would overwrite the results of {owner}. Rename one of the files.")
    owner_record.write_text(str(experiment_file), encoding="utf-8")
