"""Sessions that were signed out before they expired. These functions run before there is an actor."""

from datetime import datetime

from sqlalchemy import delete, exists, insert, select

from ..database.connection import Workspace
from ..database.dialects import LockMode
from ..database.schema import get_utc_now, sign_outs
from ..permissions import Actor, Permission

_SYSTEM_ACTOR = Actor("sign-in", frozenset({Permission.ADMINISTER}))


def record_sign_out(workspace: Workspace, session_digest: str, expires_at: datetime) -> None:
    """Store the sign-out until `expires_at` (UTC), and delete expired ones. Idempotent."""
    is_obsolete = (sign_outs.c.expires_at < get_utc_now()) | (sign_outs.c.session_digest == session_digest)
    with workspace.create_session(_SYSTEM_ACTOR).transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        connection.execute(delete(sign_outs).where(is_obsolete))
        connection.execute(insert(sign_outs).values(session_digest=session_digest, expires_at=expires_at))


def is_signed_out(workspace: Workspace, session_digest: str) -> bool:
    with workspace.create_session(_SYSTEM_ACTOR).transaction(Permission.ADMINISTER) as connection:
        return connection.execute(select(exists().where(sign_outs.c.session_digest == session_digest))).scalar_one()
