# OpenSLR's Basque (76) and Latin American Spanish (61, 71 to 75), each archive unpacked into a directory under PATH:
# snakemake table1 --config corpus=openslr root=PATH
title: OpenSLR
folds: 5

tasks:
  basque_spanish:
    - {format: openslr, path: ., languages: [eu, es]}

# Text from the test domain, one sentence per line, adds the table's `specific` cells:
# text: {eu: text/eu.txt, es: text/es.txt}
