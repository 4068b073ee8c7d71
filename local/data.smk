"""From a corpus's settings to Kaldi data directories. A dataset is, for example, a task or a recogniser's data."""

from phonolid_recipe.rules import datasets


rule synthesise_speech:
    """Synthesise one source of the demo corpus."""
    output: directory(r"exp/{corpus}/data/{dataset}.speech{source_index,\d+}")
    params:
        options=datasets.format_synthesis_options,
        grammars=datasets.digest_speech_grammars,
        code=track_code(LOCAL / "data/make_demo_speech.py", ESPEAK_PROGRAM),
    log: "exp/{corpus}/log/synthesise_speech/{dataset}.{source_index}.log"
    shell: "{PYTHON} {LOCAL:q}/data/make_demo_speech.py {params.options:q} --log {log:q} {output:q}"


rule write_demo_text:
    """Generate one language's in-domain text for the demo corpus."""
    output: directory("exp/{corpus}/data/{language}.text")
    params:
        text=datasets.get_demo_text_settings,
        grammar=datasets.digest_text_grammar,
        code=track_code(LOCAL / "data/make_demo_text.py"),
    log: "exp/{corpus}/log/write_demo_text/{language}.log"
    shell:
        "{PYTHON} {LOCAL:q}/data/make_demo_text.py --symbol {params.text[symbol]:q} "
        "--sentences {params.text[sentences]} --log {log:q} {DATA:q}/demo/{params.text[grammar]:q}.yaml {output:q}"


rule fetch_sample:
    """Download the public sample. The commit determines the output, so a code change does not repeat the download."""
    output: directory("exp/{corpus}/data/public_sample.clips")
    params: **datasets.get_public_sample()
    log: "exp/{corpus}/log/fetch_sample.log"
    localrule: True
    shell:
        "{PYTHON} {LOCAL:q}/data/fetch_sample.py --address={params.address:q} --commit {params.commit} "
        "--language {params.languages:q} --log {log:q} {output:q}"


rule prepare_data:
    """Write a Kaldi data directory, with durations and speaker-disjoint folds."""
    input: datasets.get_generated_audio
    output: directory("exp/{corpus}/data/{dataset}")
    params:
        sources=datasets.format_sources,
        test_sources=datasets.format_test_sources,
        folds=datasets.format_folds_option,
        audio=datasets.digest_audio,
        code=track_code(LOCAL / "prepare_data.py"),
    log: "exp/{corpus}/log/prepare_data/{dataset}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {LOCAL:q}/prepare_data.py --source {params.sources:q} --without-speakers-of {params.test_sources:q} "
        "{params.folds} {ALLOW_COMMANDS} --log {log:q} {output:q}"


rule prepare_phones:
    """Write the phone transcripts of a recogniser's data, or of one language of a task together with its text."""
    input:
        data="exp/{corpus}/data/{dataset}",
        generated_text=datasets.get_generated_text,
    output: directory(r"exp/{corpus}/data/{dataset}{language_suffix,(\.[^/.]+)?}.phones")
    params:
        language=datasets.get_transcript_language,
        text=datasets.get_task_text,
        lexicons=datasets.format_lexicon_options,
        files=datasets.digest_lexicons_and_text,
        code=track_code(LOCAL / "prepare_phones.py", DATA / "similar_phones.yaml", ESPEAK_PROGRAM),
    log: "exp/{corpus}/log/prepare_phones/{dataset}{language_suffix}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {LOCAL:q}/prepare_phones.py --language {params.language:q} {params.lexicons:q} "
        "--task-text {params.text:q} --similar-phones {DATA:q}/similar_phones.yaml "
        "--log {log:q} {input.data:q} {output:q}"
