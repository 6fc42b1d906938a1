"""Estimates with confidence intervals, the bootstrap, and binning."""
