"""The universal phone recogniser, which the package ships."""

from phonolid.common.packaged_models import UNIVERSAL_MODEL_PATH
from phonolid_recipe.rules import datasets, universal


rule encode_transcribed_speech:
    """Transcribe the training speech in one IPA inventory, and run the embedded network and Whisper on it."""
    input:
        data=universal.get_training_data,
        tasks=universal.list_task_directories,
    output: directory(f"{EXP}/02_universal/{EXPERIMENT}dataset")
    params:
        weights=universal.get_weights,
        max_minutes=universal.get_max_minutes,
        files=universal.digest_encoders,
        code=track_code(STEPS / "02_encode_transcribed_speech.py", ESPEAK_PROGRAM),
    log: f"{EXP}/log/encode_transcribed_speech/{EXPERIMENT}dataset.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_encode_transcribed_speech.py --weights {params.weights:q} "
        "--max-minutes {params.max_minutes} --without-sentences-of {input.tasks:q} {ALLOW_COMMANDS} --jobs {threads} "
        "--log {log:q} {input.data:q} {output:q}"


rule train_phone_heads:
    """Train both sizes. The checkpoints are not outputs, which Snakemake deletes after a kill."""
    input: rules.encode_transcribed_speech.output
    output: directory(f"{EXP}/02_universal/{EXPERIMENT}heads")
    params:
        options=universal.format_training_options,
        code=track_code(STEPS / "02_train_phone_heads.py"),
    log: f"{EXP}/log/train_phone_heads/{EXPERIMENT}heads.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_train_phone_heads.py {params.options:q} --jobs {threads} "
        "--checkpoint {output:q}.checkpoint --log {log:q} {input:q} {output:q}"


rule universal:
    """Copy the universal recogniser to the results directory."""
    input: rules.train_phone_heads.output
    output: f"{RESULTS}/{UNIVERSAL_MODEL_PATH.name}"
    localrule: True
    shell: "cp {input:q}/{UNIVERSAL_MODEL_PATH.name} {output:q}"


rule universal_phone_error:
    """Measure the phone error rate of both sizes on the corpus's tasks."""
    input:
        model=universal.get_tested_model,
        tasks=universal.list_task_directories,
    output: multiext(f"{RESULTS}/universal_phone_error", ".tsv", ".md")
    params:
        speech=datasets.describe_speech,
        code=track_code(LOCAL / "report/universal_phone_error.py", ESPEAK_PROGRAM),
    log: f"{RENDER_LOGS}universal_phone_error.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {LOCAL:q}/report/universal_phone_error.py --model {input.model:q} --tasks {input.tasks:q} "
        "--speech={params.speech:q} {ALLOW_COMMANDS} --jobs {threads} --log {log:q} {RESULTS:q}/universal_phone_error"
