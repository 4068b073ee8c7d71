# snakemake TARGET --profile profiles/slurm --config shards=50 ...
# Needs `pip install ".[slurm]"`, and the working directory, the corpus and the environment on a shared file system.
# Snakemake also applies profiles/default.
executor: slurm
jobs: 100
latency-wait: 60
default-resources:
  runtime: 720           # minutes
  # slurm_partition: batch
  # slurm_account: mine
