# The Basque–Spanish paper's own corpora, for users who have access to them.
# Set the paths, which are relative to root=PATH, then: snakemake table1 --config corpus=meteus root=PATH
title: METEUS
folds: 5                 # unused if the sources define their own subsets

tasks:
  basque_spanish:        # a source without a format is a Kaldi data directory or a manifest
    - {path: ehu_db16/train, languages: [eu], part: train}
    - {path: ehu_db16/test, languages: [eu], part: dev}
    - {format: albayzin, path: albayzin, languages: [es]}
    - {path: meteus, languages: [eu, es], part: test}

text: {eu: text/eu.txt, es: text/es.txt}   # weather forecasts, one sentence per line; test sentences are removed
