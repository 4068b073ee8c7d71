from phonolid_recipe.rules import datasets, decoding, hmm


rule decode:
    """Decode timed phones with a phone loop."""
    input:
        unpack(decoding.get_tuning_inputs),
        model=hmm.get_model,
        data=decoding.get_data_to_decode,
        features=datasets.get_task_features,
    output: directory("exp/{corpus}/03_decode/{recogniser}/{task}{variant}{shard}")
    params:
        frame_step=bind_setting("decoding.frame_step"),
        bigram=decoding.format_bigram_option,
        shard=format_shard_option,
        code=track_code(STEPS / "03_decode.py"),
    log: "exp/{corpus}/log/decode/{recogniser}.{task}{variant}{shard}.log"
    threads: 1
    resources: mem_mb=2000
    shell:
        "{PYTHON} {STEPS:q}/03_decode.py --frame-step {params.frame_step} {params.bigram} {params.shard} "
        "--tune-on {input.tuning_data:q} --tune-features {input.tuning_features:q} --features {input.features:q} "
        "--log {log:q} {input.model:q} {input.data:q} {output:q}"


rule decode_constrained:
    """PDPhM: decode with each language's recogniser under that language's n-gram."""
    input:
        decoding.get_language_decoder_directories,
        data=task_data,
        features=datasets.get_task_features,
    output: directory("exp/{corpus}/03_decode/{task}.constrained{variant}{shard}")
    params:
        languages=decoding.format_language_options,
        search=decoding.format_search_options,
        shard=format_shard_option,
        code=track_code(STEPS / "03_decode_constrained.py"),
    log: "exp/{corpus}/log/decode_constrained/{task}{variant}{shard}.log"
    threads: decoding.get_search_thread_count
    resources: mem_mb=2000
    shell:
        "{PYTHON} {STEPS:q}/03_decode_constrained.py {params.languages:q} {params.search} {params.shard} "
        "--jobs {threads} --features {input.features:q} --log {log:q} {input.data:q} {output:q}"
