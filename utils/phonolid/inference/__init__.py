"""The identifier, its results, and the pretrained model."""
