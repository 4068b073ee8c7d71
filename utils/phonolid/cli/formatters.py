"""Conversion of the results of `identify`, `verify` and `embed` to table cells, JSON records and CSV cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Protocol

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.language_codes import format_language
from phonolid.inference.results import Answer, Embedding, Segment, Verdict

DECISION_THRESHOLD = 0.5
MAX_DISPLAYED_PROBABILITY = 0.99  # A table never claims certainty.
MIN_DISPLAYED_FRACTION = 1e-6  # A smaller remainder of the speech is rounding error.
CSV_PROBABILITY_DECIMALS = 6


class TableCells(NamedTuple):
    """The parts of a table row that depend on the command."""

    decision: str
    probability: str
    notes: Sequence[str] = ()
    detail_lines: Sequence[str] = ()


class ResultFormatter[Result: (Answer, Verdict, Embedding)](Protocol):
    """Converts the results of one command to each output format."""

    @property
    def table_titles(self) -> tuple[str, str]:
        """The column titles of `TableCells.decision` and `TableCells.probability`."""

    def make_failure(self, reason: str) -> Result:
        """Return the result of a recording that could not be processed."""

    def to_table_cells(self, result: Result) -> TableCells:
        """Return the cells that the table shows for `result`."""

    def to_json_record(self, result: Result) -> dict[str, Any]:
        """Return the JSON record of `result`, without its path."""

    def to_csv_cells(self, result: Result) -> dict[str, Any]:
        """Return the CSV cells of `result` by column, without its path. A failure has no `speech_seconds`."""


@dataclass(frozen=True)
class IdentificationFormatter:
    """The `ResultFormatter` of `identify`.

    Attributes:
        languages: The candidate languages, each of which has a CSV column.
        include_timeline: Whether to output the segments.
        show_language_names: Whether the table shows the English name beside a language code.
        top_count: If set, output only this many of the most probable languages, by rank.
    """

    languages: Sequence[str]
    include_timeline: bool
    show_language_names: bool = False
    top_count: int | None = None

    @property
    def table_titles(self) -> tuple[str, str]:
        return "language", "confidence"

    def make_failure(self, reason: str) -> Answer:
        return Answer(None, reason, failed=True)

    def to_table_cells(self, result: Answer) -> TableCells:
        notes = [f"mixed: {_format_fractions(result)}"] if result.mixed else []
        detail_lines = []
        if self.include_timeline:
            detail_lines = [
                f"{_format_segment(segment)} {_format_percent(segment.confidence)}" for segment in result.timeline
            ]
        ranking = list(islice(result.probabilities.items(), self.top_count or 0))
        if len(ranking) > 1:
            notes.append(", ".join(f"{language} {_format_percent(probability)}" for language, probability in ranking))
        if not result.language:
            return TableCells("-", "", notes, detail_lines)
        if result.unknown and result.unknown > DECISION_THRESHOLD:
            notes.append(f"or none of the model's languages ({_format_percent(result.unknown)})")
        language = format_language(result.language) if self.show_language_names else result.language
        return TableCells(language, _format_percent(result.probabilities[result.language]), notes, detail_lines)

    def to_json_record(self, result: Answer) -> dict[str, Any]:
        record = result.to_dict(timeline=self.include_timeline)
        record["probabilities"] = dict(islice(record["probabilities"].items(), self.top_count))
        return record

    def to_csv_cells(self, result: Answer) -> dict[str, Any]:
        record = result.to_dict()
        cells = {
            "language": record["language"],
            "reason": record["reason"],
            "speech_seconds": None if result.failed else record["speech_seconds"],
            "shares": _format_fractions(result),
        }
        cells |= self._get_probability_cells(result)
        if self.include_timeline:
            cells["timeline"] = "; ".join(map(_format_segment, result.timeline))
        return cells | {"warnings": "; ".join(result.warnings), "unknown": record["unknown"]}

    def _get_probability_cells(self, result: Answer) -> dict[str, Any]:
        probabilities = {name: round(value, CSV_PROBABILITY_DECIMALS) for name, value in result.probabilities.items()}
        if not self.top_count:
            return {f"p({language})": probabilities.get(language) for language in self.languages}
        cells: dict[str, Any] = {}
        ranking = iter(probabilities.items())
        for rank in range(1, min(self.top_count, len(self.languages)) + 1):
            cells[f"language_{rank}"], cells[f"probability_{rank}"] = next(ranking, (None, None))
        return cells


@dataclass(frozen=True)
class VerificationFormatter:
    """The `ResultFormatter` of `verify`, for the target `language`."""

    language: str

    @property
    def table_titles(self) -> tuple[str, str]:
        return f"{self.language}?", "probability"

    def make_failure(self, reason: str) -> Verdict:
        return Verdict(None, reason, failed=True)

    def to_table_cells(self, result: Verdict) -> TableCells:
        if result.probability is None:
            return TableCells("-", "")
        decision = "yes" if result.probability >= DECISION_THRESHOLD else "no"
        return TableCells(decision, _format_percent(result.probability))

    def to_json_record(self, result: Verdict) -> dict[str, Any]:
        return result.to_dict()

    def to_csv_cells(self, result: Verdict) -> dict[str, Any]:
        record = result.to_dict()
        return {
            "probability": record["probability"],
            "reason": record["reason"],
            "speech_seconds": None if result.failed else record["speech_seconds"],
            "warnings": "; ".join(result.warnings),
        }


class EmbeddingFormatter:
    """The `ResultFormatter` of `embed`. Only its JSON record has the vector."""

    @property
    def table_titles(self) -> tuple[str, str]:
        return "embedding", ""

    def make_failure(self, reason: str) -> Embedding:
        return Embedding(None, reason, failed=True)

    def to_table_cells(self, result: Embedding) -> TableCells:
        return TableCells("-" if result.vector is None else f"{len(result.vector)} dimensions", "")

    def to_json_record(self, result: Embedding) -> dict[str, Any]:
        return result.to_dict()

    def to_csv_cells(self, result: Embedding) -> dict[str, Any]:
        raise InvalidArgumentError("Embeddings have no CSV format. Use JSON Lines or a .npz file.")


def _format_fractions(result: Answer) -> str:
    """Return each language's fraction of the speech in a mixed recording, and "" for any other."""
    if not result.mixed:
        return ""
    fractions = list(result.shares.items())
    out_of_set_fraction = 1 - sum(result.shares.values())
    if out_of_set_fraction > MIN_DISPLAYED_FRACTION:
        fractions.append(("unknown", out_of_set_fraction))
    return ", ".join(f"{language} {fraction:.0%}" for language, fraction in fractions)


def _format_segment(segment: Segment) -> str:
    text = f"{segment.start:.1f}–{segment.end:.1f} s {segment.label}"
    return f"{text}, channel {segment.channel}" if segment.channel else text


def _format_percent(probability: float) -> str:
    return f"{min(probability, MAX_DISPLAYED_PROBABILITY):.0%}"
