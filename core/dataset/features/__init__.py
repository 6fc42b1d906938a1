"""Derived and aggregated features."""
