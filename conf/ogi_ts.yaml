# The eleven-language paper's own corpora, for users who have them: OGI-TS for testing, IDEAL for the recognisers.
# Set the paths, which are relative to root=PATH, then: snakemake table2 --config corpus=ogi_ts root=PATH
title: OGI-TS
rate: 8000               # telephone speech: an upper limit on every study's `features.rate`
styles: true
folds: 5

tasks:
  eleven_languages:
    - format: ogi_ts
      path: ogi_ts       # LDC94S17 or LDC2006S35
      languages: [fr, en, de, es, ja, ko, zh-CN, ta, fa, hi, vi]
      # Neither release has the paper's NIST 1994 split, so all calls are cross-validated. If you have it:
      # options: {lists: {train: /path/train.lst, test: /path/test.lst}}
      options: {lists: {}}

recognisers:             # a Kaldi data directory or a manifest, with word or phone transcripts
  en: [{path: ideal, languages: [en]}]
  fr: [{path: ideal, languages: [fr]}]
  de: [{path: ideal, languages: [de]}]
  es: [{path: ideal, languages: [es]}]
