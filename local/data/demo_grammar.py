"""Random sentence generation from the context-free grammars in data/demo."""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from phonolid.common.errors import CorpusError
from phonolid.common.files import read_text

SYMBOL_REFERENCE = re.compile(r"\{([^{}]*)\}")
# A grammar is considered exhausted after this many consecutive draws that give no new sentence.
MAX_CONSECUTIVE_DUPLICATES = 10_000


@dataclass(frozen=True)
class Grammar:
    """A context-free grammar.

    Attributes:
        path: The grammar's file, for error messages.
        rules: The equally likely alternatives of each symbol. `{symbol}` in an alternative is expanded recursively.
    """

    path: Path
    rules: dict[str, list[str]]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a YAML file that maps each symbol to a list of alternatives.

        Raises:
            CorpusError: The file is not valid YAML, or does not have that structure.
        """
        try:
            # BaseLoader parses every scalar as a string, so "no", "on" and "null" remain words.
            rules = yaml.load(read_text(path), Loader=yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise CorpusError(f"{path}: invalid YAML: {' '.join(str(error).split())}.") from None
        if not isinstance(rules, dict):
            raise CorpusError(f"{path}: not a grammar. Expected a mapping with entries such as `animal: [cat, dog]`.")
        for symbol, alternatives in rules.items():
            is_string_list = isinstance(alternatives, list) and all(isinstance(text, str) for text in alternatives)
            if not is_string_list or not alternatives:
                raise CorpusError(
                    f'{path}: the symbol "{symbol}" needs a non-empty list of strings, got {alternatives!r}. '
                    "Quote any string that contains braces."
                )
        return cls(path, rules)

    def generate_sentences(self, symbol: str, count: int, rng: random.Random) -> list[str]:
        """Return `count` distinct random expansions of `symbol`, in the order in which they were drawn.

        Raises:
            CorpusError: The grammar gives fewer distinct sentences, uses an undefined symbol, or recurses infinitely.
        """
        sentences: dict[str, None] = {}
        duplicate_count = 0
        while len(sentences) < count:
            sentence = self._draw_sentence(symbol, rng)
            duplicate_count = duplicate_count + 1 if sentence in sentences else 0
            if duplicate_count == MAX_CONSECUTIVE_DUPLICATES:
                raise CorpusError(
                    f'{self.path}: the symbol "{symbol}" gave only {len(sentences)} of {count} distinct sentences. '
                    "Request fewer sentences, or add alternatives."
                )
            sentences[sentence] = None
        return list(sentences)

    def _draw_sentence(self, symbol: str, rng: random.Random) -> str:
        """Return one random expansion of `symbol`, with single spaces between its words."""
        try:
            return " ".join(self._expand_symbol(symbol, rng).split())
        except RecursionError:
            raise CorpusError(
                f'{self.path}: the symbol "{symbol}" recurses infinitely. Add a non-recursive alternative.'
            ) from None

    def _expand_symbol(self, symbol: str, rng: random.Random) -> str:
        if symbol not in self.rules:
            raise CorpusError(f'{self.path}: the symbol "{symbol}" is undefined. Define it, or correct the name.')
        alternative = rng.choice(self.rules[symbol])
        return SYMBOL_REFERENCE.sub(lambda match: self._expand_symbol(match[1], rng), alternative)
