"""Phone n-gram models, multi-phone units, grapheme-to-phoneme conversion and lexicons."""
