"""Variant labels: the settings that a stage's output directory name ends with.

A name ends with a label for each setting that determines the directory's contents and differs from the schema's
default, as in 02_hmm/en+mixtures=8. The labels together are the `variant` wildcard. Two experiments therefore share
a directory exactly when they agree on those settings.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any
from zlib import crc32

from phonolid_recipe.rows import Table, expand_rows
from phonolid_recipe.schema import DEFAULT_SETTINGS, Settings, apply_defaults

MAX_LABEL_VALUE_LENGTH = 40


def format_variant(settings: Settings, keys: Collection[str]) -> str:
    """Concatenate the labels of the non-default settings among `keys`.

    Args:
        settings: Every setting by dotted key.
        keys: Dotted keys, or groups such as `hmm`, which stands for all of `hmm.*`.
    """
    return "".join(
        format_label(key, settings[key])
        for key, default in DEFAULT_SETTINGS.items()
        if settings[key] != default and (key in keys or key.partition(".")[0] in keys)
    )


def split_variant(variant: str) -> list[str]:
    """Split a variant into its labels."""
    return re.findall(r"\+[^+]+", variant)


def format_label(key: str, value: Any) -> str:
    """Format one setting as `+name=value`. A value that must be truncated or sanitised gets a CRC-32 suffix."""
    text = "_".join(map(str, value)) if isinstance(value, list) else str(value).removesuffix(".0")
    sanitised_text = re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)[-MAX_LABEL_VALUE_LENGTH:]
    label = f"+{_abbreviate_key(key)}={sanitised_text}"
    if sanitised_text != text:
        label += f"-{crc32(repr(value).encode()):08x}"
    return label


def collect_labels(studies: Collection[Settings], tables: Iterable[Table]) -> dict[str, tuple[str, Any]]:
    """Map every label that these studies and tables can produce back to its dotted key and value."""
    all_settings = [apply_defaults(study) for study in studies]
    for table in [*tables, *(Table(study, study["export"]) for study in studies)]:
        all_settings += [row.settings for row in expand_rows(table)]
    all_settings += [{"hmm.seed": seed} for settings in all_settings for seed in settings["seeds"]]
    all_settings += [{"source": "generic"}, {"source": "specific"}]  # `source: best` resolves to one of these
    return {format_label(key, value): (key, value) for settings in all_settings for key, value in settings.items()}


@cache
def _abbreviate_key(key: str) -> str:
    """Return the last component of a dotted key, unless another setting also ends with it."""
    last_component = key.rpartition(".")[2]
    is_unique = sum(other_key.endswith(last_component) for other_key in DEFAULT_SETTINGS) == 1
    return last_component if is_unique else key
