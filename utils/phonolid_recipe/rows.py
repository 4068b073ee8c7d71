"""Expansion of a study's systems, tables and sweep into rows with fully resolved settings."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from phonolid.common.errors import ConfigurationError
from phonolid_recipe.configuration import merge_settings
from phonolid_recipe.schema import Settings, apply_defaults, flatten_settings, validate_settings

MAX_SWEPT_SETTINGS = 2


class Table(NamedTuple):
    """A table of results, or a study's `export` section.

    Attributes:
        study: The nested settings of the study that defines it.
        definition: Its own nested settings: title, layout, conditions and rows.
    """

    study: Settings
    definition: Settings


class Row(NamedTuple):
    """One system under one condition.

    Attributes:
        system: The name in the results' `system` column.
        condition: The name in the results' `condition` column.
        settings: Every setting by dotted key, such as `ngram.order`.
    """

    system: str
    condition: str
    settings: Settings


def collect_tables(studies: dict[str, Settings]) -> dict[str, Table]:
    """Return all tables by name. The first study's sweep is the table `sweep`, and a later one's is `sweep_<study>`.

    Raises:
        ConfigurationError: Two studies define the same table name.
    """
    tables = {}
    for study in studies.values():
        for name, definition in study["tables"].items():
            if name in tables:
                raise ConfigurationError(f'Two studies define the table "{name}". Rename one, or check `study`.')
            tables[name] = Table(study, definition)
    for study in studies.values():
        if study.get("sweep"):
            name = f"sweep_{study['study']}" if "sweep" in tables else "sweep"
            tables[name] = _make_sweep_table(study)
    return tables


def collect_pair_tables(study: Settings) -> dict[str, Table]:
    """Return a table for each pair in the study's `language_pairs`, by a name such as language_pairs.eu_es.

    Raises:
        ConfigurationError: A pair is listed twice, which would count its trials twice.
    """
    section = study.get("language_pairs", {})
    tables = {}
    for task, pairs in section.get("pairs", {}).items():
        for pair in pairs:
            name = f"language_pairs.{'_'.join(sorted(pair))}"
            if name in tables:
                raise ConfigurationError(f"language_pairs.pairs lists {' and '.join(pair)} twice. Remove one entry.")
            tables[name] = Table(study, {"rows": section.get("rows", {}), "task": task, "languages": pair})
    return tables


def expand_rows(table: Table) -> Iterator[Row]:
    """Yield a row for each system, condition and sweep point of a table.

    Raises:
        ConfigurationError: A row refers to an unknown system or condition, or has an invalid sweep.
    """
    study, definition = table
    for name, row_definition in definition.get("rows", {}).items():
        if row_definition is False:
            continue
        row_overrides = row_definition if isinstance(row_definition, dict) else {}
        system = _resolve_system(study, row_overrides.get("like", name))
        # A row that modifies a paper's system counts as published only if it sets `published` itself.
        if row_overrides.keys() - {"condition", "conditions"}:
            system = system | {"published": False}
        conditions = _select_conditions(name, row_overrides, definition, system)
        sweep_points = _expand_sweep(study, row_overrides.get("sweep", {}))
        for (condition, condition_overrides), sweep_point in product(conditions.items(), sweep_points):
            if _are_compatible(row_overrides, condition_overrides):
                settings = apply_defaults(study, definition, system, row_overrides, condition_overrides, sweep_point)
                yield Row(name, _format_condition(condition, sweep_point, len(conditions)), settings)


def _make_sweep_table(study: Settings) -> Table:
    sweep = dict(study["sweep"])
    system = sweep.pop("system", next(iter(study["systems"])))
    row_definition = {"condition": sweep.pop("condition", None), "sweep": sweep}
    title = f"{system} against {' and '.join(flatten_settings(sweep))}"
    return Table(study, {"title": title, "layout": "sweep", "rows": {system: row_definition}})


def _resolve_system(study: Settings, name: str, visited_names: tuple[str, ...] = ()) -> Settings:
    """Return a system's nested settings, with those that it inherits through `like`."""
    if name not in study["systems"] or name in visited_names:
        valid_names = "; ".join(system for system in study["systems"] if system not in visited_names)
        raise ConfigurationError(
            f'The study {study["study"]} has no system "{name}" to inherit from. Set `like` to one of: {valid_names}.'
        )
    system = study["systems"][name]
    if "like" not in system:
        return system
    parent = _resolve_system(study, system["like"], (*visited_names, name))
    return merge_settings(parent | {"published": False}, system)


def _select_conditions(row_name: str, row_overrides: Settings, definition: Settings, system: Settings) -> Settings:
    """Return the row's conditions, or else the table's, or else the system's. A row's `condition` selects one."""
    conditions = row_overrides.get("conditions") or definition.get("conditions") or system.get("conditions")
    conditions = conditions or {"plain": {}}
    requested = row_overrides.get("condition")
    if not requested:
        return conditions
    if requested not in conditions and len(conditions) > 1:
        raise ConfigurationError(f'{row_name} has no condition "{requested}". Choose from: {", ".join(conditions)}.')
    return {requested: conditions.get(requested, {})}


def _are_compatible(row_overrides: Settings, condition_overrides: Settings) -> bool:
    """Return whether a row and a condition agree on every setting that both give."""
    row_settings = flatten_settings(row_overrides)
    return all(row_settings.get(key, value) == value for key, value in flatten_settings(condition_overrides).items())


def _format_condition(condition: str, sweep_point: Settings, condition_count: int) -> str:
    """Name a condition at one sweep point. `{}` in its name is replaced by the swept values."""
    if not sweep_point or "{}" in condition:
        return condition.replace("{}", ", ".join(map(str, sweep_point.values())))
    assignments = ", ".join(f"{key}={value}" for key, value in sweep_point.items())
    return assignments if condition_count == 1 else f"{condition}, {assignments}"


def _expand_sweep(study: Settings, sweep: Settings) -> list[Settings]:
    """Return every combination of the swept values. Instead of a list, a key may name a setting that holds one."""
    values_by_key = {
        key: apply_defaults(study).get(values, values) if isinstance(values, str) else values
        for key, values in flatten_settings(sweep).items()
    }
    has_only_lists = all(isinstance(values, list) and values for values in values_by_key.values())
    if len(values_by_key) > MAX_SWEPT_SETTINGS or not has_only_lists:
        raise ConfigurationError(
            f"sweep is {sweep}. Expected one or two settings, each with a list, as in {{ngram.order: [2, 3]}}."
        )
    for key, values in values_by_key.items():
        for value in values:
            validate_settings(_nest_setting(key, value), "variation", "sweep")
    return [dict(zip(values_by_key, values, strict=True)) for values in product(*values_by_key.values())]


def _nest_setting(dotted_key: str, value: Any) -> Settings:
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value
