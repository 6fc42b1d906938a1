"""Saved queries, the plans that refresh a list from them, their runs and their candidate models."""
