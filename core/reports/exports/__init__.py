"""Downloadable tables and machine-readable summaries."""
