"""Leakage detection and feature screening."""
