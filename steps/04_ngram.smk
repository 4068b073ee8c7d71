"""Phone n-grams and their scores."""

from phonolid_recipe.rules import datasets, methods, text_ngrams


rule train_ngrams_from_audio:
    """PPRLM, for one recogniser: train each language's n-gram on its decoding, and score the utterances."""
    input:
        decodings=decodings,
        features=methods.get_lattice_features,
        data=task_data,
    output: directory("exp/{corpus}/04_ngram/{recogniser}/{task}{variant}")
    params:
        order=bind_setting("ngram.order"),
        pool_weight=bind_setting("ngram.pool_weight"),
        speaker_discount=bind_setting("ngram.speaker_discount"),
        style=bind_setting("style"),
        speaker_share=bind_setting("speaker_share"),
        lattice=methods.format_lattice_option,
        held_out=methods.format_held_out_option,
        sequences=text_ngrams.format_sequence_options,
        languages=languages,
        code=track_code(STEPS / "04_ngram_from_audio.py"),
    log: "exp/{corpus}/log/train_ngrams_from_audio/{recogniser}.{task}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/04_ngram_from_audio.py --order {params.order} {params.sequences} "
        "--pool-weight {params.pool_weight} --speaker-discount {params.speaker_discount} --style {params.style} "
        "--speaker-share {params.speaker_share} {params.held_out} --language {params.languages:q} "
        "{params.lattice} --features {input.features:q} "
        "--decodings {input.decodings:q} --log {log:q} {input.data:q} {output:q}"


rule train_ngram_from_text:
    """Train one language's n-gram on its transcripts, or on text from the test domain."""
    input: datasets.get_language_phones
    output: directory("exp/{corpus}/04_ngram/{task}.{language}.text{variant}")
    params:
        order=bind_setting("ngram.order"),
        source=bind_setting("source"),
        sequences=text_ngrams.format_sequence_options,
        code=track_code(STEPS / "04_ngram_from_text.py"),
    log: "exp/{corpus}/log/train_ngram_from_text/{task}.{language}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/04_ngram_from_text.py --order {params.order} {params.sequences} --source {params.source} "
        "--log {log:q} {input:q} {output:q}"


rule score_phone_sequences:
    """PD+PhM, for one language: score its recogniser's phone-loop decoding with its text n-gram."""
    input:
        decodings=decodings,
        ngram=methods.get_recogniser_text_ngram,
        data=task_data,
    output: directory("exp/{corpus}/04_ngram/{recogniser}/{task}.text{variant}")
    params:
        language=methods.get_recogniser_language,
        languages=languages,
        code=track_code(STEPS / "04_score_strings.py"),
    log: "exp/{corpus}/log/score_phone_sequences/{recogniser}.{task}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/04_score_strings.py --language {params.language:q} --among {params.languages:q} "
        "--decodings {input.decodings:q} --log {log:q} {input.ngram:q} {input.data:q} {output:q}"
