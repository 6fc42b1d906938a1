"""Stored alerts: those that a publication raises from the records, and those of instructors."""
