# The eleven-language study. For an experiment of your own, copy this file, keep `study` and whatever
# you change, and run with `--config experiment=conf/yours.yaml`.
study: eleven_languages
task: eleven_languages   # one of the corpus's tasks
languages: []            # some of the task's; none means all
recognisers: []          # some of the corpus's; none means all

features:
  rate: 16000            # the paper has 8000: see conf/telephone_band.yaml
  dimension: 39

hmm:
  mixtures: 32           # the most Gaussians in a state
  seed: 0                # of the directions in which they are split

decoding:
  frame_step: 2          # score every second frame and interpolate; 1 scores them all
  bigram_beam: 20        # for `decoders`, in nats; times 0.6 and the square root of the bigram's weight

ngram:
  order: 2
  pool_weight: 120       # phones' worth of smoothing toward all languages' model; 0 is plain Witten–Bell
  speaker_discount: 0.3  # one speaker's n utterances count as n ** (1 − this); 0 counts them all

li:                      # the language-independent recogniser
  units: 90
  sizes: [20, 40, 60, 80, 90]   # for `figure5`

adaptation:              # unsupervised MAP, for `lda`
  relevance: 200         # frames that move a Gaussian half way
  passes: 1

durations: [10, 20, 45]                 # seconds; utterances are always scored too
curve_durations: [10, 15, 20, 30, 45]   # for `figure3` and `figure4`
seeds: []                               # train again with these too, and show the spread: [0, 1, 2]

# A system is a set of settings, or is `like` another but for some. docs/experiments.md lists the keys.
# A name that begins with LD gets the number of language-dependent recognisers: 4LD.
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

# Each table is a target. A row names a system, or is `like` one; each condition is a cell of it.
tables:
  run_pprlm:
    title: PPRLM
    rows: {PPRLM, PPRLM as published, PPRLM with bias removal}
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
