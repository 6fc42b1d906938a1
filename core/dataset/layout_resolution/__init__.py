"""Combines saved layouts, inference and the analyst's overrides."""
