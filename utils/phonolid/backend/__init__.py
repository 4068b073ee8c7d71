"""A back end turns systems' scores into decisions and probabilities."""
