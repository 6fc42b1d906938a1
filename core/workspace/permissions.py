"""Actors, roles and permissions."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Literal

Role = Literal["administrator", "analyst", "advisor", "leadership", "instructor", "office"]
# The demo's accounts have addresses in a domain that is reserved, so nobody can own one.
SIMULATED_ADDRESS_SUFFIX = "@simulated.invalid"


class Permission(Enum):
    VIEW_AGGREGATES = "see totals and models"
    VIEW_STUDENTS = "see every student"
    EDIT_DATA = "upload, train or publish"
    ADVISE = "advise students"
    ADVISE_ALL = "advise students outside their caseload"
    ADMINISTER = "administer the workspace"
    TEACH = "see a course's roster or raise an alert"
    TEACH_ALL = "see the roster of a course that is not theirs"
    ANSWER_REFERRALS = "see or answer an office's referrals"
    ANSWER_ALL_REFERRALS = "see or answer the referrals of an office that is not theirs"


ROLE_PERMISSIONS: dict[Role, frozenset[Permission]] = {
    "administrator": frozenset(Permission),
    "analyst": frozenset({Permission.VIEW_AGGREGATES, Permission.VIEW_STUDENTS, Permission.EDIT_DATA}),
    "advisor": frozenset({Permission.ADVISE}),
    "leadership": frozenset({Permission.VIEW_AGGREGATES}),
    "instructor": frozenset({Permission.TEACH}),
    "office": frozenset({Permission.ANSWER_REFERRALS}),
}


def get_permissions(roles: Iterable[Role]) -> frozenset[Permission]:
    return frozenset(permission for role in roles for permission in ROLE_PERMISSIONS[role])


class PermissionDeniedError(Exception):
    pass


@dataclass(frozen=True)
class Actor:
    """`name` is written to the audit log. Only an actor with an account has a caseload and a `full_name`."""

    name: str
    permissions: frozenset[Permission]
    account_id: int | None = None
    full_name: str = ""

    @property
    def is_simulated(self) -> bool:
        return self.name.endswith(SIMULATED_ADDRESS_SUFFIX)

    def has_permission(self, permission: Permission) -> bool:
        return permission in self.permissions

    def require_permission(self, permission: Permission) -> None:
        if not self.has_permission(permission):
            raise PermissionDeniedError(f"{self.name} may not {permission.value}.")

    def is_limited_to_caseload(self, permission: Permission) -> bool:
        """Return whether `permission` (ADVISE or VIEW_STUDENTS) covers only the actor's caseload.

        Scopes are independent: an advisor who is also an analyst sees every score, but only their caseload's notes.
        """
        return not self.has_permission(Permission.ADVISE_ALL if permission is Permission.ADVISE else permission)

    @property
    def list_permission(self) -> Permission:
        """The permission under which the actor reads lists' metadata: VIEW_AGGREGATES, or else ADVISE."""
        return Permission.VIEW_AGGREGATES if self.has_permission(Permission.VIEW_AGGREGATES) else Permission.ADVISE

    @property
    def student_permission(self) -> Permission:
        """The permission under which the actor reads students: VIEW_STUDENTS for all, or else ADVISE for their
        caseload.
        """
        return Permission.VIEW_STUDENTS if self.has_permission(Permission.VIEW_STUDENTS) else Permission.ADVISE


LOCAL_USER = Actor("local user", frozenset(Permission))
