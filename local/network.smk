"""The embedded network, whose recognisers the package ships."""

from phonolid_recipe.rules import eleven_languages, network


rule make_distillation_targets:
    """Label every frame of the training speech with its phone and with the output of Whisper's encoder."""
    input:
        network.get_ld_directories,
        li_units=eleven_languages.get_li_units,
        features=network.get_ld_features,
        untranscribed_data=network.get_untranscribed_data,
    output: directory(f"{EXP}/02_network/{EXPERIMENT}dataset")
    params:
        recognisers=network.format_ld_options,
        teacher=network.get_teacher_weights,
        files=network.digest_teacher_weights,
        code=track_code(STEPS / "02_make_distillation_targets.py"),
    log: f"{EXP}/log/make_distillation_targets/{EXPERIMENT}targets.log"
    threads: 8
    resources: mem_mb=6000
    shell:
        "{PYTHON} {STEPS:q}/02_make_distillation_targets.py {params.recognisers:q} --teacher {params.teacher:q} "
        "--more-speech {input.untranscribed_data:q} --features {input.features:q} {ALLOW_COMMANDS} --jobs {threads} "
        "--log {log:q} {input.li_units:q} {output:q}"


rule make_rir_noise_bank:
    """Simulate room impulse responses and analyse noise recordings, for data augmentation."""
    output: directory(f"{EXP}/02_network/{EXPERIMENT}scenes")
    params:
        room_count=network.get_room_count,
        noises=network.find_noise_files,
        files=network.digest_noise_files,
        code=track_code(STEPS / "02_make_rir_noise_bank.py"),
    log: f"{EXP}/log/make_rir_noise_bank/{EXPERIMENT}bank.log"
    threads: 1
    resources: mem_mb=2000
    shell:
        "{PYTHON} {STEPS:q}/02_make_rir_noise_bank.py --rooms {params.room_count} --noises {params.noises:q} "
        "--log {log:q} {output:q}"


rule train_network:
    """Train one network for all recognisers. The checkpoint is not an output, which Snakemake deletes after a kill."""
    input:
        distillation_targets=rules.make_distillation_targets.output,
        rir_noise_bank=rules.make_rir_noise_bank.output,
        previous=network.get_previous_round,
    output: directory(network.get_round_directory(r"{round_index,\d+}"))
    params:
        width=network.get_width,
        epoch_count=network.get_epoch_count,
        code=track_code(STEPS / "02_train_network.py"),
    log: f"{EXP}/log/train_network/{EXPERIMENT}" + "round{round_index}.log"
    threads: 8
    resources: mem_mb=6000
    shell:
        "{PYTHON} {STEPS:q}/02_train_network.py --width {params.width} --epochs {params.epoch_count} "
        "--start {input.previous:q} --seed {wildcards.round_index} --jobs {threads} --checkpoint {output:q}.checkpoint "
        "--log {log:q} {input.distillation_targets:q} {input.rir_noise_bank:q} {output:q}"


rule recognisers:
    """Copy the last round's network to the results directory."""
    input: network.get_last_round
    output: f"{RESULTS}/recognisers.phonolid"
    localrule: True
    shell: "cp {input:q}/recognisers.phonolid {output:q}"
