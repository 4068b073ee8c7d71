"""A system turns utterances into a matrix of scores, one column a language."""
