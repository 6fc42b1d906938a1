"""Stored risk lists and holdout lists."""
