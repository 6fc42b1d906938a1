"""Sets a model's bands by outreach capacity."""

from ...workspace.repositories.risk_lists.capacity import set_capacity

__all__ = ["set_capacity"]
