"""phonolid's recipe. `snakemake` without arguments lists the targets.

conf/ defines the experiments, steps/ has a rule for each stage, and local/ has what one corpus or study needs.
The rules' input functions are in the package phonolid_recipe.rules.
"""

from phonolid_recipe.rules import targets

include: "steps/common.smk"
include: "local/data.smk"
include: "steps/01_features.smk"
include: "steps/02_hmm.smk"
include: "steps/02_neural.smk"
include: "steps/03_decode.smk"
include: "steps/04_ngram.smk"
include: "steps/05_calibrate.smk"
include: "steps/06_score.smk"
include: "local/eleven_languages.smk"
include: "local/basque_spanish.smk"
include: "local/identifier.smk"
include: "local/identify.smk"
include: "local/network.smk"
include: "local/universal.smk"
include: "local/pretrained.smk"
include: "local/report.smk"
include: "local/benchmark.smk"

# Each table in a study's settings is a target.
for table_name in RUN.tables:
    rule:
        name: table_name
        input: targets.list_table_outputs(table_name)

rule all:
    input: f"{RESULTS}/report.html", targets.list_reported_table_outputs

rule export:
    input: targets.list_model_directories

rule help:
    default_target: True
    input: targets.print_targets_and_exit

targets.print_targets_if_no_arguments()
