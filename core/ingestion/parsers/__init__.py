"""Parsers for cell values: dates, numbers, term codes and grades."""
