"""The Basque–Spanish study's targets that are not a single table of error rates."""

from phonolid_recipe.rules import basque_spanish, datasets, language_pairs


rule sequences:
    """List the sequence units that the paper's Algorithm 1 selects."""
    input: basque_spanish.get_sequence_ngrams
    output: multiext(f"{RESULTS}/sequences", ".tsv", ".md", ".inventory.tsv")
    params:
        models=basque_spanish.format_model_options,
        speech=datasets.describe_speech,
        code=track_code(LOCAL / "report/list_sequences.py"),
    log: f"{RENDER_LOGS}sequences.log"
    shell:
        "{PYTHON} {LOCAL:q}/report/list_sequences.py {params.models:q} --speech={params.speech:q} "
        "--log {log:q} {RESULTS:q}/sequences"


rule language_pairs:
    """Pool Table 1 over pairs of languages, and test the paper's conclusions on the pooled trials."""
    input: language_pairs.get_trials
    output: multiext(f"{RESULTS}/language_pairs", ".tsv", ".md", ".png", ".trials.tsv", ".pairs.tsv", ".tests.tsv")
    params:
        comparisons=language_pairs.format_comparison_options,
        published=language_pairs.list_published_systems,
        speech=datasets.describe_speech,
        code=track_code(LOCAL / "report/pool_pairs.py"),
    log: f"{RENDER_LOGS}language_pairs.log"
    shell:
        "{PYTHON} {LOCAL:q}/report/pool_pairs.py {params.comparisons:q} --published {params.published:q} "
        "--speech={params.speech:q} --trials {input:q} --log {log:q} {RESULTS:q}/language_pairs"
