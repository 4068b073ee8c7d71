"""Validation of the public API's arguments. Each function raises InvalidArgumentError with the parameter's name."""

import os
import reprlib
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path

from phonolid.common.errors import InvalidArgumentError


def make_argument_error(name: str, expected: str, value: object) -> InvalidArgumentError:
    """Return the error for the parameter `name`, which should be `expected` and is `value`."""
    return InvalidArgumentError(f"{name} must be {expected}, got {reprlib.repr(value)}.")


def check_number(name: str, value: object, minimum: float, maximum: float) -> None:
    """Check that `value` is a real number from `minimum` to `maximum`."""
    if not (isinstance(value, Real) and minimum <= float(value) <= maximum):
        raise make_argument_error(name, f"a number from {minimum:g} to {maximum:g}", value)


def check_positive_integer(name: str, value: object) -> None:
    """Check that `value` is None or an integer of at least 1."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
        raise make_argument_error(name, "an integer of at least 1", value)


def convert_path(name: str, value: object) -> Path:
    """Return `value`, a string or a path-like object, as a Path."""
    if not isinstance(value, str | os.PathLike) or "\0" in os.fsdecode(value):
        raise make_argument_error(name, "a path", value)
    return Path(os.fsdecode(value))


def convert_list[Item](name: str, values: Iterable[Item], item_type: type | tuple[type, ...] = object) -> list[Item]:
    """Return the iterable `values` as a list of `item_type`. A single string is not accepted as an iterable."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise make_argument_error(name, "a list", values)
    items = list(values)
    for index, item in enumerate(items):
        if not isinstance(item, item_type):
            raise InvalidArgumentError(f"{name}[{index}] has the wrong type, {type(item).__name__}.")
    return items
