"""Matches a list with the current lists by their students, to suggest its name and to detect a mistyped one."""

from ...findings import Finding, Hint, Private, Severity
from ...outreach.list_names import DEFAULT_LIST_NAME
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.query_cache import get_or_compute
from ...workspace.permissions import Permission
from ...workspace.repositories.publications import list_current_publications, read_primary_rows
from ...workspace.repositories.risk_lists.reader import StoredList, get_list
from ...workspace.repositories.students.keys import is_row_key

DUPLICATE_LIST = "duplicate-list"
_MAX_DISTINCT_OVERLAP = 0.5


def suggest_list_name(session: WorkspaceSession, stored_list: StoredList) -> str | None:
    """Return the name of the current list that `stored_list` most likely replaces, or None if that is ambiguous.

    That is the list with mostly the same students, or else the only list of the same model, or else the only list.
    """
    publications = [item for item in list_current_publications(session) if item.simulated == stored_list.simulated]
    if len(publications) <= 1:
        return publications[0].list_name if publications else DEFAULT_LIST_NAME
    overlaps = {item.list_name: _compute_overlap(session, stored_list.id, item.list_id) for item in publications}
    if max(overlaps.values()) > _MAX_DISTINCT_OVERLAP:
        return max(overlaps, key=overlaps.__getitem__)
    matches = [item for item in publications if get_list(session, item.list_id).model_id == stored_list.model_id]
    return matches[0].list_name if len(matches) == 1 else None


def check_duplicate_lists(
    session: WorkspaceSession, list_id: int, list_name: str, previous_list_id: int | None
) -> list[Finding]:
    """Return a blocking finding for each current list of another name that has mostly the students of `list_id`.

    One that `previous_list_id`, the current list of `list_name`, duplicates too has been accepted already.
    """
    findings = []
    for other in list_current_publications(session):
        if other.list_name == list_name or _compute_overlap(session, list_id, other.list_id) <= _MAX_DISTINCT_OVERLAP:
            continue
        if previous_list_id and _compute_overlap(session, previous_list_id, other.list_id) > _MAX_DISTINCT_OVERLAP:
            continue
        # An accepted finding is copied to the audit log, where erasure could not reach a name that a user typed.
        other_name = Private(t"'{other.list_name}'", redacted=f"list {other.list_id}")
        own_name = Private(t"'{list_name}'", redacted="another name")
        text = (
            t"These are mostly the same students as on {other_name}, which stays current if this list is published "
            t"as {own_name}. To replace it, use its name{Hint('--list')}."
        )
        findings.append(Finding(DUPLICATE_LIST, Severity.BLOCKING, text))
    return findings


def _compute_overlap(session: WorkspaceSession, list_id: int, other_list_id: int) -> float:
    """Return the shared students as a fraction of the larger list, so that a small subset is not a duplicate."""

    def compute(_: object) -> float:
        keys, other_keys = (set(read_primary_rows(session, item)["student_key"]) for item in (list_id, other_list_id))
        # Rows without an id cannot be matched, so only their number is compared.
        unmatched_count = min(sum(map(is_row_key, keys - other_keys)), sum(map(is_row_key, other_keys - keys)))
        return (len(keys & other_keys) + unmatched_count) / max(len(keys), len(other_keys), 1)

    return get_or_compute(session, Permission.VIEW_STUDENTS, [list_id, other_list_id], "overlap", compute)
