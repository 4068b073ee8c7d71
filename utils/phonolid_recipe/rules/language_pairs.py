"""Table 1 pooled over pairs of languages: local/basque_spanish.smk."""

from phonolid_recipe.rows import expand_rows
from phonolid_recipe.rules import tables
from phonolid_recipe.rules.jobs import Wildcards, repeat_option
from phonolid_recipe.run import abort_on_error, abort_run, get_run


def get_trials(wildcards: Wildcards) -> list[str]:
    """Return the directory of each pair's decided trials."""
    return [tables.get_trials_directory(name) for name in _list_table_names()]


def list_published_systems(wildcards: Wildcards) -> list[str]:
    """Return the names of the systems that follow the paper exactly."""
    return tables.list_published_systems({"table": _list_table_names()[0]})


def format_comparison_options(wildcards: Wildcards) -> list[str]:
    """Return a `--comparison` option for each of the study's hypotheses, with the final names of its two cells."""
    table = {"table": _list_table_names()[0]}
    rows = {(row.system, row.condition): row for row in expand_rows(tables.get_table(table))}
    argument_groups = []
    for hypothesis, cells in get_run().studies["basque_spanish"]["language_pairs"].get("comparisons", {}).items():
        arguments = [hypothesis]
        for system, condition in (cells["worse"], cells["better"]):
            if (system, condition) not in rows:
                abort_run(
                    f'language_pairs.comparisons: "{hypothesis}" names the cell [{system}, {condition}], which '
                    "language_pairs.rows lacks. Add the row, or remove the comparison."
                )
            arguments += [tables.format_system_name(system, rows[system, condition].settings), condition]
        argument_groups.append(arguments)
    return repeat_option("--comparison", argument_groups)


def _list_table_names() -> list[str]:
    names = list(get_run().pair_tables)
    if not names:
        abort_run("The study basque_spanish has no `language_pairs.pairs`. List at least one pair for a task.")
    with abort_on_error():
        list(expand_rows(get_run().pair_tables[names[0]]))  # validates the rows, which all pairs share
    return names
