"""Back ends, which turn the scores of a table's rows into decisions."""

from phonolid_recipe.rules import tables


rule calibrate:
    """Fit each row's back end without the test speakers, and decide every trial."""
    input:
        scores=tables.get_row_scores,
        data=tables.get_task_data,
    output: directory(tables.get_trials_directory(r"{table}{seed_suffix,(\+seed=\d+)?}"))
    params:
        rows=tables.format_row_options,
        durations=tables.get_durations,
        languages=tables.get_languages,
        code=track_code(STEPS / "05_calibrate.py"),
    log: f"{EXP}/log/calibrate/{EXPERIMENT}" + "{table}{seed_suffix}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/05_calibrate.py {params.rows:q} --duration {params.durations} "
        "--language {params.languages:q} --data {input.data:q} --log {log:q} {output:q}"


rule export_models:
    """Save a study's systems as models for `phonolid identify`."""
    input:
        scores=tables.get_row_scores,
        data=tables.get_task_data,
    output: directory(RESULTS + r"/models/{study,\w+}")
    params:
        rows=tables.format_row_options,
        languages=tables.get_languages,
        code=track_code(STEPS / "05_export.py"),
    log: f"{EXP}/log/export_models/{EXPERIMENT}" + "{study}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/05_export.py {params.rows:q} --language {params.languages:q} --data {input.data:q} "
        "--log {log:q} {output:q}"
