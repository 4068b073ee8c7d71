"""GMM-HMM phone recognisers. A recogniser's name says how it was trained:

en                 language-dependent (LD): on the corpus's dataset of that name
LI                 language-independent: over units clustered from the LD recognisers' phones
en.semi_tied       with semi-tied covariances, starting from en.rotation
en.mmi             en.semi_tied, then trained discriminatively
en.TASK.adapted    adapted to a task's speech without transcripts
TASK.eu            on one language of a task, from a flat start
TASK.eu.map        on one language of a task, by MAP adaptation of the corpus's `adapt_from`
"""

from phonolid_recipe.rules import datasets, decoding, hmm


rule train_hmm:
    """Train a recogniser from a flat start, or continue from `previous`."""
    input:
        unpack(hmm.get_initial_inputs),
        data=hmm.get_training_data,
        features=hmm.get_training_features,
    output: directory("exp/{corpus}/02_hmm/{recogniser}{variant}{pass_suffix}")
    wildcard_constraints:
        recogniser=r"[^/+@.]+(\.(?!(units|rotation|mmi)\b)[^/+@.]+)?",  # other rules make the excluded names
    params:
        mixtures=bind_setting("hmm.mixtures"),
        seed=bind_setting("hmm.seed"),
        pass_count=hmm.count_passes,
        code=track_code(STEPS / "02_train_hmm.py"),
    log: "exp/{corpus}/log/train_hmm/{recogniser}{variant}{pass_suffix}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_train_hmm.py --mixtures {params.mixtures} --seed {params.seed} "
        "--passes {params.pass_count} --previous {input.previous:q} --statistics {input.statistics:q} "
        "--features {input.features:q} --log {log:q} {input.data:q} {output:q}"


rule accumulate_statistics:
    """Accumulate one shard's statistics for one training pass."""
    input:
        previous="exp/{corpus}/02_hmm/{recogniser}{variant}{pass_suffix}",
        data=hmm.get_training_data,
        features=hmm.get_training_features,
    output: directory(r"exp/{corpus}/02_hmm/{recogniser}{variant}{pass_suffix}{shard,@\d+of\d+}")
    params:
        mixtures=bind_setting("hmm.mixtures"),
        pass_index=hmm.count_passes,
        shard=format_shard_option,
        code=track_code(STEPS / "02_train_hmm.py"),
    log: "exp/{corpus}/log/accumulate_statistics/{recogniser}{variant}{pass_suffix}{shard}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_train_hmm.py --mixtures {params.mixtures} --accumulate {params.pass_index} "
        "{params.shard} --previous {input.previous:q} --features {input.features:q} "
        "--log {log:q} {input.data:q} {output:q}"


rule cluster_phones:
    """Cluster the LD phones into language-independent units, and relabel the LD training data with them."""
    input: hmm.get_ld_directories
    output: directory("exp/{corpus}/02_hmm/LI.units{variant}")
    params:
        unit_count=bind_setting("li.units"),
        recognisers=hmm.format_ld_options,
        code=track_code(STEPS / "02_cluster_phones.py"),
    log: "exp/{corpus}/log/cluster_phones/LI{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_cluster_phones.py --units {params.unit_count} {params.recognisers:q} "
        "--log {log:q} {output:q}"


rule tie_covariances:
    """Estimate the feature transform under which diagonal Gaussians fit best."""
    input:
        model=hmm.get_plain_model,
        data="exp/{corpus}/data/{dataset}.phones",
        features=datasets.get_features,
    output: directory("exp/{corpus}/02_hmm/{dataset}.rotation{variant}")
    params: code=track_code(STEPS / "02_tie_covariances.py")
    log: "exp/{corpus}/log/tie_covariances/{dataset}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_tie_covariances.py --features {input.features:q} "
        "--log {log:q} {input.model:q} {input.data:q} {output:q}"


rule train_mmi:
    """Re-estimate the means by maximum mutual information."""
    input:
        model=hmm.get_semi_tied_model,
        data="exp/{corpus}/data/{dataset}.phones",
        features=datasets.get_features,
    output: directory("exp/{corpus}/02_hmm/{dataset}.mmi{variant}")
    params: code=track_code(STEPS / "02_train_mmi.py")
    log: "exp/{corpus}/log/train_mmi/{dataset}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_train_mmi.py --features {input.features:q} "
        "--log {log:q} {input.model:q} {input.data:q} {output:q}"


rule adapt_hmm:
    """Train a recogniser for a language with little speech, by MAP adaptation of another's nearest phones."""
    input:
        model=hmm.get_prior_model,
        data=datasets.get_language_phones,
        shared_data=hmm.get_shared_adaptation_data,
        features=datasets.get_task_features,
    output: directory("exp/{corpus}/02_hmm/{task}.{language}.map{variant}")
    params:
        relevance=bind_setting("adaptation.relevance"),
        pass_count=bind_setting("adaptation.passes"),
        code=track_code(STEPS / "02_adapt_hmm.py", DATA / "similar_phones.yaml"),
    log: "exp/{corpus}/log/adapt_hmm/{task}.{language}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_adapt_hmm.py --relevance {params.relevance} --passes {params.pass_count} "
        "--together-with {input.shared_data:q} --similar-phones {DATA:q}/similar_phones.yaml "
        "--features {input.features:q} --log {log:q} {input.model:q} {input.data:q} {output:q}"


rule adapt_unsupervised:
    """Adapt a recogniser to a task's speech, with its own decoding as the transcripts."""
    input:
        decodings=decoding.get_unadapted_decodings,
        data=task_data,
        features=datasets.get_task_features,
    output: directory("exp/{corpus}/02_hmm/{dataset}.{task}.adapted{variant}")
    params:
        relevance=bind_setting("adaptation.relevance"),
        pass_count=bind_setting("adaptation.passes"),
        languages=languages,
        code=track_code(STEPS / "02_adapt_unsupervised.py"),
    log: "exp/{corpus}/log/adapt_unsupervised/{dataset}.{task}{variant}.log"
    threads: 1
    resources: mem_mb=4000
    shell:
        "{PYTHON} {STEPS:q}/02_adapt_unsupervised.py --relevance {params.relevance} --passes {params.pass_count} "
        "--language {params.languages:q} --decodings {input.decodings:q} --features {input.features:q} "
        "--log {log:q} {input.data:q} {output:q}"
