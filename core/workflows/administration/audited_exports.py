"""File exports from the workspace. Each is recorded in the audit log before it is returned."""

from collections.abc import Sequence

from ...outreach.contact_log import EntryKind
from ...outreach.playbook import Playbook
from ...reports.exports.contact_log import build_contact_log_table
from ...reports.exports.risk_list import build_risk_list_table
from ...reports.exports.writers import export_table
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.audit_log import read_audit_log, write_audit_event
from ...workspace.repositories.contact_log import find_entry_students, list_entries
from ...workspace.repositories.models import read_model_file
from ...workspace.repositories.risk_lists.reader import StudentFilter, find_students
from ...workspace.repositories.students.keys import extract_student_id


def export_risk_list(
    session: WorkspaceSession, list_id: int, student_filter: StudentFilter, playbook: Playbook, suffix: str
) -> bytes:
    students = find_students(session, list_id, student_filter)
    write_audit_event(session, "exported", f"{len(students):,} rows of list {list_id}")
    return export_table(build_risk_list_table(students, playbook), suffix)


def export_contact_log(session: WorkspaceSession, suffix: str, *, kinds: Sequence[EntryKind] = ()) -> bytes:
    """Return the entries of `kinds`, or of every kind if it is empty, with a row for each version."""
    log = list_entries(session, kinds)
    students = {key: student for key, (_, student) in find_entry_students(session, log).items()}
    write_audit_event(session, "exported", f"{len(log):,} entries of the contact log")
    table = build_contact_log_table(
        log, students, {history.student_key: extract_student_id(history.student_key) for history in log}
    )
    return export_table(table, suffix, "Contact log")


def export_audit_log(
    session: WorkspaceSession,
    suffix: str,
    *,
    actor_name: str = "",
    actions: tuple[str, ...] = (),
    student_keys: Sequence[str] | None = None,
) -> bytes:
    """Return every line that matches the filters, which are those of `read_audit_log`."""
    events = read_audit_log(session, actor_name=actor_name, actions=actions, student_keys=student_keys)
    write_audit_event(session, "exported", f"{len(events):,} lines of the audit log")
    return export_table(events, suffix, "Audit log")


def export_model(session: WorkspaceSession, model_id: int) -> bytes:
    """Return the model file. The export is audited, since some recipes' files contain students' rows."""
    content = read_model_file(session, model_id)
    write_audit_event(session, "exported", f"Model {model_id}")
    return content
