"""Data subject requests: export or erase everything that is stored about a student."""

import contextlib
import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select, tuple_

from ....dataset.cohort import build_cohort
from ....dataset.labels.labelling import build_labels
from ....errors import InputError
from ....ingestion.table import SourceTables
from ....scoring.courses.recommendations import CourseAdvice
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.query_cache import invalidate_cache
from ...database.schema import (
    cohorts,
    file_parts,
    get_utc_now,
    jobs,
    list_archives,
    list_details,
    list_rows,
    risk_lists,
    students,
)
from ...database.vacuum import has_vacuum_privilege
from ...permissions import Permission
from ...replaced_copies import list_replaced_copies
from ..alerts.reader import select_alerts
from ..audit_log import read_audit_log, write_audit_event
from ..campaigns.reader import select_student_campaigns
from ..cohorts import get_cohort, replace_sources
from ..contact_log import select_entries, serialize_entry
from ..mail.outbox import select_student_messages
from ..models import StoredModel
from ..publications import withdraw_before_deletion
from ..referrals.storage import select_referrals
from ..refresh.plans import select_plans
from ..refresh.runs import is_lease_held
from ..risk_lists.reader import STUDENT_COLUMNS, get_list
from ..risk_lists.record_storage import delete_unreferenced_records, select_record
from ..risk_lists.student_detail import get_list_model_card
from ..storage.list_archives import restore_student_rows, select_archived_list_ids
from ..storage.segments import delete_unreferenced_rows
from .identities import prune_students
from .keys import extract_student_id, is_row_key, is_simulated_key
from .lookup import CohortRows, StoredKeys, StudentIdentity, iterate_cohort_rows, load_identity, resolve_identifier
from .model_withdrawal import find_affected_models, withdraw_models
from .text_erasure import TextEraser, erase_from_database, erase_from_log

NOT_FOUND_MESSAGE = "Nothing is held under that id. Type it as it is in the files: 007 is not 7."


@dataclass(frozen=True)
class StudentSummary:
    """What an erasure would do: delete `row_count` rows of files, and withdraw `affected_models`."""

    identity: StudentIdentity
    row_count: int
    affected_models: list[StoredModel]


class ResidualDataCause(Enum):
    """Why bytes of an erased student may remain on disk."""

    DATABASE_BUSY = auto()
    NOT_DATABASE_OWNER = auto()
    LOG_NOT_WRITABLE = auto()


@dataclass
class ErasureReport:
    """`summaries` and `not_found` hold the identifiers as given. Erasure does not edit `replaced_copies`."""

    summaries: dict[str, StudentSummary] = field(default_factory=dict)
    not_found: list[str] = field(default_factory=list)
    residues: list[ResidualDataCause] = field(default_factory=list)
    replaced_copies: list[Path] = field(default_factory=list)
    # The lists whose next refresh reads the student again, unless its sources omit them.
    refreshed_lists: list[str] = field(default_factory=list)


class _StudentSearch:
    """Accumulates what one pass over the cohorts finds of a student."""

    def __init__(self, session: WorkspaceSession, connection: Connection, identity: StudentIdentity) -> None:
        self._session, self._connection, self._identity = session, connection, identity
        self.keys = StoredKeys(identity)
        self._row_counts: dict[int, int] = {}
        self._simulated_flags: set[bool] = set()

    def iterate_cohorts(self) -> Iterator[CohortRows]:
        for rows in iterate_cohort_rows(self._connection, self._identity):
            self.keys.add_former_keys(self._connection, rows)
            self._row_counts[rows.cohort_id] = sum(int(mask.sum()) for mask in rows.masks)
            self._simulated_flags.add(rows.layout.simulated)
            yield rows

    def get_known_keys(self) -> list[str]:
        """Return the student's keys that are in `students` or on a list."""
        registered_keys = select(students.c.student_key).where(students.c.student_key.in_(self.keys.student_keys))
        listed_keys = select(list_rows.c.student_key).where(list_rows.c.student_key.in_(self.keys.student_keys))
        return sorted(self._connection.scalars(registered_keys.union(listed_keys)))

    def summarize(self) -> StudentSummary | None:
        """Call after `iterate_cohorts` is exhausted. Return None if nothing is stored."""
        flags = self._simulated_flags | set(map(is_simulated_key, self.get_known_keys()))
        if not flags:
            return None
        affected_models = find_affected_models(self._session, self._connection, list(self._row_counts), flags)
        return StudentSummary(self._identity, sum(self._row_counts.values()), affected_models)


def find_student(session: WorkspaceSession, identifier: str) -> StudentSummary | None:
    """Return a summary of the student with `identifier`, or None if there is none.

    Raises InputError if it is ambiguous.
    """
    with session.transaction(Permission.ADMINISTER) as connection:
        search = _StudentSearch(session, connection, resolve_identifier(connection, identifier))
        for _ in search.iterate_cohorts():
            pass
        return search.summarize()


