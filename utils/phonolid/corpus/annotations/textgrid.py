"""A lossless reader and writer of Praat's text TextGrid formats, after "TextGrid file formats" in Praat's manual.

The long, short and chronological formats are all sequences of strings, numbers and flags; Praat ignores other text.
praatio is not used, because it drops unlabelled boundaries and points and misreads negative and exponent times.
"""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from phonolid.common.errors import AnnotationError
from phonolid.corpus.annotations.tiers import Annotations, Interval, Tier, normalise_label, read_annotation_bytes

INTERVAL_TIER = "IntervalTier"
POINT_TIER = "TextTier"
CHRONOLOGICAL_FILE_TYPE = "Praat chronological TextGrid text file"
TOKEN_PATTERN = re.compile(
    r"""
    "(?P<string>(?:[^"]++|"")*+)"(?![^\s!])
    | (?P<unterminated>")
    | (?P<flag><\w+>)
    | (?P<number>[-+.\d][^\s"!]*)
    | ![^\n]*             # comment
    | \[[^\]\n"]{0,20}\]  # index
    | [^\s="\[]+          # field name
    """,
    re.VERBOSE,
)
REMEDY = "Correct it, or save the file from Praat as a text file."


@dataclass(frozen=True)
class TextGridTier:
    """A tier exactly as it is stored. The entries of a point tier have equal start and end."""

    tier_class: str  # INTERVAL_TIER or POINT_TIER
    title: str
    start: float
    end: float
    entries: list[Interval] = field(default_factory=list)


@dataclass(frozen=True)
class TextGrid:
    """A TextGrid exactly as it is stored, with times in seconds."""

    start: float
    end: float
    tiers: list[TextGridTier] = field(default_factory=list)


