"""The package's logger and its progress bars."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any, TextIO

from tqdm import tqdm

from phonolid.common.parallel import is_main_thread

logger = logging.getLogger("phonolid")

MIN_TRACKED_RECORDING_SECONDS = 300
_BAR_OPTIONS: dict[str, Any] = {"disable": None, "leave": False}  # Draw only on a terminal, and erase at the end.


class _ProgressBar(tqdm):
    monitor_interval = 0  # tqdm's monitor thread would make forking unsafe.


def track_progress[Item](
    items: Iterable[Item], description: str, total: int | None = None, delay: float = 1
) -> Iterable[Item]:
    """Iterate over `items` with a progress bar, if standard error is a terminal.

    Args:
        items: The items to yield.
        description: The label of the bar.
        total: The number of items, if `items` has no length.
        delay: The seconds that pass before the bar appears.
    """
    return _ProgressBar(items, desc=description, total=total, delay=delay, **_BAR_OPTIONS)


def track_recording_progress[Item](
    blocks: Iterable[Item], get_position_seconds: Callable[[], float], get_duration_seconds: Callable[[], float]
) -> Iterator[Item]:
    """Iterate over the blocks of one recording, with a progress bar after MIN_TRACKED_RECORDING_SECONDS.

    Args:
        blocks: The blocks to yield.
        get_position_seconds: Returns how much of the recording has been read.
        get_duration_seconds: Returns the duration of the recording. It can be slow, so it is called only for a bar.
    """
    blocks = iter(blocks)
    for block in blocks:
        yield block
        if get_position_seconds() > MIN_TRACKED_RECORDING_SECONDS and is_main_thread() and sys.stderr.isatty():
            break
    else:
        return
    total = round(get_duration_seconds())
    initial = round(get_position_seconds())
    with _ProgressBar(desc="recording", total=total, initial=initial, unit="s", delay=1, **_BAR_OPTIONS) as bar:
        for block in blocks:
            yield block
            bar.update(round(get_position_seconds()) - bar.n)


def write_above_progress_bar(text: str, file: TextIO) -> None:
    """Write `text` to `file` and flush it, without corrupting a progress bar.

    The bar must have no delay: tqdm would draw a delayed bar early, and never erase it.
    """
    with _ProgressBar.external_write_mode(file) if file.isatty() else nullcontext():
        file.write(text)
        file.flush()
