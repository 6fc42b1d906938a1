"""Baselines, learner comparisons and significance tests."""
