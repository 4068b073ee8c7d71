"""Readers of older model formats, and the code that only those formats need."""
