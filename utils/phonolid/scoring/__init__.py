"""Trials, evaluation metrics and plots."""
