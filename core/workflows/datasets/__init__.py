"""Uploading, validating and correcting cohorts."""