class _TokenReader:
    """Reads the values of a Praat text file in order. Each `description` names the expected value in errors."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._tokens = (match for match in TOKEN_PATTERN.finditer(text) if match.lastgroup)
        self._next_token = next(self._tokens, None)
        self._offset = 0

    @property
    def is_exhausted(self) -> bool:
        return self._next_token is None

    def make_error(self, message: str) -> AnnotationError:
        """Return an error located at the most recently read token."""
        line_number = self._text.count("\n", 0, self._offset) + 1
        return AnnotationError(f"{self._path}, line {line_number}: {message}. {REMEDY}")

    def read_token(self, token_type: str, description: str) -> str:
        token = self._next_token
        if token is None:
            raise self.make_error(f"the file is truncated: it ends before {description}")
        self._offset = token.start()
        if token.lastgroup == "unterminated":
            raise self.make_error('a string is not closed, or contains a quotation mark that is not doubled ("")')
        if token.lastgroup != token_type:
            raise self.make_error(f"expected {description}, found {token[0][:40]!r}")
        self._next_token = next(self._tokens, None)
        return token[token_type]

    def read_string(self, description: str) -> str:
        return self.read_token("string", description).replace('""', '"')

    def read_number(self, description: str) -> float:
        token = self.read_token("number", description)
        try:
            value = float(token.replace(",", "."))  # some exporters follow the locale; the format has no other commas
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.make_error(f"expected {description}, found {token[:40]!r}")
        return value

    def read_count(self, description: str) -> int:
        value = self.read_number(description)
        if value < 0 or not value.is_integer():
            raise self.make_error(f"expected {description}, found {value:g}")
        return int(value)

    def check_exhausted(self) -> None:
        if self._next_token is not None:
            self._offset = self._next_token.start()
            raise self.make_error("the file has more tiers or entries than its `size` fields declare")


def read_textgrid(path: Path) -> TextGrid:
    """Read a TextGrid in the long, short or chronological text format, encoded as UTF-8 or UTF-16.

    Raises:
        AnnotationError: The file is unreadable, binary, in another encoding, or malformed.
    """
    reader = _TokenReader(path, _read_textgrid_text(path))
    file_type = reader.read_string('the TextGrid header `File type = "ooTextFile"`')
    if file_type == CHRONOLOGICAL_FILE_TYPE:
        return _parse_chronological(reader)
    object_class = reader.read_string("the object class")
    if not file_type.startswith("ooTextFile") or object_class != "TextGrid":
        raise reader.make_error(f'expected a TextGrid, found file type "{file_type}" and class "{object_class}"')
    grid = _parse_time_domain(reader)
    if reader.read_token("flag", "the flag <exists>") != "<absent>":
        for _ in range(reader.read_count("the number of tiers")):
            tier = _parse_tier_header(reader)
            entry_count = reader.read_count(f'the number of entries in tier "{tier.title}"')
            tier.entries.extend(_parse_entry(reader, tier) for _ in range(entry_count))
            grid.tiers.append(tier)
    reader.check_exhausted()
    return grid


def _read_textgrid_text(path: Path) -> str:
    content = read_annotation_bytes(path)
    if content.startswith(b"ooBinaryFile"):
        raise AnnotationError(f"{path}: Praat's binary format is not supported. Save it from Praat as a text file.")
    # By default Praat writes UTF-16 with a byte-order mark whenever a label is not ASCII.
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)) else "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise AnnotationError(
            f"{path}: byte {error.start} is not valid UTF-8 or UTF-16. Save the file again as UTF-8."
        ) from None
    return re.sub(r"\r\n?", "\n", text)


def _parse_time_domain(reader: _TokenReader) -> TextGrid:
    return TextGrid(reader.read_number("the start time"), reader.read_number("the end time"))


def _parse_tier_header(reader: _TokenReader) -> TextGridTier:
    tier_class = reader.read_string("a tier class")
    if tier_class not in (INTERVAL_TIER, POINT_TIER):
        raise reader.make_error(f'expected the tier class "{INTERVAL_TIER}" or "{POINT_TIER}", found "{tier_class}"')
    title = reader.read_string("a tier name")
    start = reader.read_number(f'the start time of tier "{title}"')
    end = reader.read_number(f'the end time of tier "{title}"')
    return TextGridTier(tier_class, title, start, end)


def _parse_entry(reader: _TokenReader, tier: TextGridTier) -> Interval:
    description = f'a time in tier "{tier.title}"'
    start = reader.read_number(description)
    end = reader.read_number(description) if tier.tier_class == INTERVAL_TIER else start
    return Interval(start, end, reader.read_string(f'a label in tier "{tier.title}"'))


def _parse_chronological(reader: _TokenReader) -> TextGrid:
    grid = _parse_time_domain(reader)
    tier_count = reader.read_count("the number of tiers")
    grid.tiers.extend(_parse_tier_header(reader) for _ in range(tier_count))
    while not reader.is_exhausted:
        tier_number = reader.read_count("a tier number")
        if not 1 <= tier_number <= tier_count:
            raise reader.make_error(f"expected a tier number from 1 to {tier_count}, found {tier_number}")
        tier = grid.tiers[tier_number - 1]
        tier.entries.append(_parse_entry(reader, tier))
    return grid


def read_textgrid_annotations(path: Path) -> Annotations:
    """Read the interval tiers of a TextGrid, with normalised labels. See `read_textgrid` for errors."""
    tiers = []
    for stored_tier in read_textgrid(path).tiers:
        if stored_tier.tier_class == INTERVAL_TIER:
            entries = [Interval(entry.start, entry.end, normalise_label(entry.label)) for entry in stored_tier.entries]
            tier = Tier.from_title(stored_tier.title, [entry for entry in entries if entry.label])
            tiers.append(replace(tier, empty_intervals=[entry for entry in entries if not entry.label]))
    return Annotations(path, tiers)


def format_textgrid(grid: TextGrid) -> str:
    """Return `grid` in the long text format. Reading the result gives an equal TextGrid."""
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        _format_field(0, "xmin", grid.start),
        _format_field(0, "xmax", grid.end),
        "tiers? <exists> ",
        _format_field(0, "size", len(grid.tiers)),
        "item []: ",
    ]
    for tier_number, tier in enumerate(grid.tiers, 1):
        lines.append(f"    item [{tier_number}]:")
        lines.extend(_format_tier(tier))
    return "\n".join(lines) + "\n"


def _format_tier(tier: TextGridTier) -> Iterator[str]:
    collection_name = "intervals" if tier.tier_class == INTERVAL_TIER else "points"
    yield _format_field(2, "class", tier.tier_class)
    yield _format_field(2, "name", tier.title)
    yield _format_field(2, "xmin", tier.start)
    yield _format_field(2, "xmax", tier.end)
    yield _format_field(2, f"{collection_name}: size", len(tier.entries))
    for entry_number, entry in enumerate(tier.entries, 1):
        yield f"        {collection_name} [{entry_number}]:"
        if tier.tier_class == INTERVAL_TIER:
            yield _format_field(3, "xmin", entry.start)
            yield _format_field(3, "xmax", entry.end)
            yield _format_field(3, "text", entry.label)
        else:
            yield _format_field(3, "number", entry.start)
            yield _format_field(3, "mark", entry.label)


def _format_field(indent_level: int, name: str, value: str | float) -> str:
    text = '"' + value.replace('"', '""') + '"' if isinstance(value, str) else repr(float(value)).removesuffix(".0")
    return f"{'    ' * indent_level}{name} = {text} "
