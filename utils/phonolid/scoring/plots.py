"""Plot helpers that the recipe and the command line share. They leave matplotlib's global settings unchanged."""

import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from phonolid.common.files import write_atomically

FIGURE_DPI = 110
MAX_ANNOTATED_LANGUAGE_COUNT = 25  # A larger confusion matrix shows colours without counts.
MIN_WHITE_TEXT_PERCENT = 55  # Cells above this value are too dark for black text.

_render_lock = threading.Lock()  # Neither matplotlib's renderer nor `warnings.catch_warnings` is thread-safe.


def create_axes(title: str, width: float = 7.5, height: float = 5.0) -> Axes:
    """Return the axes of a new figure with `title`, whose `width` and `height` are in inches."""
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title.encode(errors="replace").decode(), fontsize=11, wrap=True)  # File names need not be UTF-8.
    return figure.subplots()


def save_figure(axes: Axes, path: Path) -> None:
    """Write the figure of `axes` atomically, in the format of the suffix of `path`."""
    figure = cast(Figure, axes.figure)
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # A "$" in a language or file name is literal.
    with write_atomically(path) as temporary_path, _render_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(temporary_path, dpi=FIGURE_DPI)


def plot_confusions(path: Path, counts: np.ndarray, languages: Sequence[str], title: str) -> None:
    """Write a confusion matrix as an image.

    Args:
        path: The image file.
        counts: Trial counts, shape (language_count, language_count). Rows are reference languages, and columns are
            predicted languages.
        languages: The name of each row and column.
        title: The title of the figure.
    """
    side_inches = min(16, max(5, 2 + 0.4 * len(languages)))
    axes = create_axes(title, side_inches + 1.2, side_inches)
    row_percentages = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(row_percentages, cmap="Blues", vmin=0, vmax=100)
    axes.figure.colorbar(image, label="% of the reference language's trials")
    axes.set_xticks(range(len(languages)), languages, rotation=45, ha="right")
    axes.set_yticks(range(len(languages)), languages)
    axes.set(xlabel="predicted language", ylabel="reference language")
    if len(languages) <= MAX_ANNOTATED_LANGUAGE_COUNT:
        for row, column in np.argwhere(counts):
            colour = "white" if row_percentages[row, column] > MIN_WHITE_TEXT_PERCENT else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=9)
    save_figure(axes, path)
