"""Encodes features as a numeric matrix."""
