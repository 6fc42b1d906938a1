"""Reads files and data frames into text tables."""
