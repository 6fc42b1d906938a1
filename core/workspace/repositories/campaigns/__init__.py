"""Stored campaigns, their members and their experiments."""
