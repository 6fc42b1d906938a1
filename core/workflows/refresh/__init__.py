"""Refreshes a published list from saved queries."""
