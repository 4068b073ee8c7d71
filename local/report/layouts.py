"""Markdown tables of error rates, including the layouts of the papers' tables with the papers' own results."""

from dataclasses import dataclass
from pathlib import Path

from phonolid.common.tables import format_markdown_table, read_tsv
from phonolid.scoring.metrics import Estimate
from phonolid.scoring.trials import UTTERANCE_DURATION

NOT_AVAILABLE = "not available"

TABLE1_CONDITIONS = ("generic/phone", "generic/sequence", "specific/phone", "specific/sequence")
# Accuracy in percent on utterances, from Table 1 of the Basque–Spanish paper, in the order of TABLE1_CONDITIONS.
PAPER_TABLE1: dict[str, tuple[float, ...]] = {
    "PD+PhM": (83.4, 71.6, 97.5, 83.0),
    "PDPhM as published": (81.1, 83.6, 98.6, 99.9),
    "PPRLM as published": (91.1, 86.2),
}

TABLE2_SYSTEMS = ("LI as published", "4LD+LI as published")
TABLE2_DURATION = "45"
# Error rates in percent at 45 s, from Table 2 of the eleven-language paper, in the order of TABLE2_SYSTEMS.
PAPER_TABLE2 = {
    "all/75%": (14.5, 12.5),
    "all/100%": (12.5, 11.2),
    "spontaneous/75%": (16.5, 14.5),
    "spontaneous/100%": (17.1, 9.9),
    "interpolated/75%": (13.2, 11.2),
    "interpolated/100%": (12.5, 10.5),
}


@dataclass(frozen=True)
class Results:
    """The contents of a table.tsv from 06_score.py.

    Attributes:
        corpus_description: The value of the `speech` column.
        rows: The rows by (system, condition, duration), in the file's order.
    """

    corpus_description: str
    rows: dict[tuple[str, str, str], dict[str, str]]

    @classmethod
    def read(cls, path: Path) -> Results:
        rows = read_tsv(path)
        return cls(rows[0]["speech"], {(row["system"], row["condition"], row["duration"]): row for row in rows})

    @property
    def system_conditions(self) -> list[tuple[str, str]]:
        """The distinct (system, condition) pairs."""
        return list(dict.fromkeys((system, condition) for system, condition, _ in self.rows))

    @property
    def systems(self) -> list[str]:
        """The distinct systems."""
        return list(dict.fromkeys(system for system, _, _ in self.rows))

    @property
    def conditions(self) -> list[str]:
        """The distinct conditions."""
        return list(dict.fromkeys(condition for _, condition, _ in self.rows))

    @property
    def duration_headings(self) -> dict[str, str]:
        """A heading such as "10 s (389 trials)" for each duration."""
        headings = {}
        for (_, _, duration), row in self.rows.items():
            label = "utterances" if duration == UTTERANCE_DURATION else f"{duration} s"
            headings[duration] = f"{label} ({row['trials']} trials)"
        return headings

    def get_error_rate(self, system: str, condition: str, duration: str) -> Estimate:
        """Return one row's error rate and confidence interval, in percent."""
        row = self.rows[system, condition, duration]
        return Estimate(float(row["error_percent"]), float(row["ci_low"]), float(row["ci_high"]))

    def get_system_label(self, system: str) -> str:
        """Return the system's name, followed by "(ours)" if its method is not a paper's."""
        is_unpublished = any(row["system"] == system and row["method"] == "ours" for row in self.rows.values())
        return f"{system} (ours)" if is_unpublished else system

    def format_cell(
        self, system: str, condition: str, duration: str, *, as_accuracy: bool = False, paper_value: float | None = None
    ) -> str:
        """Format one result with its confidence interval, and any range over seeds and value from the paper."""
        row = self.rows.get((system, condition, duration))
        if row is None:
            return NOT_AVAILABLE

        def format_range(*columns: str) -> str:
            values = [100 - float(row[column]) if as_accuracy else float(row[column]) for column in columns]
            return "–".join(f"{value:.1f}" for value in sorted(values))

        cell = f"{format_range('error_percent')} ({format_range('ci_low', 'ci_high')})"
        if "seeds_low" in row:
            cell += f"; seeds {format_range('seeds_low', 'seeds_high')}"
        if paper_value is not None:
            cell += f"; paper {paper_value}"
        return cell


def format_plain_table(results: Results) -> str:
    """Format one row per system and condition, with one column per duration."""
    headings = results.duration_headings
    rows = []
    for system, condition in results.system_conditions:
        cells = [results.format_cell(system, condition, duration) for duration in headings]
        cavg = results.rows[system, condition, UTTERANCE_DURATION]["cavg"]
        rows.append([results.get_system_label(system), condition, *cells, cavg])
    table = format_markdown_table(["system", "condition", *headings.values(), "Cavg, utterances"], rows)
    return f"Each cell gives the error rate in % and its 95% confidence interval.\n\n{table}"


def format_table1(results: Results) -> str:
    """Format one table per duration in the Basque–Spanish paper's layout: systems by conditions, as accuracy."""
    blocks = [
        "Each cell gives the accuracy in % and its 95% confidence interval. "
        "The paper's results are for utterances of a different corpus.\n"
    ]
    conditions = list(dict.fromkeys([*TABLE1_CONDITIONS, *results.conditions]))
    for duration, heading in results.duration_headings.items():
        rows = []
        for system in results.systems:
            paper_row = PAPER_TABLE1.get(system, ()) if duration == UTTERANCE_DURATION else ()
            paper_values = dict(zip(TABLE1_CONDITIONS, paper_row, strict=False))
            cells = [
                results.format_cell(
                    system, condition, duration, as_accuracy=True, paper_value=paper_values.get(condition)
                )
                for condition in conditions
            ]
            rows.append([results.get_system_label(system), *cells])
        blocks.append(format_markdown_table([heading, *conditions], rows))
    return "\n".join(blocks)


def format_table2(results: Results) -> str:
    """Format one table per duration in the eleven-language paper's layout: conditions by systems, as error rates."""
    blocks = [
        "Each cell gives the error rate in % and its 95% confidence interval. "
        "The paper's results are for 45 s of OGI-TS telephone calls.\n"
    ]
    conditions = list(dict.fromkeys([*PAPER_TABLE2, *results.conditions]))
    system_labels = [results.get_system_label(system) for system in results.systems]
    for duration, heading in results.duration_headings.items():
        rows = []
        for condition in conditions:
            paper_row = PAPER_TABLE2.get(condition, ()) if duration == TABLE2_DURATION else ()
            paper_values = dict(zip(TABLE2_SYSTEMS, paper_row, strict=False))
            cells = [
                results.format_cell(system, condition, duration, paper_value=paper_values.get(system))
                for system in results.systems
            ]
            rows.append([condition, *cells])
        blocks.append(format_markdown_table([f"{heading}; speech/speakers", *system_labels], rows))
    return "\n".join(blocks)
