"""Snapshots: who is enrolled at an as-of time, and at which stage."""
