"""Timelines as the files that linguists work in."""
