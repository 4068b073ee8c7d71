# The Basque–Spanish study. For an experiment of your own, copy this file, keep `study` and whatever
# you change, and run with `--config experiment=conf/yours.yaml`.
study: basque_spanish
task: basque_spanish     # one of the corpus's tasks

features:
  rate: 16000
  dimension: 38

hmm:
  mixtures: 32           # the most Gaussians in a state
  seed: 0                # of the directions in which they are split

adaptation:              # MAP from the corpus's `adapt_from`, where it has `little_speech`
  relevance: 10          # frames that move a Gaussian half way
  passes: 2
  prior: mmi             # how that recogniser is trained: plain, semi_tied, or semi-tied and then mmi
  shared: true           # a phone that both languages have learns from both

decoding:
  frame_step: 1          # score every frame; 2 scores every second one and interpolates
  beam: 34               # PDPhM's, in nats; times the square root of the n-gram's weight, and 0.6 with phones or 0.82 with sequences
  weight: 8              # of PDPhM's n-gram against the acoustics
  phone_bonus: 0.85      # nats off each phone's cost, or so heavy a weight would drop a third of them

ngram:
  order: 3
  pool_weight: 120       # PPRLM's smoothing toward both languages' model; n-grams from text are Witten–Bell
  speaker_discount: 0.3  # PPRLM counts one speaker's n utterances as n ** (1 − this)

sequences:               # Algorithm 1; the paper gives neither number
  longest: 4             # N
  fewest:                # MIN, for each kind of corpus that trains an n-gram
    generic: 10
    specific: 50
    decoded: 10

durations: [10, 20]      # seconds; utterances are always scored too
seeds: []                # train again with these too, and show the spread: [0, 1, 2]

# A system is a set of settings, or is `like` another but for some. docs/experiments.md lists the keys.
systems:
  PD+PhM:
    method: pd_phm
    back_end: bias
    published: true
    conditions:          # a cell each; `specific` ones need the corpus's `text`
      generic/phone: {source: generic, units: phone}
      generic/sequence: {source: generic, units: sequence}
      specific/phone: {source: specific, units: phone}
      specific/sequence: {source: specific, units: sequence}
  PDPhM: {like: PD+PhM, method: pdphm}
  PDPhM as published: {like: PDPhM, published: true, decoding: {weight: 1, phone_bonus: 0}}
  PPRLM:
    method: pprlm
    decoders: [own]
    source: held_out
    back_end: bias
    conditions: {generic/phone: {units: phone}, generic/sequence: {units: sequence}}
  PPRLM as published: {like: PPRLM, published: true, ngram: {pool_weight: 0, speaker_discount: 0}}
  PD+PhM without bias removal: {like: PD+PhM, back_end: normalised}
  PDPhM without bias removal: {like: PDPhM, back_end: normalised}
  PPRLM without bias removal: {like: PPRLM, back_end: normalised}

# Each table is a target. A row names a system, or is `like` one.
tables:
  table1:
    title: Basque against Spanish
    layout: table1
    rows:
      PD+PhM:
      PDPhM:
      PDPhM as published:
      PPRLM:
      PPRLM as published:
      PD+PhM without bias removal:
      PDPhM without bias removal:
      PPRLM without bias removal:
  run_pprlm_eu_es:
    title: PPRLM
    rows: {PPRLM, PPRLM as published, PPRLM without bias removal}
  run_pd_phm:
    title: PD+PhM
    rows: {PD+PhM, PD+PhM without bias removal}
  run_pdphm:
    title: PDPhM
    rows: {PDPhM, PDPhM as published, PDPhM without bias removal}
  flat_start:
    title: Adapted recognisers against a flat start
    layout: by_system
    conditions:
      "{source}/phone, adapted from {adapt_from}": {source: best, start: adapted}
      "{source}/phone, flat start": {source: best, start: flat}
    rows:
      PD+PhM:
      PDPhM:
      PPRLM:
        conditions:
          "generic/phone, adapted from {adapt_from}": {start: adapted}
          "generic/phone, flat start": {start: flat}

export:
  rows: {PD+PhM, PDPhM, PPRLM}
