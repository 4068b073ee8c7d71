"""The input and params functions of the rules in steps/*.smk and local/*.smk.

A function that takes `wildcards` also accepts settings in their place: see `jobs.resolve_settings`. The names `folder`,
`METHODS`, `decoding_keys`, `decoders`, `decodings`, `task_data` and `languages` are public: docs/experiments.md shows
them in a user's Snakefile.
"""
