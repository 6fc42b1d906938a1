"""Reads tables from the institution's databases."""
