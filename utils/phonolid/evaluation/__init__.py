"""Measuring a model on labelled audio, and auditing a corpus's labels."""
