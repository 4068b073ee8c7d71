"""The vector system of `phonolid train`, as an experiment."""

from phonolid_recipe.rules import datasets, identifier


rule train_vector:
    """Score the task with PLDA on the expected bigram counts of the embedded network's recognisers."""
    input: data=task_data
    output: directory("exp/{corpus}/04_vector/{task}{variant}")
    params:
        languages=languages,
        recognisers=identifier.get_recogniser_files,
        neural=identifier.get_weights,
        files=identifier.digest_model_files,
        code=track_code(STEPS / "04_train_vector.py"),
    log: "exp/{corpus}/log/train_vector/{task}{variant}.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/04_train_vector.py --recogniser {params.recognisers:q} --neural {params.neural:q} "
        "--language {params.languages:q} {ALLOW_COMMANDS} --jobs {threads} --log {log:q} {input.data:q} {output:q}"


rule robustness:
    """Measure the system on telephone speech, short and long recordings, language switches and out-of-set languages."""
    input:
        data=identifier.get_study_data,
        language_pair=f"{EXP}/data/basque_spanish",
    output: multiext(f"{RESULTS}/robustness", ".tsv", ".md", ".durations.tsv", ".durations.md")
    params:
        neural=identifier.get_study_weights,
        files=identifier.digest_study_weights,
        speech=datasets.describe_speech,
        code=track_code(LOCAL / "report/robustness.py"),
    log: f"{RENDER_LOGS}robustness.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {LOCAL:q}/report/robustness.py --pair {input.language_pair:q} --neural {params.neural:q} "
        "--speech={params.speech:q} --jobs {threads} --log {log:q} {input.data:q} {RESULTS:q}/robustness"
