"""Raises an instructor's alert."""

from ...workspace.repositories.alerts.instructors import raise_alert

__all__ = ["raise_alert"]
