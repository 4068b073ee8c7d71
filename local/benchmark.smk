from phonolid_recipe.rules import speed


rule benchmark:
    """Time phonolid against Kaldi and Whisper. The first recogniser must be named after a language of the task."""
    input:
        training_data=speed.get_training_data,
        test_data=speed.get_test_data,
        models=f"{RESULTS}/models/eleven_languages",
        sentences=speed.get_sentence_data,
        pdphm=speed.get_pdphm_inputs,
    output: directory("exp/benchmark")
    params:
        frame_step=speed.get_frame_step,
        beam=speed.get_beam,
        pdphm=speed.format_pdphm_arguments,
        code=LIBRARY_DIGEST,  # it also times other scripts and the `phonolid` command, in subprocesses
    log: f"{EXP}/log/benchmark.log"
    threads: 1024  # reserves every core, so that no other job runs at the same time
    resources: mem_mb=8000
    shell:
        "{PYTHON} {LOCAL:q}/benchmark/benchmark.py --frame-step {params.frame_step} --beam {params.beam} "
        "--sentences {input.sentences:q} --jobs {threads} --pprlm {input.models:q}/PPRLM-plain.phonolid "
        "--pdphm={params.pdphm:q} --log {log:q} {input.training_data:q} {input.test_data:q} {output} "
        "&& cat {output}/speed.md"
