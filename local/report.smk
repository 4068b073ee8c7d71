from phonolid_recipe.rules import datasets, targets


rule render_report:
    """Write every table and plot to one HTML page, with the settings, versions and commands that produced them."""
    input: targets.list_report_sections
    output: f"{RESULTS}/report.html"
    params:
        metadata=targets.format_report_metadata,
        speech=datasets.describe_speech,
        code=track_code(LOCAL / "report/report.py"),
    log: f"{RENDER_LOGS}report.log"
    shell:
        "{PYTHON} {LOCAL:q}/report/report.py --about {params.metadata:q} --logs {RENDER_LOGS:q} "
        "--speech={params.speech:q} --log {log:q} {RESULTS:q}/report"
