from phonolid_recipe.rules import datasets


rule extract_features:
    """Compute MFCC with Δ and ΔΔ."""
    input: "exp/{corpus}/data/{dataset}"
    output: directory("exp/{corpus}/01_features/{dataset}{variant}{shard}")
    params:
        sample_rate=datasets.get_feature_sample_rate,
        dimension=bind_setting("features.dimension"),
        shard=format_shard_option,
        code=track_code(STEPS / "01_features.py"),
    log: "exp/{corpus}/log/extract_features/{dataset}{variant}{shard}.log"
    threads: 1
    resources: mem_mb=2000
    shell:
        "{PYTHON} {STEPS:q}/01_features.py --rate {params.sample_rate} --dimension {params.dimension} {params.shard} "
        "{ALLOW_COMMANDS} --log {log:q} {input:q} {output:q}"
