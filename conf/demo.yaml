# Speech that espeak-ng synthesises from the grammars in data/demo, so that every target runs without a
# download. It shows that the recipe works, but its error rates do not predict those on real speech.
#
# A voice is one of espeak-ng's variants. `sentences` is the count per voice and language, different
# values of `pool` select disjoint sets of sentences, and `snr` is the mean signal-to-noise ratio in dB.
title: demo, synthetic speech
synthetic: true
styles: true             # utterances are labelled as fixed-vocabulary or spontaneous
folds: 5

tasks:
  eleven_languages:
    - format: synthetic
      languages: [fr, en, de, es, ja, ko, zh-CN, ta, fa, hi, vi]
      options:
        voices: [m1, m3, m5, m7, f1, f3, f5, klatt, klatt3, Andy, Annie, aunty, boris, linda, michel]
        symbols: [spontaneous, fixed]
        sentences: 8
        pool: 0
        snr: 10
  basque_spanish:        # the paper's subsets: acoustic training, held-out data and a weather-forecast test
    - format: synthetic
      languages: [eu, es]
      part: train
      options: {voices: [m1, m3, m5, f1, f3, klatt, Andy, Annie], symbols: [spontaneous], sentences: 25, pool: 0, snr: 10}
    - format: synthetic
      languages: [eu, es]
      part: dev
      options: {voices: [m7, f5, boris, linda], symbols: [spontaneous], sentences: 20, pool: 2, snr: 10}
    - format: synthetic
      languages: [eu, es]
      part: test
      options:
        voices: [klatt3, aunty, michel, Denis, Gene, Lee, steph, anika, norbert, paul]
        grammar: weather_
        symbols: [forecast]
        sentences: 15
        pool: 0
        snr: 4

recognisers:
  en:
    - format: synthetic
      languages: [en]
      options: &training
        voices: [m2, m4, m6, f2, f4, klatt2, klatt4, Mario, Michael, max, iven, zac, belinda, edward, john, steph2]
        symbols: [spontaneous]
        sentences: 16
        pool: 1
        snr: 18
  fr:
    - {format: synthetic, languages: [fr], options: *training}
  de:
    - {format: synthetic, languages: [de], options: *training}
  es:
    - {format: synthetic, languages: [es], options: *training}

text:                    # text from the test domain; the test sentences are removed from it
  eu: {grammar: weather_eu, symbol: forecast, sentences: 4000}
  es: {grammar: weather_es, symbol: forecast, sentences: 4000}
adapt_from: es           # for `flat_start`
