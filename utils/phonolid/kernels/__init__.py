"""Compiled numerical primitives: the JIT decorators, SIMD vectors, integer matrix products and self-attention."""
