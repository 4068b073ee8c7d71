from phonolid_recipe.rules import tables


rule score_trials:
    """Compute the error rate with its confidence interval, Cavg, and the range over training seeds."""
    input:
        trials=tables.get_trials_directory("{table}"),
        other_seeds=tables.get_other_seed_trials,
    output: directory(tables.get_metrics_directory("{table}"))
    params:
        speech=tables.describe_speech,
        published=tables.list_published_systems,
        code=track_code(STEPS / "06_score.py"),
    log: f"{EXP}/log/score_trials/{EXPERIMENT}" + "{table}.log"
    threads: 1
    resources: mem_mb=2000
    shell:
        "{PYTHON} {STEPS:q}/06_score.py --speech={params.speech:q} --published {params.published:q} "
        "--seeds {input.other_seeds:q} --log {log:q} {input.trials:q} {output:q}"


rule render_table:
    """Write a table's TSV files, Markdown and plot to the results directory."""
    input: tables.get_metrics_directory("{table}")
    output: multiext(RESULTS + "/{table}", *tables.RESULT_SUFFIXES)
    params:
        title=tables.get_title,
        layout=tables.get_layout,
        code=track_code(LOCAL / "report/present.py"),
    log: RENDER_LOGS + "{table}.log"
    shell:
        "{PYTHON} {LOCAL:q}/report/present.py --title={params.title:q} --layout {params.layout} "
        "--log {log:q} {input:q} {RESULTS:q}/{wildcards.table}"