def find_student_keys(session: WorkspaceSession, identifier: str) -> tuple[str, ...]:
    """Return the keys of the student with `identifier`, reading no cohort. Raises InputError if it is ambiguous."""
    with session.transaction(Permission.ADMINISTER) as connection:
        return resolve_identifier(connection, identifier).student_keys


def export_student(session: WorkspaceSession, identifier: str) -> bytes:
    """Return as JSON the student's identifiers, rows of every file and list, contact log and audit events.

    Raises InputError if nothing is stored under `identifier`, or if it is ambiguous.
    """
    _restore_archived_rows(session, find_student_keys(session, identifier))
    with session.transaction(Permission.ADMINISTER) as connection:
        identity = resolve_identifier(connection, identifier)
        if select_archived_list_ids(connection, identity.student_keys):
            raise InputError("A list was archived during the export. Export the student again.")
        search = _StudentSearch(session, connection, identity)
        files = [
            {
                "cohort": get_cohort(session, rows.cohort_id).name,
                "file": table.name,
                "rows": table.frame[mask].astype(object).fillna("").to_dict("records"),
            }
            for rows in search.iterate_cohorts()
            for table, mask in zip(rows.sources.tables, rows.masks, strict=True)
            if mask.any()
        ]
        known_keys = search.get_known_keys()
        if not (files or known_keys):
            raise InputError(NOT_FOUND_MESSAGE)
        entries = select_entries(connection, students.c.student_key.in_(known_keys))
        document = {
            "student_id": identifier.strip(),
            "exported_at_utc": get_utc_now(),
            "name": identity.name,
            "identifiers": [asdict(item) for item in (*identity.identifiers, *identity.shared_identifiers)],
            "files": files,
            "lists": list(_iterate_list_records(session, connection, search.keys.build_list_condition())),
            "contact_log": [
                [asdict(revision) | {"entry": serialize_entry(revision.entry)} for revision in history.revisions]
                for history in entries
            ],
            "alerts": list(map(asdict, select_alerts(connection, students.c.student_key.in_(known_keys)))),
            "referrals": list(map(asdict, select_referrals(connection, students.c.student_key.in_(known_keys)))),
            "e_mail": select_student_messages(connection, known_keys),
            "campaigns": select_student_campaigns(connection, known_keys),
            "audit_log": read_audit_log(session, student_keys=known_keys).to_dict("records"),
        }
    write_audit_event(session, "exported", "Everything held about one student", next(iter(known_keys), None))
    return json.dumps(document, indent=1, ensure_ascii=False, default=str).encode()


def _restore_archived_rows(session: WorkspaceSession, student_keys: Collection[str]) -> None:
    """Outside a transaction, the write lock is held for one list at a time."""
    with session.transaction(Permission.ADMINISTER) as connection:
        list_ids = select_archived_list_ids(connection, student_keys)
    for list_id in list_ids:
        with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
            restore_student_rows(connection, list_id, student_keys)


def _iterate_list_records(
    session: WorkspaceSession, connection: Connection, condition: ColumnElement[bool]
) -> Iterator[Any]:
    columns, details = list_rows.c, list_details.c
    query = select(columns.list_id, *STUDENT_COLUMNS, *details["points", "shown", "courses", "alert_facts"]).where(
        condition
    )
    query = query.join(list_details, (details.list_id == columns.list_id) & (details.row == columns.row))
    for result in connection.execute(query.order_by(columns.list_id)).all():
        list_record, stored_list = result._asdict(), get_list(session, result.list_id)
        feature_rows = zip(
            get_list_model_card(session, stored_list.id).feature_columns,
            list_record.pop("shown"),
            list_record.pop("points"),
            strict=True,
        )
        features = {
            column.title: {"value": value, "adds_to_risk": contribution} for column, value, contribution in feature_rows
        }
        list_record["courses"] = result.courses and CourseAdvice.from_list(result.courses).model_dump()
        yield {
            "scored_at_utc": stored_list.created_at,
            "published": stored_list.is_published,
            **list_record,
            "inputs": features,
            "record": select_record(connection, result.list_id, result.row).to_json(),
        }


