"""The scopes of instructors and offices: the courses and offices that are assigned to an account.

A course's or an office's key is `normalize_name` of its name.
"""

from typing import Literal

from sqlalchemy import ColumnElement, Connection, false, select, true

from ..database.schema import assignments
from ..permissions import Actor, Permission

ScopeKind = Literal["course", "office"]
# For each kind, the permission for the assigned keys and the permission for every key.
_PERMISSIONS: dict[ScopeKind, tuple[Permission, Permission]] = {
    "course": (Permission.TEACH, Permission.TEACH_ALL),
    "office": (Permission.ANSWER_REFERRALS, Permission.ANSWER_ALL_REFERRALS),
}


def build_scope_condition(actor: Actor, kind: ScopeKind, key: ColumnElement[str]) -> ColumnElement[bool]:
    """Return the condition that `key`, the key of a course or an office, is in the scope of `actor`."""
    assigned_permission, unlimited_permission = _PERMISSIONS[kind]
    if actor.has_permission(unlimited_permission):
        return true()
    if actor.account_id is None or not actor.has_permission(assigned_permission):
        return false()
    is_assigned = (assignments.c.kind == kind) & (assignments.c.account_id == actor.account_id)
    return key.in_(select(assignments.c.key).where(is_assigned).correlate(None))


def select_assigned_names(connection: Connection, kind: ScopeKind, account_id: int | None = None) -> dict[str, str]:
    """Return the names, by key, of the courses or offices assigned to `account_id`, or to any account if it is None."""
    query = select(*assignments.c["key", "value"]).where(assignments.c.kind == kind).order_by("key", "account_id")
    if account_id is not None:
        query = query.where(assignments.c.account_id == account_id)
    return {row.key: row.value for row in connection.execute(query)}
