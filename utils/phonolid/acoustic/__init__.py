"""Acoustic models of phones: GMM-HMM training and adaptation here, and the neural network in `nnet`."""
