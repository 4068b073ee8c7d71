"""Measurement of a program's CPU time and peak memory on one thread. It needs a POSIX system."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from phonolid.common.errors import WorkerError
from phonolid.common.parallel import SINGLE_THREAD_ENVIRONMENT
from phonolid.common.progress import logger

# Some machines set these to force an old BLAS kernel, or to make Python recompile every module at each start.
# They are removed for both phonolid and the baseline.
REMOVED_ENVIRONMENT_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
MAX_ERROR_OUTPUT_CHARACTERS = 600
MAXRSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10  # macOS reports bytes, and Linux kilobytes.

# A child's peak memory includes its parent's at the time of the fork. Commands are therefore started by this small
# program, which prints their CPU seconds and peak resident set size on a final line.
_LAUNCHER_SOURCE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
sys.exit(status != 0)
"""

TableRow = dict[str, object]


@dataclass(frozen=True)
class Measurement:
    """The cost and accuracy of one run. Adding two gives the cost of running them in sequence.

    Attributes:
        seconds: CPU time, unless the table row's note says otherwise.
        peak_mb: The peak resident memory of the largest process.
        error_percent: The phone or language error rate, if the task has one.
    """

    seconds: float = 0.0
    peak_mb: float = 0.0
    error_percent: float | None = None

    def __add__(self, other: Measurement) -> Measurement:
        return Measurement(self.seconds + other.seconds, max(self.peak_mb, other.peak_mb))


def make_table_row(
    task: str, audio_seconds: float, phonolid: Measurement, baseline: Measurement, note: str
) -> TableRow:
    """Return the row of speed.tsv for one task, and log its speed ratio."""
    speed_ratio = baseline.seconds / phonolid.seconds
    logger.info("%s: %.1f times the baseline's speed", task, speed_ratio)
    return {
        "task": task,
        "ours_seconds": round(phonolid.seconds, 3),
        "peer_seconds": round(baseline.seconds, 3),
        "ratio": round(speed_ratio, 2),
        "ours_peak_mb": round(phonolid.peak_mb),
        "peer_peak_mb": round(baseline.peak_mb),
        "ours_error_percent": "" if phonolid.error_percent is None else round(phonolid.error_percent, 1),
        "peer_error_percent": "" if baseline.error_percent is None else round(baseline.error_percent, 1),
        "audio_seconds": round(audio_seconds),
        "note": note,
    }


def measure_interleaved(*runs: Callable[[], Measurement], repeat_count: int = 5) -> tuple[Measurement, ...]:
    """Call `runs` in rotation, and return each one's fastest measurement.

    A machine's speed drifts from minute to minute, and interleaving exposes all runs to the same drift.
    """
    repetitions = [[run() for run in runs] for _ in range(repeat_count)]
    return tuple(
        min(measurements, key=lambda measurement: measurement.seconds)
        for measurements in zip(*repetitions, strict=True)
    )


def measure_command(
    command: Sequence[object], work_directory: Path, program_directory: Path | None = None
) -> tuple[Measurement, str]:
    """Run `command` on one thread.

    Args:
        command: The program and its arguments, which are converted to strings.
        work_directory: The command's current directory.
        program_directory: A directory to put first in PATH.

    Returns:
        The command's cost, including its child processes, and its standard output.

    Raises:
        WorkerError: The command exits with a non-zero status.
    """
    environment = {name: value for name, value in os.environ.items() if name not in REMOVED_ENVIRONMENT_VARIABLES}
    environment |= SINGLE_THREAD_ENVIRONMENT
    if program_directory:
        environment["PATH"] = f"{program_directory}{os.pathsep}{environment['PATH']}"
    arguments = [str(argument) for argument in command]
    with (work_directory / "stderr.log").open("w+") as stderr_file:
        process = subprocess.run(
            [sys.executable, "-ISc", _LAUNCHER_SOURCE, *arguments],
            cwd=work_directory,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=stderr_file,
            text=True,
            check=False,
        )
        if process.returncode:
            stderr_file.seek(0)
            raise WorkerError(f"`{' '.join(arguments)}` failed: {stderr_file.read()[-MAX_ERROR_OUTPUT_CHARACTERS:]}")
    stdout, _, usage_line = process.stdout.rstrip().rpartition("\n")
    cpu_seconds, maxrss = map(float, usage_line.split())
    return Measurement(cpu_seconds, maxrss / MAXRSS_UNITS_PER_MB), stdout


def measure_script(
    python: str | Path, script_name: str, work_directory: Path, *arguments: object
) -> tuple[Measurement, str]:
    """Run a script from this directory that times itself, so that start-up and model loading are excluded.

    The script prints a JSON object with the keys `seconds`, `error_percent` and, optionally, `compute_type`.

    Returns:
        The measurement, and the compute type or an empty string.
    """
    process_cost, stdout = measure_command(
        [python, "-P", Path(__file__).with_name(script_name), *arguments], work_directory
    )
    report = json.loads(stdout)
    return Measurement(report["seconds"], process_cost.peak_mb, report["error_percent"]), report.get("compute_type", "")


def measure_phonolid(work_directory: Path, task: str, *arguments: object) -> Measurement:
    """Run one of the tasks of ours.py."""
    measurement, _ = measure_script(sys.executable, "ours.py", work_directory, task, *arguments)
    return measurement
