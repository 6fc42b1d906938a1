"""Compares scoring data with the training data."""
