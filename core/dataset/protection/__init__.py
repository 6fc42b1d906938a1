"""Detects the columns and values that state a protected attribute."""
