# The tuning of the neural recognisers' settings, on languages that are in neither study's test.
# snakemake lattices --config corpus=commonvoice root=PATH experiment=conf/neural_tuning.yaml
study: eleven_languages
task: tuning
acoustic_model: embedded
durations: [10]

tables:
  lattices:
    title: PPRLM on best paths and on lattices
    layout: by_system
    conditions:
      best path: {}
      best path, pool 40: {ngram: {pool_weight: 40}}
      lattices: {ngram: {counts: lattice}}
      lattices, pool 40: {ngram: {counts: lattice, pool_weight: 40}}
      lattices, pool 10: {ngram: {counts: lattice, pool_weight: 10}}
    rows:
      product: {like: LD+LI, decoders: [LD, LI, universal]}
      lda: {like: LD+LI, decoders: [LD, LI, universal], back_end: lda}
      fusion: {like: LD+LI, decoders: [LD, LI, universal], back_end: fusion}
