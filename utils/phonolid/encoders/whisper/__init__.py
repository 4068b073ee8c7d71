"""Whisper's encoder and language head, run in phonolid's own kernels."""
