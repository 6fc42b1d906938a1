"""Advisors' use cases."""
