# The Basque–Spanish study. To define your own experiment, copy this file, keep `study` and the
# keys that you change, and run with `--config experiment=conf/yours.yaml`.
study: basque_spanish
task: basque_spanish     # one of the corpus's tasks

acoustic_model: gmm      # gmm trains recognisers on the corpus; embedded and whisper are pretrained networks
posterior_scale: 12      # the factor that gives a network's log posteriors the range of GMM log-likelihoods

features:
  rate: 16000
  dimension: 38

hmm:
  mixtures: 32           # maximum number of Gaussians per state
  seed: 0                # random seed for splitting Gaussians

adaptation:              # MAP adaptation of the corpus's `adapt_from` recogniser, if it sets `little_speech`
  relevance: 10          # relevance factor: the frame count at which the data and the prior have equal weight
  passes: 2
  prior: mmi             # how the prior recogniser is trained: plain, semi_tied, or mmi (semi-tied, then MMI)
  shared: true           # pool the statistics of the phones that both languages have

decoding:
  frame_step: 1          # 1 scores every frame; 2 scores every second frame and interpolates
  beam: 34               # PDPhM's beam in nats, scaled by sqrt(weight) and by 0.6 (phones) or 0.82 (sequences)
  weight: 8              # PDPhM's language model weight
  phone_bonus: 0.85      # phone insertion bonus in nats; without it, this weight deletes a third of the phones

ngram:
  order: 3
  pool_weight: 120       # PPRLM's smoothing toward the pooled model, in phones; text n-grams use Witten–Bell
  speaker_discount: 0.3  # PPRLM counts a speaker's n utterances as n ** (1 − speaker_discount)

sequences:               # parameters of Algorithm 1, whose values the paper does not give
  longest: 4             # N: maximum length of a sequence unit, in phones
  fewest:                # MIN: minimum count of a sequence unit, for each type of n-gram training data
    generic: 10
    specific: 50
    decoded: 10

durations: [10, 20]      # trial durations in seconds; single utterances are always scored too
seeds: []                # also train with these seeds, such as [0, 1, 2], and report the range

# A system is a set of settings. With `like`, it inherits another system's. docs/experiments.md lists the keys.
systems:
  PD+PhM:
    method: pd_phm
    back_end: bias
    published: true
    conditions:          # one table cell per condition; `specific` needs the corpus's `text`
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
  # A table has an `optional` system only if the corpus lists its acoustic model under `neural_rows`.
  PD+PhM, embedded: {like: PD+PhM, <<: &embedded {optional: true, acoustic_model: embedded}}
  PDPhM, embedded: {like: PDPhM, <<: *embedded}
  PPRLM, embedded: {like: PPRLM, <<: *embedded}
  PD+PhM, whisper: {like: PD+PhM, <<: &whisper {optional: true, acoustic_model: whisper}}
  PDPhM, whisper: {like: PDPhM, <<: *whisper}
  PPRLM, whisper: {like: PPRLM, <<: *whisper}

# Each table is a target. A row names a system, or inherits from one with `like`.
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
      PD+PhM, embedded:
      PDPhM, embedded:
      PPRLM, embedded:
      PD+PhM, whisper:
      PDPhM, whisper:
      PPRLM, whisper:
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

# The target `language_pairs` runs these rows on each pair, and pools the trials.
language_pairs:
  rows: {PD+PhM, PDPhM, PPRLM, PD+PhM without bias removal, PDPhM without bias removal, PPRLM without bias removal}
  pairs:                 # by task
    basque_spanish: [[eu, es]]
    eleven_languages:
      - [es, fr]         # Romance
      - [de, en]         # West Germanic
      - [fa, hi]         # Indo-Iranian
      - [en, fr]         # Indo-European, from different branches
      - [de, fr]
      - [es, fa]
      - [hi, ta]         # unrelated, but from the same area
      - [vi, zh-CN]
      - [ko, zh-CN]
      - [ko, ta]         # unrelated
      - [en, vi]
  comparisons:           # the paper's conclusions: the cell that each predicts to be worse, and the better one
    With generic models, PPRLM is better than PD+PhM:
      {worse: [PD+PhM, generic/phone], better: [PPRLM, generic/phone]}
    With generic models, PPRLM is better than PDPhM:
      {worse: [PDPhM, generic/phone], better: [PPRLM, generic/phone]}
    With generic phones, PD+PhM is better than PDPhM:
      {worse: [PDPhM, generic/phone], better: [PD+PhM, generic/phone]}
    Specific text improves PD+PhM with phones:
      {worse: [PD+PhM, generic/phone], better: [PD+PhM, specific/phone]}
    Specific text improves PDPhM with phones:
      {worse: [PDPhM, generic/phone], better: [PDPhM, specific/phone]}
    Specific text improves PDPhM with sequences:
      {worse: [PDPhM, generic/sequence], better: [PDPhM, specific/sequence]}
    With specific phones, PDPhM is better than PD+PhM:
      {worse: [PD+PhM, specific/phone], better: [PDPhM, specific/phone]}
    Sequences improve PDPhM with generic text:
      {worse: [PDPhM, generic/phone], better: [PDPhM, generic/sequence]}
    Sequences improve PDPhM with specific text:
      {worse: [PDPhM, specific/phone], better: [PDPhM, specific/sequence]}
    Sequences degrade PD+PhM with specific text:
      {worse: [PD+PhM, specific/sequence], better: [PD+PhM, specific/phone]}
    Sequences degrade PPRLM:
      {worse: [PPRLM, generic/sequence], better: [PPRLM, generic/phone]}
    PDPhM with specific sequences is better than PPRLM:
      {worse: [PPRLM, generic/phone], better: [PDPhM, specific/sequence]}
    Bias removal improves PD+PhM:
      {worse: [PD+PhM without bias removal, specific/phone], better: [PD+PhM, specific/phone]}
    Bias removal improves PDPhM:
      {worse: [PDPhM without bias removal, specific/phone], better: [PDPhM, specific/phone]}
    Bias removal improves PPRLM:
      {worse: [PPRLM without bias removal, generic/phone], better: [PPRLM, generic/phone]}

export:
  rows: {PD+PhM, PDPhM, PPRLM}
