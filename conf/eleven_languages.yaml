# The eleven-language study. To define your own experiment, copy this file, keep `study` and the
# keys that you change, and run with `--config experiment=conf/yours.yaml`.
study: eleven_languages
task: eleven_languages   # one of the corpus's tasks
languages: []            # a subset of the task's languages; an empty list selects all
recognisers: []          # a subset of the corpus's recognisers; an empty list selects all

acoustic_model: gmm      # gmm trains recognisers on the corpus; embedded and whisper are pretrained networks
posterior_scale: 12      # the factor that gives a network's log posteriors the range of GMM log-likelihoods

features:
  rate: 16000            # sample rate in Hz; the paper uses 8000: see conf/telephone_band.yaml
  dimension: 39

hmm:
  mixtures: 32           # maximum number of Gaussians per state
  seed: 0                # random seed for splitting Gaussians

decoding:
  frame_step: 2          # 2 scores every second frame and interpolates; 1 scores every frame
  bigram_beam: 20        # beam in nats with `loop: bigram`, scaled by 0.6 and by sqrt(bigram weight)

ngram:
  order: 2
  pool_weight: 120       # smoothing toward the pooled model of all languages, in phones; 0 is plain Witten–Bell
  speaker_discount: 0.3  # a speaker's n utterances count as n ** (1 − speaker_discount); 0 disables this
  counts: best_path      # best_path, or lattice for expected counts over all paths of the phone loop
  lattice_scale: 0.1     # the acoustic scale of those paths' posteriors

li:                      # the language-independent recogniser
  units: 90
  sizes: [20, 40, 60, 80, 90]   # for `figure5`

adaptation:              # unsupervised MAP adaptation, for `lda`
  relevance: 200         # relevance factor: the frame count at which the data and the prior have equal weight
  passes: 1

durations: [10, 20, 45]                 # trial durations in seconds; single utterances are always scored too
curve_durations: [10, 15, 20, 30, 45]   # for `figure3` and `figure4`
seeds: []                               # also train with these seeds, such as [0, 1, 2], and report the range

# A system is a set of settings. With `like`, it inherits another system's. docs/experiments.md lists the keys.
# In the results, a name that starts with LD is prefixed with the number of language-dependent recognisers: 4LD.
systems:
  PPRLM: {method: pprlm, decoders: [LD], source: decoded, units: phone, back_end: product}
  PPRLM as published: {like: PPRLM, <<: &paper {published: true, ngram: {pool_weight: 0, speaker_discount: 0}}}
  PPRLM with bias removal: {like: PPRLM, back_end: bias}
  LD: {like: PPRLM}
  LD as published: {like: LD, <<: *paper}
  LI: {like: PPRLM, decoders: [LI]}
  LI as published: {like: LI, <<: *paper}
  LD+LI: {like: PPRLM, decoders: [LD, LI]}
  LD+LI as published: {like: LD+LI, <<: *paper}
  # A table has an `optional` system only if the corpus lists its acoustic model under `neural_rows`.
  PPRLM, embedded: {like: PPRLM, optional: true, acoustic_model: embedded, decoders: [LD, LI, universal]}
  PPRLM, embedded, lattices, fusion: &lattices   # conf/neural_tuning.yaml chose these settings
    {like: "PPRLM, embedded", ngram: {counts: lattice, order: 2, pool_weight: 10}, back_end: fusion}
  PPRLM, whisper: {like: "PPRLM, embedded", acoustic_model: whisper}
  PPRLM, whisper, lattices, fusion: {<<: *lattices, acoustic_model: whisper}

# Each table is a target. A row names a system or inherits from one with `like`, and has one cell per condition.
tables:
  run_pprlm:
    title: PPRLM
    rows:
      PPRLM:
      PPRLM as published:
      PPRLM with bias removal:
      PPRLM, embedded:
      PPRLM, embedded, lattices, fusion:
      PPRLM, whisper:
      PPRLM, whisper, lattices, fusion:
  figure3:
    title: Language-dependent recognisers against a language-independent one
    layout: by_duration
    rows: {LD, LD as published, LI, LI as published}
  figure4:
    title: Adding the language-independent recogniser
    layout: by_duration
    rows: {LD, LD as published, LD+LI, LD+LI as published}
  figure5:
    title: The number of language-independent units
    layout: sweep
    rows:
      LI: &sizes {sweep: {li.units: li.sizes}, condition: "{} units"}
      LI as published: {<<: *sizes, published: true}
  decoders:
    title: Every subset of the recognisers
    layout: by_system
    conditions: {free loop: {}, phone bigram: {loop: bigram}}
    rows:
      LD+LI: {subsets: true}
  table2:
    title: The n-grams' training speech
    layout: table2
    conditions:
      all/75%: {speaker_share: 0.75}
      all/100%: {}
      spontaneous/75%: {style: spontaneous, speaker_share: 0.75}
      spontaneous/100%: {style: spontaneous}
      interpolated/75%: {style: interpolated, speaker_share: 0.75}
      interpolated/100%: {style: interpolated}
    rows: {LI, LI as published, LD+LI, LD+LI as published}
  lda:
    title: LDA and unsupervised adaptation
    layout: by_system
    conditions: &back_ends
      plain: {}
      lda: {back_end: lda}
      adapted: {adapted: true}
      adapted+lda: {adapted: true, back_end: lda}
    rows: {LD+LI, LD+LI as published}

export:
  rows: {PPRLM, PPRLM with bias removal, LI, LD+LI: {conditions: *back_ends}}

sweep: {system: PPRLM, ngram.order: [1, 2, 3]}
