"""Neural phone recognisers, for `acoustic_model: embedded` or `whisper`. Their names are:

universal          over one IPA inventory for all languages
en, ko, ...        language-dependent (LD)
LI                 language-independent: over units clustered from the LD recognisers' phones
TASK.eu            the universal recogniser, restricted to the phones of one language of a task
"""

from phonolid_recipe.rules import neural


rule compute_posteriors:
    """Run the network once on each utterance, for all of its recognisers and for every system."""
    input: "exp/{corpus}/data/{dataset}"
    output: directory("exp/{corpus}/01_posteriors/{dataset}{variant}{shard}")
    params:
        network=bind_setting("acoustic_model"),
        shard=format_shard_option,
        code=track_code(STEPS / "01_posteriors.py"),
    log: "exp/{corpus}/log/compute_posteriors/{dataset}{variant}{shard}.log"
    threads: 8
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/01_posteriors.py --network {params.network} {params.shard} {ALLOW_COMMANDS} "
        "--jobs {threads} --log {log:q} {input:q} {output:q}"


rule map_recogniser:
    """Select one of the network's recognisers, or restrict the universal one to a language's phones."""
    input: neural.get_inventory_data
    output: directory("exp/{corpus}/02_neural/{recogniser}{variant}")
    params:
        network=bind_setting("acoustic_model"),
        source_name=neural.get_source_name,
        scale=bind_setting("posterior_scale"),
        code=track_code(STEPS / "02_map_recogniser.py"),
    log: "exp/{corpus}/log/map_recogniser/{recogniser}{variant}.log"
    threads: 1
    resources: mem_mb=2000
    shell:
        "{PYTHON} {STEPS:q}/02_map_recogniser.py --network {params.network} --name {params.source_name:q} "
        "--phones {input:q} --scale {params.scale} --log {log:q} {output:q}"
