# Mozilla Common Voice: snakemake TARGET --config corpus=commonvoice root=PATH
#
# This file expects PATH to contain sample/<locale>/ (100 clips each), large/<locale>/ (two hours each) and text/.
# For a full download, which has <locale>/validated.tsv directly under PATH, set every `path` to `.`, and
# set `max_utterances` on every source: for example, 1000 per language for a task and 10000 for a recogniser.
title: Common Voice
folds: 5                 # speaker-disjoint cross-validation folds
neural_rows: [embedded, whisper]   # the networks of the tables' `optional` rows; whisper downloads its weights

tasks:
  eleven_languages:
    - {format: commonvoice, path: sample, languages: [fr, en, de, es, ja, ko, zh-CN, ta, fa, hi, vi]}
  basque_spanish:
    - {format: commonvoice, path: sample, languages: [eu, es]}
  tuning:                # development set, so that no setting is tuned on the two test tasks above
    - {format: commonvoice, path: sample, languages: [ar, cs, cv, id, lg, nl, sv-SE, th]}

recognisers:             # training data; the speakers of the tasks above are excluded
  en:
    - {format: commonvoice, path: large, languages: [en]}
  ko:
    - {format: commonvoice, path: large, languages: [ko]}
  zh-CN:
    - {format: commonvoice, path: large, languages: [zh-CN]}
  multi:
    - format: commonvoice
      path: sample
      languages: [ca, el, eo, et, fi, ga-IE, hu, ia, it, ka, ky, lt, pa-IN, pl, pt, ro, ru, sl, tr, tt, zh-HK]

# The Basque–Spanish study
text:                    # text from the test domain, one sentence per line
  eu: text/eu.txt
  es: text/es.txt
  de: text/de.txt        # these nine are for `language_pairs`
  en: text/en.txt
  fa: text/fa.txt
  fr: text/fr.txt
  hi: text/hi.txt
  ko: text/ko.txt
  ta: text/ta.txt
  vi: text/vi.txt
  zh-CN: text/zh-CN.txt
  nl: text/nl.txt        # these four are for conf/pdphm_tuning.yaml
  sv-SE: text/sv-SE.txt
  cs: text/cs.txt
  id: text/id.txt
little_speech: true      # only minutes per language, so use MAP adaptation instead of a flat start
adapt_from: multi

# Optional, and used only by the targets `recognisers` and `ready`.
# The speech is in Common Voice's layout and needs no transcripts.
more_speech:
  fleurs:                # without the languages of the tasks above
    - format: commonvoice
      path: fleurs
      languages: [af, as, ast, be, bg, bs, ca, ceb, ckb, da, el, et, ff, fi, fil, ga-IE, gl, gu, ha, he, hr, hu, hy,
                  ig, it, jv, ka, kam, kea, kk, kn, ky, lb, ln, lo, lt, luo, mi, mk, ml, mr, ms, my,
                  nb, ne, nso, ny, oc, om, or, pa-IN, pl, ps, pt, ro, ru, sd, sk, sl, sn, so, sr,
                  te, tg, tr, umb, ur, uz, wo, xh, zh-HK, zu]
  learners: [{format: commonvoice, path: learners}]   # speechocean762
  radio: [{format: commonvoice, path: radio}]         # Killkan
ready:                   # enrolled in the pretrained model, in addition to `tuning`, `multi` and `fleurs`
  - {format: commonvoice, path: sample, languages: [fr, en, de, es, ja, ko, zh-CN, ta, fa, hi, vi, eu]}
  - {format: commonvoice, path: large, languages: [en, ko, zh-CN], max_utterances: 200}
  - {format: commonvoice, path: learners, max_utterances: 100}
  - {format: commonvoice, path: radio, max_utterances: 200}
noises: "../noise/*/[123]-*"                          # ESC-10, without its test folds

# Optional, and used only by the target `universal`, which excludes the speakers and sentences of the tasks.
# ar, cv, eu, lg and th are left out, so that they test languages that the recogniser has not been trained on.
transcribed_speech:
  - {format: commonvoice, path: large, languages: [en, ko, zh-CN]}
  - format: commonvoice
    path: sample
    languages: [ca, el, eo, et, fi, ga-IE, hu, ia, it, ka, ky, lt, pa-IN, pl, pt, ro, ru, sl, tr, tt, zh-HK]
  - format: commonvoice  # without the languages of the tasks, and without Hebrew, which espeak-ng reads without vowels
    path: fleurs
    languages: [af, am, as, az, be, bg, bn, bs, ca, cy, da, el, et, fi, ga-IE, gu, hr, hu, hy, is, it, ka, kk, kn, ky,
                lb, lt, lv, mi, mk, ml, mr, ms, mt, nb, ne, om, or, pa-IN, pl, pt, ro, ru, sd, sk, sl, sr, sw, te, tr,
                uk, ur, uz, zh-HK]
  - {format: commonvoice, path: learners}
  - {format: commonvoice, path: radio}
  - format: commonvoice  # 18 to 57 clips in each language, from Common Voice 24
    path: second_train
    languages: [af, bg, cs, cy, da, de, el, es, et, fa, fi, fr, ga-IE, hi, hu, hy-AM, id, is, it, ka, lt, lv, mk, ml,
                ne-NP, nl, pa-IN, pl, pt, ro, ru, sk, sq, sr, sv-SE, sw, ta, tr, vi, yue, zh-CN]

# Optional, and used only by `benchmark`: sentences of about 12 s in the eleven languages.
sentences:
  - {format: commonvoice, path: fleurs, languages: [fr, en, de, es, ja, ko, zh-CN, ta, fa, hi, vi]}
