"""The benchmarks without an external baseline: PDPhM against real time, and two cores against one."""

import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from phonolid.common.parallel import get_core_count
from phonolid.corpus import write_kaldi
from phonolid.corpus.task import Task
from timing import Measurement, TableRow, make_table_row, measure_command, measure_interleaved

CLIP_COPY_COUNT = 10  # The clips are repeated, so that start-up is a small fraction of the time of `identify`.
STEPS_DIRECTORY = Path(__file__).parents[2] / "steps"


def benchmark_pdphm(stage_arguments: str, work_directory: Path) -> TableRow:
    """Time 03_decode_constrained.py, including start-up, against the total duration of its decodings."""
    command = [sys.executable, STEPS_DIRECTORY / "03_decode_constrained.py", *shlex.split(stage_arguments), "pdphm"]
    measurement, _ = measure_command(command, work_directory)
    ctm_paths = work_directory.glob("pdphm/*.ctm")
    ctm_lines = (line for path in ctm_paths for line in path.read_text(encoding="utf-8").splitlines())
    audio_seconds = sum(float(line.split()[-2]) for line in ctm_lines)  # A CTM line ends with a duration and a unit.
    real_time = Measurement(audio_seconds)
    return make_table_row("pdphm_sequences", audio_seconds, measurement, real_time, "real time, for each language")


def benchmark_two_cores(task: Task, clip_seconds: float, work_directory: Path) -> Iterator[TableRow]:
    """Compare the wall-clock time of `train`, `identify` and `audit` on two cores and on one, if two are available.

    Args:
        task: Its first split's non-test utterances are the corpus for `train` and `audit`.
        clip_seconds: The total duration of `work_directory/clips/*.wav`, the input of `identify`.
        work_directory: The benchmark's temporary directory.
    """
    if get_core_count() < 2:
        return
    training_mask = task.splits[0].non_test_mask
    training_seconds = task.durations_seconds[training_mask].sum()
    write_kaldi(work_directory / "corpus", task.select_utterances(training_mask))
    for copy_index in range(CLIP_COPY_COUNT):
        copy_directory = work_directory / "repeated_clips" / str(copy_index)
        copy_directory.mkdir(parents=True)
        for path in work_directory.glob("clips/*.wav"):
            (copy_directory / path.name).hardlink_to(path)

    def measure_wall_time(arguments: Sequence[str], jobs: int) -> Measurement:
        start_time = time.perf_counter()
        measurement, _ = measure_command([sys.executable, "-m", "phonolid", *arguments, "-j", jobs], work_directory)
        return replace(measurement, seconds=time.perf_counter() - start_time)

    for arguments, audio_seconds in (
        (["train", "corpus", "-o", "cores.phonolid"], training_seconds),
        (["identify", "repeated_clips"], CLIP_COPY_COUNT * clip_seconds),
        (["audit", "corpus", "-o", "cores"], training_seconds),
    ):
        one_core, two_cores = measure_interleaved(
            partial(measure_wall_time, arguments, 1), partial(measure_wall_time, arguments, 2), repeat_count=3
        )
        note = "ourselves on one; wall seconds"
        yield make_table_row(f"two_cores_{arguments[0]}", audio_seconds, two_cores, one_core, note)
