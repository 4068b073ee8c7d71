# The system of `phonolid train`, as an experiment. For one of your own, copy this file, keep `study` and
# whatever you change, and run with `--config experiment=conf/yours.yaml`.
study: identifier
task: eleven_languages   # one of the corpus's tasks
languages: []            # some of the task's; none means all
recognisers: []          # files of recognisers; none means the ones that the package ships
neural: none             # or tiny, base or small, or a folder of Whisper's weights, to add that stream
durations: [10, 20, 45]  # seconds; utterances are always scored too

systems:
  vector: {method: vector, back_end: fusion, conditions: {beyond the papers: {}}}

tables:
  run_vector: {title: The vector system, rows: {vector}}
  run_sample: {title: The vector system, task: public_sample, languages: [], rows: {vector}}

export:
  rows: {vector}

# For `run_sample`: 100 Common Voice clips in each of 40 languages (CC0).
sample:
  address: https://github.com/omnilingo/rsample-100-cv-corpus-6.1-2020-12-11
  commit: 6785f863fec9770151abfe50a5e3e3787fd20ba2
  languages: [fr, en, de, es, ja, zh-CN, ta, fa, hi, vi]

# For `recognisers`, which builds the ones that the package ships.
network:
  width: 256
  epochs: [12, 22]       # of each round; a later one starts from the last, with its learning rate high again
  teacher: base          # Whisper's weights, as for `neural`
  rooms: 1200

# For `ready`, which works with the shipped recognisers. These name sets of the corpus.
ready:
  unheard: tuning              # languages that the network never heard, to calibrate on
  background: [multi, fleurs]  # to learn how languages differ. Both must be free of the tests' languages
  weights: base                # Whisper's
