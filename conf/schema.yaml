# JSON Schemas of `--config`, corpus files and study files. In error messages, a `description` follows "Expected".
# A setting's `default` applies if no file sets it, and is the value that output directory names omit.
definitions:
  - &name {type: string, minLength: 1}
  - &names {type: array, items: *name, uniqueItems: true, description: a list of distinct names}
  - &languages
    <<: *names
    not: {minItems: 1, maxItems: 1}
    description: a list of two or more distinct languages, or an empty list for all
  - &count {type: integer, minimum: 1, maximum: 1000000000}
  - &boolean {type: boolean}
  - &closed_object {type: object, additionalProperties: false}
  - &dataset_name {type: string, pattern: "^[^/+@.,{}]+$", description: "a name without / + @ . , or braces"}
  - &durations {type: array, items: {type: number, minimum: 1, maximum: 3600}}
  - &units {type: integer, minimum: 2, maximum: 999}
  - &beam {type: number, minimum: 1, maximum: 1000}
  - &seed {type: integer, minimum: 0, maximum: 1000000000}
  - &subset {enum: [train, dev, test]}
  - &sources
    type: array
    minItems: 1
    description: a list of one or more sources
    items:
      <<: *closed_object
      properties:
        format: {enum: [kaldi, manifest, folders, commonvoice, fleurs, openslr, ogi_ts, albayzin, synthetic]}
        path: *name
        languages: *names
        rename: {type: object, additionalProperties: *name}
        only_parts: {type: array, items: *subset}
        part: *subset
        max_utterances: *count
        options: {type: object}
      if: {required: [format], properties: {format: {const: synthetic}}}
      else: {required: [path]}
      then:
        required: [languages, options]
        properties:
          options:
            <<: *closed_object
            required: [voices, symbols, sentences, pool, snr]
            properties:
              voices: *names
              grammar: *name
              symbols: *names
              sentences: *count
              pool: {type: integer, enum: [0, 1, 2]}
              snr: {type: number, minimum: -20, maximum: 100}

variation:               # the settings that may differ between the rows of a table
  <<: *closed_object
  properties: &row_properties
    method: {<<: *name, default: pprlm}
    acoustic_model: {enum: [gmm, embedded, whisper], default: gmm}
    posterior_scale: {type: number, minimum: 0.1, maximum: 100, default: 12}
    decoders: {<<: *names, minItems: 1, default: [LD]}
    subsets: {<<: *boolean, default: false}
    recognisers: {<<: *names, default: []}
    start: {enum: [corpus, adapted, flat], default: corpus}
    adapted: {<<: *boolean, default: false}
    neural: {<<: *name, default: none}
    features:
      <<: *closed_object
      properties:
        rate: {type: integer, enum: [8000, 16000], default: 16000}
        dimension: {type: integer, enum: [38, 39], default: 39}
    hmm:
      <<: *closed_object
      properties: {mixtures: {type: integer, minimum: 1, maximum: 512, default: 32}, seed: {<<: *seed, default: 0}}
    li:
      <<: *closed_object
      properties:
        units: {<<: *units, default: 90}
        sizes: {type: array, minItems: 1, uniqueItems: true, items: *units, default: [90], description: a list of distinct sizes}
    adaptation:
      <<: *closed_object
      properties:
        relevance: {type: number, minimum: 0.1, maximum: 1000000, default: 10}
        passes: {type: integer, minimum: 1, maximum: 50, default: 2}
        prior: {enum: [plain, semi_tied, mmi], default: mmi}
        shared: {<<: *boolean, default: true}
    loop: {enum: [free, bigram], default: free}
    decoding:
      <<: *closed_object
      properties:
        frame_step: {type: integer, enum: [1, 2, 3], default: 2}
        bigram_beam: {<<: *beam, default: 20}
        beam: {<<: *beam, default: 34}
        weight: {type: number, minimum: 0.1, maximum: 100, default: 8}
        phone_bonus: {type: number, minimum: 0, maximum: 10, default: 0.85}
    source: {enum: [decoded, held_out, generic, specific, best], default: decoded}
    units: {enum: [phone, sequence], default: phone}
    sequences:
      <<: *closed_object
      properties:
        longest: {type: integer, minimum: 2, maximum: 8, default: 4}
        fewest:
          <<: *closed_object
          properties:
            generic: {<<: *count, default: 10}
            specific: {<<: *count, default: 50}
            decoded: {<<: *count, default: 10}
    ngram:
      <<: *closed_object
      properties:
        order: {type: integer, minimum: 1, maximum: 20, default: 2}
        pool_weight: {type: number, minimum: 0, maximum: 1000000, default: 120}
        speaker_discount: {type: number, minimum: 0, maximum: 1, default: 0.3}
        counts: {enum: [best_path, lattice], default: best_path}
        lattice_scale: {type: number, minimum: 0.001, maximum: 1, default: 0.1}
    style: {enum: [all, spontaneous, interpolated], default: all}
    speaker_share: {type: number, minimum: 0.01, maximum: 1, default: 1}
    back_end: {enum: [product, normalised, bias, lda, fusion], default: product}
    published: {<<: *boolean, default: false}
    optional: {<<: *boolean, default: false}

