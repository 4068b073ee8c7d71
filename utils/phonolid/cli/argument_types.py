"""Converters and actions for command-line values."""

import os
import re
from argparse import Action, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any, override
lazy from importlib.metadata import version


def make_number_parser(number_type: type[int | float], minimum: float, maximum: float) -> Callable[[str], float]:
    """Return a converter that accepts a `number_type` from `minimum` to `maximum`, inclusive."""
    expected = f"{'an integer' if number_type is int else 'a number'} from {minimum:g} to {maximum:g}"

    def parse_number(text: str) -> float:
        try:
            if minimum <= number_type(text) <= maximum:
                return number_type(text)
        except ValueError:
            pass
        raise ArgumentTypeError(f'expected {expected}, but got "{text}"')

    return parse_number


def parse_name_list(text: str) -> list[str]:
    """Split comma-separated names, ignoring surrounding whitespace and empty names."""
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_language_value(text: str) -> tuple[str, str]:
    """Split LANGUAGE=VALUE, and expand a `~` in the value, which a shell does not do after the equals sign."""
    language, _, value = text.partition("=")
    if not (language.strip() and value):
        raise ArgumentTypeError(f'expected LANGUAGE=VALUE, such as eu=basque.txt, but got "{text}"')
    return language.strip(), os.path.expanduser(value)  # noqa: PTH111  The value is not always a path.


def parse_tier_language(text: str) -> tuple[str, str]:
    """Split NAME=LANGUAGE at the last equals sign, because a tier name may contain one."""
    tier_name, _, language = text.rpartition("=")
    if not (tier_name.strip() and language.strip()):
        raise ArgumentTypeError(f'expected NAME=LANGUAGE, such as transcript=eu, but got "{text}"')
    return tier_name.strip(), language.strip()


def parse_shard(text: str) -> tuple[int, int]:
    """Split I/N into the shard number, counted from 1, and the shard count."""
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise ArgumentTypeError(f'expected I/N with I from 1 to N, such as 1/8, but got "{text}"')
    return int(match[1]), int(match[2])


class PrintVersionAction(Action):
    """Print the installed version and exit. Unlike argparse's action, it reads the metadata only when it is used."""

    @override
    def __call__(self, parser: ArgumentParser, *args: Any, **kwargs: Any) -> None:
        print(f"phonolid {version('phonolid')}")
        parser.exit()
