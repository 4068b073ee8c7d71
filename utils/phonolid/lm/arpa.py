"""Reading and writing n-gram models in the ARPA format, which stores base-10 logarithms."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonolid.common.errors import ModelError
from phonolid.common.files import read_text
from phonolid.lm.ngram import END_SYMBOL, NOT_FOUND, START_SYMBOL, NGram, find_keys

_LN_10 = math.log(10)
_END_MARKER = "\\end\\"


class _Section(NamedTuple):
    """The n-grams of one order, as flat lists."""

    words: list[str]  # `order` words per n-gram
    log10_values: list[float]  # two values per n-gram: its probability and its back-off weight


def write_arpa(path: Path, model: NGram) -> None:
    """Write `model` to `path` as UTF-8 ARPA text, with six decimal places."""
    lines = ["\\data\\", *(f"ngram {order}={len(keys)}" for order, keys in enumerate(model.keys, 1))]
    sections = zip(model.format_ngrams(), model.log_probs, model.backoffs, strict=True)
    for order, (ngrams, log_probs, backoffs) in enumerate(sections, 1):
        template = "{:.6f}\t{}\t{:.6f}" if order < model.order else "{:.6f}\t{}"
        lines += ["", f"\\{order}-grams:"]
        lines += map(template.format, (log_probs / _LN_10).tolist(), ngrams, (backoffs / _LN_10).tolist(), strict=True)
    path.write_text("\n".join([*lines, "", _END_MARKER, ""]), encoding="utf-8")


def read_arpa(path: Path) -> NGram:
    """Read an ARPA file.

    Args:
        path: A UTF-8 file. If it lists an n-gram more than once, the last entry is used.

    Returns:
        The model, whose word ids follow the order of the file's 1-grams.

    Raises:
        ModelError: If the file is truncated or malformed, or lacks the sentence boundary symbols.
    """
    sections = _parse_sections(path)
    boundary_symbols = (START_SYMBOL, END_SYMBOL)
    if not sections or not set(boundary_symbols) <= set(sections[0].words):
        raise ModelError(
            f"{path}: the 1-grams lack {START_SYMBOL} or {END_SYMBOL}. Estimate the model with sentence boundaries."
        )
    words = [word for word in dict.fromkeys(sections[0].words) if word not in boundary_symbols]
    word_ids = {word: word_id for word_id, word in enumerate([*words, *boundary_symbols])}
    vocabulary_size = len(word_ids)
    keys: list[np.ndarray] = []
    log_probs = []
    backoffs = []
    for order, section in enumerate(sections, 1):
        ngrams = np.array([word_ids.get(word, NOT_FOUND) for word in section.words], np.int64).reshape(-1, order)
        history_indices = np.zeros(len(ngrams), np.int64)
        for prefix_keys, column in zip(keys, ngrams.T, strict=False):
            history_indices = find_keys(prefix_keys, history_indices * vocabulary_size + column)
        invalid_rows = np.flatnonzero((history_indices == NOT_FOUND) | (ngrams == NOT_FOUND).any(axis=1))
        if len(invalid_rows):
            offset = invalid_rows[0] * order
            ngram_text = " ".join(section.words[offset : offset + order])
            raise ModelError(
                f'{path}: the {order}-gram "{ngram_text}" is listed, but its history or one of its words is not. '
                "Regenerate the file."
            )
        # np.unique returns first occurrences, so the reversal selects the last entry of each n-gram.
        section_keys = history_indices * vocabulary_size + ngrams[:, -1]
        distinct_keys, reversed_rows = np.unique(section_keys[::-1], return_index=True)
        values = np.reshape(section.log10_values, (-1, 2))[-1 - reversed_rows] * _LN_10
        keys.append(distinct_keys)
        log_probs.append(values[:, 0])
        backoffs.append(values[:, 1])
    return NGram(tuple(words), tuple(keys), tuple(log_probs), tuple(backoffs))


def _parse_sections(path: Path) -> list[_Section]:
    """Return one section per order. The header before the 1-grams is ignored."""
    sections: list[_Section] = []
    order = 0
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.split()
        if len(fields) == 1 and fields[0] == _END_MARKER:
            return sections
        if len(fields) == 1 and fields[0] == f"\\{order + 1}-grams:":
            sections.append(_Section([], []))
            order += 1
        elif fields and order:
            try:
                log_prob = float(fields[0])
                backoff = 0.0 if len(fields) == order + 1 else float(fields[order + 1])
                is_valid = len(fields) <= order + 2 and math.isfinite(log_prob + backoff)
            except ValueError, IndexError:
                is_valid = False
            if not is_valid:
                raise ModelError(
                    f"{path}, line {line_number}: expected a finite log probability, {order} word(s) and an optional "
                    f"back-off weight, got {line[:80]!r}. Correct the line."
                )
            sections[-1].words.extend(fields[1 : order + 1])
            sections[-1].log10_values.extend((log_prob, backoff))
    raise ModelError(f"{path}: no {_END_MARKER} line, so the file is truncated or is not ARPA. Regenerate the file.")
