"""The pretrained model. It includes the background model that `phonolid train` starts from."""

from phonolid_recipe.rules import pretrained


rule extract_embeddings:
    """Compute the embeddings of one dataset."""
    input: "exp/{corpus}/data/{dataset}"
    output: directory("exp/{corpus}/04_embed/" + EXPERIMENT + "{dataset}")
    params:
        neural=pretrained.get_weights,
        files=pretrained.digest_weight_files,
        enrolment_only=pretrained.format_enrolment_only_option,
        code=track_code(STEPS / "04_embed.py"),
    log: "exp/{corpus}/log/extract_embeddings/" + EXPERIMENT + "{dataset}.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/04_embed.py --neural {params.neural:q} {params.enrolment_only} {ALLOW_COMMANDS} "
        "--jobs {threads} --log {log:q} {input:q} {output:q}"


rule train_background:
    """Fit the transforms and score models that all languages share."""
    input: pretrained.get_background_inputs
    output: directory(f"{EXP}/05_ready/{EXPERIMENT}background")
    params:
        neural=pretrained.get_weights,
        datasets=pretrained.format_background_options,
        code=track_code(STEPS / "05_learn_background.py"),
    log: f"{EXP}/log/train_background/{EXPERIMENT}background.log"
    threads: 1
    resources: mem_mb=8000
    shell:
        "{PYTHON} {STEPS:q}/05_learn_background.py --neural {params.neural:q} {params.datasets:q} "
        "--log {log:q} {output:q}"


rule enrol_languages:
    """Enrol the pretrained model's languages."""
    input:
        pretrained.get_enrolment_inputs,
        background=rules.train_background.output,
    output: directory(f"{EXP}/05_ready/{EXPERIMENT}enrolled")
    params:
        datasets=pretrained.format_enrolment_options,
        code=track_code(STEPS / "05_enrol_ready.py"),
    log: f"{EXP}/log/enrol_languages/{EXPERIMENT}enrolled.log"
    threads: 1
    resources: mem_mb=6000
    shell: "{PYTHON} {STEPS:q}/05_enrol_ready.py {params.datasets:q} --log {log:q} {input.background:q} {output:q}"


rule ready:
    """Copy the pretrained model to the results directory."""
    input: rules.enrol_languages.output
    output: f"{RESULTS}/ready.phonolid"
    localrule: True
    shell: "cp {input:q}/ready.phonolid {output:q}"