def erase_student(session: WorkspaceSession, *identifiers: str) -> ErasureReport:
    """Erase the student of each identifier, in one transaction, then the database's own copies of their rows.

    Raises InputError, and erases nobody, if a job or a refresh is running or an identifier is ambiguous.
    """
    report, erasers = ErasureReport(), []
    with session.transaction(Permission.ADMINISTER, LockMode.EXCLUSIVE) as connection:
        running_requests = connection.scalars(select(jobs.c.request).where(jobs.c.status == "running")).all()
        # An analysis job stores statistics about a model, and no student.
        if any(request["kind"] != "study" for request in running_requests):
            raise InputError("A job is running, and would write this student back. Erase them once it has ended.")
        if is_lease_held(connection):
            raise InputError("A refresh is running, and would write this student back. Erase them once it has ended.")
        report.refreshed_lists = [plan.list_name for plan in select_plans(connection)]
        identities = {text: resolve_identifier(connection, text) for text in identifiers}
        erased_keys: set[str] = set()
        for text, identity in identities.items():
            if erased_keys.issuperset(identity.student_keys):
                continue
            # An identifier shared with a student who has just been erased is now this one's alone.
            current_identity = replace(
                load_identity(connection, identity.student_keys), unregistered=identity.unregistered
            )
            if result := _erase_identity(session, connection, current_identity):
                report.summaries[text], eraser = result
                erasers.append(eraser)
                erased_keys.update(current_identity.student_keys)
            else:
                report.not_found.append(text)
        delete_unreferenced_records(connection)
        delete_unreferenced_rows(connection, file_parts, list_archives)
        prune_students(connection)
        has_privilege = has_vacuum_privilege(connection)
    try:
        for eraser in erasers:
            erase_from_log(session.workspace.home / "jobs.log", eraser)
    except OSError:
        report.residues.append(ResidualDataCause.LOG_NOT_WRITABLE)
    if not session.purge_deleted_data(full=True):
        report.residues.append(
            ResidualDataCause.DATABASE_BUSY if has_privilege else ResidualDataCause.NOT_DATABASE_OWNER
        )
    report.replaced_copies = list_replaced_copies(session.workspace.home)
    return report


def _erase_identity(
    session: WorkspaceSession, connection: Connection, identity: StudentIdentity
) -> tuple[StudentSummary, TextEraser] | None:
    search, names, cell_values = _StudentSearch(session, connection, identity), {identity.name}, set()
    emptied_cohort_ids = []
    for rows in search.iterate_cohorts():
        names |= rows.names
        cell_values |= _find_exclusive_text(rows)
        if rows.masks[0].all():
            emptied_cohort_ids.append(rows.cohort_id)
        else:
            _delete_file_rows(session, rows)
    if (summary := search.summarize()) is None:
        return None
    is_listed, keys = search.keys.build_list_condition(), search.keys.student_keys
    _restore_archived_rows(session, keys)
    names |= set(connection.scalars(select(list_rows.c.name).where(is_listed)))
    invalidate_cache(connection, risk_lists.c.id.in_(select(list_rows.c.list_id).where(is_listed)))
    row_keys = select(*list_rows.c["list_id", "row"]).where(is_listed)
    connection.execute(delete(list_details).where(tuple_(*list_details.c["list_id", "row"]).in_(row_keys)))
    connection.execute(delete(list_rows).where(is_listed))
    connection.execute(delete(students).where(students.c.student_key.in_(keys)))
    withdraw_before_deletion(session, risk_lists.c.cohort_id.in_(emptied_cohort_ids), include_real=True)
    connection.execute(delete(cohorts).where(cohorts.c.id.in_(emptied_cohort_ids)))
    withdraw_models(connection, summary.affected_models)
    terms = names | {extract_student_id(key) for key in keys if not is_row_key(key)}
    terms |= {item.value for item in (*identity.identifiers, identity.unregistered) if item}
    eraser = TextEraser(connection, terms - {""}, cell_values)
    erase_from_database(session, connection, eraser)
    write_audit_event(
        session, "erased", f"One student, from {summary.row_count:,} rows of files, every list and the contact log"
    )
    for model in summary.affected_models:
        write_audit_event(session, "withdrew", f"Model {model.id}, whose file held students' rows")
    return summary, eraser


def _find_exclusive_text(rows: CohortRows) -> set[str]:
    """Return the cells with letters that only this student has, such as a note, which a warning may quote."""
    values: set[str] = set()
    for table, mask in zip(rows.sources.tables, rows.masks[: 1 + len(rows.sources.joins)], strict=False):
        for text_column in table.columns.values():
            codes = set(text_column.codes[mask].tolist()) - {-1}
            values |= {text_column.unique_values.iloc[code] for code in codes if code not in text_column.codes[~mask]}
    return {value for value in values if any(map(str.isalpha, value))}


def _delete_file_rows(session: WorkspaceSession, rows: CohortRows) -> None:
    tables = zip(rows.sources.tables, rows.masks, strict=True)
    cohort_table, *other_tables = (replace(table, frame=table.frame[~mask]) for table, mask in tables)
    join_count = len(rows.sources.joins)
    remaining_sources, labels = (
        SourceTables(cohort_table, tuple(other_tables[:join_count]), tuple(other_tables[join_count:])),
        None,
    )
    # The remaining rows may not form a valid cohort, which must not block the erasure.
    with contextlib.suppress(InputError):
        labels = build_labels(build_cohort(remaining_sources, rows.layout))
    replace_sources(session, rows.cohort_id, remaining_sources, labels)
