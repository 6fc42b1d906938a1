"""Reads and writes of stored entities, with permission checks."""
