"""`phonolid identify` on a large corpus, as shards that can run on a cluster."""

from phonolid_recipe.rules import identify


rule identify_shard:
    """Identify one shard. A killed job continues from its checkpoint, which Snakemake must not treat as an output."""
    input: identify.list_prepared_inputs
    output: directory(f"{identify.get_output_directory()}/shard{{shard}}")
    params:
        arguments=identify.format_arguments,
        shard=format_shard_option,
        digest=identify.digest_inputs,
        code=track_code(LOCAL / "identify_shard.py"),
    log: f"{identify.get_output_directory()}/log/shard{{shard}}.log"
    threads: identify.get_thread_count()
    resources: mem_mb=4000
    shell:
        "{PYTHON} {LOCAL:q}/identify_shard.py {params.shard} --digest {params.digest}{params.code} "
        "--arguments={params.arguments:q} --jobs {threads} --log {log:q} {output:q}"


rule identify:
    """Merge the shards' results."""
    input: identify.list_shard_directories
    output: f"{identify.get_output_directory()}/results.jsonl"
    params: code=track_code(LOCAL / "merge_results.py")
    log: f"{identify.get_output_directory()}/log/merge.log"
    localrule: True
    shell: "{PYTHON} {LOCAL:q}/merge_results.py --log {log:q} {input:q} {output:q}"
