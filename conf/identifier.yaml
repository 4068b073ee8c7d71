# The system of `phonolid train`, as an experiment. To define your own, copy this file, keep `study` and
# the keys that you change, and run with `--config experiment=conf/yours.yaml`.
study: identifier
task: eleven_languages   # one of the corpus's tasks
languages: []            # a subset of the task's languages; an empty list selects all
recognisers: []          # recogniser files; an empty list selects the package's embedded network
neural: none             # tiny, base, small or a directory of weights adds Whisper's encoder as a subsystem
durations: [10, 20, 45]  # trial durations in seconds; single utterances are always scored too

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

# For `recognisers`, which trains the package's embedded network.
network:
  width: 256
  epochs: [12, 22]       # epochs per round; each round continues from the previous one with a warm restart
  teacher: base          # Whisper's weights, as for `neural`
  rooms: 1200            # number of simulated room impulse responses

# For `universal`, which trains the package's universal phone recogniser, and for `universal_phone_error`.
universal:
  embedded_width: 256    # of the head on the embedded network
  embedded_epochs: 4
  whisper_width: 192     # of the head on Whisper
  whisper_epochs: 3
  max_minutes: 30        # of each language
  weights: base          # Whisper's weights, as for `neural`
  tested_model: package  # or a file that `universal` wrote

# For `ready`, which builds the pretrained model on the package's embedded network.
# `unheard` and `background` name datasets of the corpus. Neither may contain the test tasks' languages.
ready:
  unheard: tuning              # calibration data, in languages that the network was not trained on
  background: [multi, fleurs]  # training data of the background model
  weights: base                # Whisper's weights, as for `neural`
