"""Plots of error rates with their 95% confidence intervals."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from layouts import Results
from phonolid.scoring.metrics import Estimate, compute_confusion_matrix
from phonolid.scoring.plots import create_axes, plot_confusions, save_figure
from phonolid.scoring.trials import UTTERANCE_DURATION, read_trials

ERROR_AXIS_LABEL = "error rate (%), with 95% confidence interval"
MAX_TWO_COLUMN_LABEL_LENGTH = 42  # Characters. A legend with a longer label has one column.
# A swept setting in a condition's name, as in "ngram.order=3" or "40 units".
SWEPT_SETTING = re.compile(r"(?P<key>[\w.]+)=(?P<value>\[.*?\]|[^,]*)|^(?P<amount>[\d.]+) (?P<unit>.*)")

Curves = dict[str, dict[str, Estimate]]  # Error rates by curve label, and then by x value.


def plot_results(layout: str, results: Results, title: str, trials_path: Path, output_path: Path) -> None:
    """Save the plot for a table's layout.

    "plain" gives the first system's confusion matrix from `trials_path`. "by_duration" and "sweep" give curves, and any
    other layout gives one row of error bars per system and condition.
    """
    match layout:
        case "plain":
            _save_confusion_matrix(results, trials_path, output_path)
            return
        case "by_duration":
            axes = _plot_by_duration(results, title)
        case "sweep":
            axes = _plot_sweep(results, title)
        case _:
            axes = _plot_by_system(results, title)
    axes.grid(alpha=0.3)
    _, labels = axes.get_legend_handles_labels()
    column_count = 1 if max(map(len, labels), default=0) > MAX_TWO_COLUMN_LABEL_LENGTH else 2
    axes.figure.legend(loc="outside lower center", ncols=column_count, frameon=False)
    save_figure(axes, output_path)


def _save_confusion_matrix(results: Results, trials_path: Path, output_path: Path) -> None:
    trials = read_trials(trials_path)[0]
    title = (
        f"{results.get_system_label(trials.system)}, {trials.condition}, on utterances\n{results.corpus_description}"
    )
    confusion_matrix = compute_confusion_matrix(trials.labels, trials.decisions, len(trials.languages))
    plot_confusions(output_path, confusion_matrix, trials.languages, title)


def _plot_curves(curves: Curves, title: str, x_label: str) -> Axes:
    """Plot each curve with a shaded interval. The x axis is numeric if every x value is a number."""
    axes = create_axes(title, height=4.6 + 0.2 * len(curves))
    is_numeric = all(re.fullmatch(r"[\d.]+", x_value) for curve in curves.values() for x_value in curve)
    for label, curve in curves.items():
        x_values = sorted(curve, key=float) if is_numeric else list(curve)
        x = np.array(x_values, float if is_numeric else str)
        error_rates, lows, highs = np.array([curve[x_value] for x_value in x_values]).T
        (line,) = axes.plot(x, error_rates, "o--" if "published" in label else "o-", label=label)
        axes.fill_between(x, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)
        axes.set_xticks(x)
    axes.set(xlabel=x_label, ylabel=ERROR_AXIS_LABEL, ylim=(0, None))
    return axes


def _plot_by_duration(results: Results, title: str) -> Axes:
    curves: Curves = defaultdict(dict)
    for system, condition, duration in results.rows:
        if duration != UTTERANCE_DURATION:
            label = f"{results.get_system_label(system)}, {condition}".removesuffix(", plain")
            curves[label][duration] = results.get_error_rate(system, condition, duration)
    return _plot_curves(curves, title, "trial duration (s)")


def _plot_sweep(results: Results, title: str) -> Axes:
    """Put the first swept setting on the x axis. If a second one is swept too, plot only the utterance trials."""
    curves: Curves = defaultdict(dict)
    x_label = ""
    for system, condition, duration in results.rows:
        x_value = condition
        other_settings = []
        if match := SWEPT_SETTING.search(condition):
            x_label = match["key"] or match["unit"]
            x_value = match["value"] or match["amount"]
            remainder = SWEPT_SETTING.sub("", condition, count=1)
            other_settings = [setting for setting in remainder.split(", ") if setting]
        if duration == UTTERANCE_DURATION or not other_settings:
            label = ", ".join([results.get_system_label(system), *other_settings, results.duration_headings[duration]])
            curves[label][x_value] = results.get_error_rate(system, condition, duration)
    return _plot_curves(curves, title, x_label)


def _plot_by_system(results: Results, title: str) -> Axes:
    system_conditions = results.system_conditions
    row_count = len(system_conditions)
    headings = results.duration_headings
    axes = create_axes(title, 9, 2.4 + 0.3 * row_count)
    y_offsets = np.linspace(-0.25, 0.25, len(headings))
    for y_offset, (duration, heading) in zip(y_offsets, headings.items(), strict=True):
        estimates = [results.get_error_rate(system, condition, duration) for system, condition in system_conditions]
        error_rates, lows, highs = np.array(estimates).T
        bar_lengths = np.abs([error_rates - lows, highs - error_rates])
        axes.errorbar(
            error_rates, np.arange(row_count) + y_offset, xerr=bar_lengths, fmt="o", markersize=4, label=heading
        )
    row_labels = [f"{results.get_system_label(system)}, {condition}" for system, condition in system_conditions]
    axes.set_yticks(range(row_count), row_labels, fontsize=9)
    axes.set(xlabel=ERROR_AXIS_LABEL, xlim=(-0.5, None), ylim=(row_count - 0.5, -0.5))
    return axes
