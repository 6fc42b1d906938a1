"""Scoring cohorts and creating risk lists."""
