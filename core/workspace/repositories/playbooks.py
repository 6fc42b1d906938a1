"""The institution's playbook, as last saved in Settings."""

from sqlalchemy import insert, select

from ...outreach.playbook import Playbook, get_default_playbook
from ...outreach.weekly_queue import QueueSettings
from ...scoring.band_policy import BandPolicy
from ..database.connection import WorkspaceSession
from ..database.dialects import LockMode
from ..database.schema import playbooks
from ..permissions import Permission
from .audit_log import write_audit_event
from .models import load_card
from .risk_lists.bands import refresh_bands


def _select_playbook(session: WorkspaceSession, permission: Permission) -> Playbook:
    with session.transaction(permission) as connection:
        document = connection.scalar(select(playbooks.c.playbook).order_by(playbooks.c.id.desc()).limit(1))
    return get_default_playbook() if document is None else Playbook.model_validate(document)


def load_playbook(session: WorkspaceSession) -> Playbook:
    """Return the last saved playbook, or the default one."""
    return _select_playbook(session, session.actor.student_permission)


def load_band_policy(session: WorkspaceSession, model_id: int) -> BandPolicy:
    """Return the policy under which the model's next list is published. Raises InputError if the model is deleted."""
    return load_card(session, model_id).get_band_policy(_select_playbook(session, Permission.VIEW_AGGREGATES).rule)


def load_queue_settings(session: WorkspaceSession) -> QueueSettings:
    """Return the playbook's settings for the weekly queue, which leadership may read too."""
    return _select_playbook(session, Permission.VIEW_AGGREGATES).queue_settings


def save_playbook(session: WorkspaceSession, playbook: Playbook) -> None:
    """Store a new version. If its band rule differs, unpublished lists get new bands."""
    playbook.check_placeholders()
    values = {"created_by": session.actor.name, "playbook": playbook.model_dump(mode="json")}
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        if playbook.rule != load_playbook(session).rule:
            refresh_bands(session, playbook.rule)
        connection.execute(insert(playbooks).values(values))
        write_audit_event(session, "changed", "The playbook")
