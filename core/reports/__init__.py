"""Presentation of results as text, tables, charts and files."""
