"""Searches over a recogniser's emissions: the free phone loop, the n-gram constrained search, and posteriors."""
