# conf/tempo.yaml
study: eleven_languages
systems:
  Tempo: {method: tempo, decoders: [LD], back_end: fusion}
tables:
  tempo_table: {title: Tempo against PPRLM, rows: {Tempo, PPRLM}}
