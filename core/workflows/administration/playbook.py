"""Saves the playbook."""

from ...workspace.repositories.playbooks import save_playbook

__all__ = ["save_playbook"]
