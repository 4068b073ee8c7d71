# FLEURS, which has all eleven languages: snakemake run_pprlm --config corpus=fleurs root=PATH
# It has no speaker labels, so its own train and test subsets are used. Its dev subset may share test speakers.
title: FLEURS
folds: 5                 # unused if the sources define their own subsets

tasks:
  eleven_languages:
    - {format: fleurs, path: ., languages: &eleven [fr, en, de, es, ja, ko, zh-CN, ta, fa, hi, vi],
       only_parts: [train], max_utterances: 600}   # about two hours per language, as in the paper
    - {format: fleurs, path: ., languages: *eleven, only_parts: [test]}

recognisers:
  en: [{format: fleurs, path: ., languages: [en], only_parts: [train]}]
  fr: [{format: fleurs, path: ., languages: [fr], only_parts: [train]}]
  de: [{format: fleurs, path: ., languages: [de], only_parts: [train]}]
  es: [{format: fleurs, path: ., languages: [es], only_parts: [train]}]
