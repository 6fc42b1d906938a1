"""Evaluates a model on its holdout set."""
