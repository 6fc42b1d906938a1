"""Builds a typed, labelled cohort from text tables and a layout."""