settings:                # those, and the settings that all rows of a table share
  properties: &table_properties
    <<: *row_properties
    task: {<<: *name, default: eleven_languages}
    languages: {<<: *languages, default: []}
    durations: {<<: *durations, default: [10, 20, 45]}
    curve_durations: {<<: *durations, default: [10, 15, 20, 30, 45]}
    seeds: {type: array, items: *seed, uniqueItems: true, default: [], description: a list of distinct seeds}
    sample:
      <<: *closed_object
      default: null
      properties:
        address: *name
        commit: {type: string, pattern: "^[0-9a-f]{40}$", description: a full commit hash of 40 hexadecimal digits}
        languages: *languages
    network:
      <<: *closed_object
      default: null
      properties:
        width: {type: integer, minimum: 16, maximum: 2048}
        epochs:
          type: [integer, array]
          minItems: 1
          items: {type: integer, minimum: 1, maximum: 1000}
          minimum: 1
          maximum: 1000
        teacher: *name
        rooms: *count
    universal:
      <<: *closed_object
      default: null
      properties:
        embedded_width: {type: integer, minimum: 16, maximum: 2048}
        whisper_width: {type: integer, minimum: 16, maximum: 2048}
        embedded_epochs: {type: integer, minimum: 1, maximum: 1000}
        whisper_epochs: {type: integer, minimum: 1, maximum: 1000}
        max_minutes: {type: number, exclusiveMinimum: 0}
        weights: *name
        tested_model: *name
    ready:
      <<: *closed_object
      default: null
      properties:
        unheard: *name
        background: {type: array, items: *name}
        weights: *name

study:
  <<: *closed_object
  required: [study]
  properties: &study_properties
    study: {enum: [eleven_languages, basque_spanish, identifier]}
    <<: *table_properties
    systems:
      type: object
      propertyNames: &label {type: string, pattern: "^[^-]", description: "a string that does not start with a dash"}
      additionalProperties:
        <<: *closed_object
        properties: &system_properties
          <<: *row_properties
          like: *name
          conditions: &conditions
            type: object
            propertyNames: *label
            additionalProperties: {<<: *closed_object, properties: *row_properties}
    tables:
      type: object
      propertyNames: {type: string, pattern: "^[A-Za-z]\\w*$", description: "a name of letters, digits and underscores"}
      additionalProperties: &table
        <<: *closed_object
        properties:
          <<: *table_properties
          title: *name
          layout: {enum: [plain, by_system, by_duration, sweep, table1, table2]}
          conditions: *conditions
          rows: &rows
            type: object
            propertyNames: *label
            additionalProperties:
              type: [object, "null", boolean]
              description: the row's settings, an empty value, or false to omit the row
              additionalProperties: false
              properties: {<<: *system_properties, condition: *label, sweep: {type: object}}
    export: *table
    language_pairs:
      <<: *closed_object
      properties:
        rows: *rows
        pairs:
          type: object
          additionalProperties:
            type: array
            items: {<<: *names, minItems: 2, maxItems: 2, description: a list of two distinct languages}
        comparisons:
          type: object
          propertyNames: *label
          additionalProperties:
            <<: *closed_object
            required: [worse, better]
            properties:
              worse: &cell {type: array, items: *label, minItems: 2, maxItems: 2, description: "[system, condition]"}
              better: *cell
    sweep: {type: object}

config:
  <<: *closed_object
  properties:
    corpus: {type: string, pattern: "^[\\w-]+$", description: the name of a file in conf/ without its .yaml}
    root: *name
    experiment: *name
    shards: {type: integer, minimum: 1, maximum: 1000}
    allow_commands: *boolean
    identify:
      <<: *closed_object
      properties:
        audio: *name
        model: *name
        languages: *languages
        max_seconds: {type: number, minimum: 0.2, maximum: 1000000000}
        min_confidence: {type: number, minimum: 0, maximum: 1}
        neural: *boolean
        timeline: *boolean
        threads: {type: integer, minimum: 1, maximum: 1024}
    <<: *study_properties

corpus:
  <<: *closed_object
  required: [title, folds, tasks]
  properties:
    title: *name
    root: *name
    synthetic: *boolean
    styles: *boolean
    rate: {type: integer, enum: [8000, 16000]}
    folds: {type: integer, minimum: 3, maximum: 100}
    tasks: {type: object, propertyNames: *dataset_name, additionalProperties: *sources}
    recognisers: {type: object, propertyNames: *dataset_name, additionalProperties: *sources}
    more_speech: {type: object, propertyNames: *dataset_name, additionalProperties: *sources}
    transcribed_speech: *sources
    ready: *sources
    sentences: *sources
    noises: *name
    lexicons: {type: object, additionalProperties: *name}
    text:
      type: object
      additionalProperties:
        type: [string, object]
        description: a file path, or the settings of a demo grammar
        additionalProperties: false
        required: [grammar, symbol, sentences]
        properties: {grammar: *name, symbol: *name, sentences: *count}
    neural_rows: {type: array, items: {enum: [embedded, whisper]}}
    little_speech: *boolean
    adapt_from: *name
