"""The eleven-language study's targets that are not tables of error rates."""

from phonolid_recipe.rules import datasets, eleven_languages


for summary_name in ("phone_error", "data_table"):
    rule:
        name: summary_name
        input:
            eleven_languages.get_all_decodings,
            data=eleven_languages.get_task_data,
        output: multiext(f"{RESULTS}/{summary_name}", ".tsv", ".md")
        params:
            recognisers=eleven_languages.format_recogniser_options,
            languages=eleven_languages.get_languages,
            speech=datasets.describe_speech,
            code=track_code(LOCAL / "report/recognisers.py"),
        log: f"{RENDER_LOGS}{summary_name}.log"
        shell:
            "{PYTHON} {LOCAL:q}/report/recognisers.py {params.recognisers:q} --language {params.languages:q} "
            "--speech={params.speech:q} --table {rule} --log {log:q} {input.data:q} {RESULTS:q}/{rule}"


rule li_phones:
    """List the phones of each language-independent unit, and plot their dendrogram."""
    input: eleven_languages.get_li_units
    output: multiext(f"{RESULTS}/li_phones", ".tsv", ".md", ".png")
    params:
        speech=datasets.describe_speech,
        code=track_code(LOCAL / "report/draw_tree.py"),
    log: f"{RENDER_LOGS}li_phones.log"
    shell:
        "{PYTHON} {LOCAL:q}/report/draw_tree.py --speech={params.speech:q} "
        "--log {log:q} {input:q} {RESULTS:q}/li_phones"
