"""Stored cohorts: their layouts and source tables."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, insert, select, true, update

from ...dataset.labels.labelling import Labels
from ...dataset.layout.schema import Layout
from ...errors import InputError
from ...ingestion.table import SourceTables
from ...population import PopulationSize, restore_population_size
from ..database.connection import WorkspaceSession
from ..database.dialects import LockMode
from ..database.schema import cohorts, file_parts, get_utc_now, list_archives, risk_lists, students
from ..permissions import Permission
from .audit_log import write_audit_event
from .campaigns.experiments import store_experiment_results
from .outcome_counts import count_outcomes, store_outcome_counts
from .publications import withdraw_before_deletion
from .risk_lists.record_storage import delete_unreferenced_records
from .storage.list_archives import restore_lists
from .storage.segments import delete_unreferenced_rows
from .storage.uploads import EncodedSources, encode_sources, insert_sources, select_sources
from .students.identities import CohortStudents, prune_students, register_students, reregister_students
from .students.keys import get_row_key_prefix


@dataclass(frozen=True)
class StoredCohort:
    """`layout_version` increases with each change to `layout`.

    `exclusion_reasons` has the reason for each column that a model would not use, or is None if it was not screened.
    `is_expired` means that the retention period has deleted its files.
    """

    id: int
    name: str
    created_at: datetime
    simulated: bool
    size: PopulationSize
    labelled_size: PopulationSize
    unlabelled_size: PopulationSize
    layout: Layout
    layout_version: int
    exclusion_reasons: dict[str, str] | None
    is_expired: bool = False

    @property
    def upload_date(self) -> date:
        """The date of `created_at` in the server's time zone."""
        return self.created_at.replace(tzinfo=UTC).astimezone().date()

    @property
    def labelled_count(self) -> int:
        return self.labelled_size.row_count

    @property
    def unlabelled_count(self) -> int:
        return self.unlabelled_size.row_count


@dataclass(frozen=True, eq=False)
class PendingCohort:
    """The parts of storing a cohort that need no write lock."""

    encoded: EncodedSources
    layout: Layout
    labels: Labels
    members: CohortStudents
    outcome_counts: list[dict[str, Any]]


def prepare_cohort(session: WorkspaceSession, sources: SourceTables, layout: Layout, labels: Labels) -> PendingCohort:
    """Return the cohort, ready for `insert_cohort`. Nothing is stored."""
    session.actor.require_permission(Permission.EDIT_DATA)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        encoded = encode_sources(connection, sources)
        counts = count_outcomes(session, sources, layout, labels, get_utc_now())
    return PendingCohort(encoded, layout, labels, CohortStudents.from_sources(sources, layout), counts)


def insert_cohort(
    session: WorkspaceSession, name: str, pending: PendingCohort, exclusion_reasons: dict[str, str] | None = None
) -> int:
    """Store a cohort, register its students, count its outcomes against earlier publications, and return its id."""
    sources, layout = pending.encoded.sources, pending.layout
    values = _build_cohort_values(name, layout, pending.labels, exclusion_reasons) | {"created_by": session.actor.name}
    with session.transaction(Permission.EDIT_DATA) as connection:
        cohort_id: int = connection.execute(insert(cohorts).values(values).returning(cohorts.c.id)).scalar_one()
        insert_sources(connection, cohort_id, pending.encoded)
        register_students(connection, cohort_id, pending.members)
        store_outcome_counts(connection, cohort_id, pending.outcome_counts)
        store_experiment_results(connection, cohort_id, layout, lambda: sources)
        write_audit_event(session, "uploaded", f"Cohort {cohort_id}, of {len(sources.cohort):,} rows")
        return cohort_id


def add_cohort(
    session: WorkspaceSession,
    name: str,
    sources: SourceTables,
    layout: Layout,
    labels: Labels,
    exclusion_reasons: dict[str, str] | None = None,
) -> int:
    """Prepare and insert a cohort, and return its id."""
    return insert_cohort(session, name, prepare_cohort(session, sources, layout, labels), exclusion_reasons)


def update_cohort(
    session: WorkspaceSession,
    cohort_id: int,
    name: str,
    layout: Layout,
    labels: Labels,
    exclusion_reasons: dict[str, str] | None = None,
) -> None:
    """A changed `layout` makes the cohort's risk lists stale. Renaming the cohort or the layout does not."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        cohort, sources = get_cohort(session, cohort_id), load_sources(session, cohort_id)
        is_changed = layout.copy_with(name=cohort.layout.name) != cohort.layout
        values = _build_cohort_values(name, layout, labels, exclusion_reasons)
        values["layout_version"] = cohort.layout_version + is_changed
        connection.execute(update(cohorts).where(cohorts.c.id == cohort_id).values(values))
        if is_changed:
            # Erasure compares a stale list's keys with the cohort's, and reads them from `list_rows`.
            list_query = select(risk_lists.c.id).where(risk_lists.c.cohort_id == cohort_id)
            restore_lists(connection, connection.scalars(list_query).all())
            reregister_students(connection, cohort_id, sources, layout)
        store_outcome_counts(connection, cohort_id, count_outcomes(session, sources, layout, labels, cohort.created_at))
        store_experiment_results(connection, cohort_id, layout, lambda: sources)
        write_audit_event(session, "changed", f"The layout of cohort {cohort_id}")


def replace_sources(session: WorkspaceSession, cohort_id: int, sources: SourceTables, labels: Labels | None) -> None:
    """Replace a cohort's tables. Without `labels`, the labelled and unlabelled counts are left unchanged.

    The replaced rows stay in their segments until `delete_unreferenced_rows`.
    """
    counts = _count_labels(labels) if labels else {"students": len(sources.cohort), "people": None}
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(update(cohorts).where(cohorts.c.id == cohort_id).values(counts))
        encoded = encode_sources(connection, sources, cohort_id)
        connection.execute(delete(file_parts).where(file_parts.c.cohort_id == cohort_id))
        insert_sources(connection, cohort_id, encoded)


def _build_cohort_values(
    name: str, layout: Layout, labels: Labels, exclusion_reasons: dict[str, str] | None
) -> dict[str, object]:
    return {
        "name": name,
        "layout": layout.model_dump(mode="json"),
        "simulated": layout.simulated,
        "exclusion_reasons": exclusion_reasons,
        **_count_labels(labels),
    }


def _count_labels(labels: Labels) -> dict[str, int | None]:
    return {
        "students": len(labels.unlabelled),
        "known": len(labels.labelled_rows),
        "open": int(labels.unlabelled.sum()),
        "people": labels.count_population().student_count,
        "known_people": labels.count_population(labels.labelled_rows).student_count,
        "open_people": labels.count_population(labels.unlabelled).student_count,
    }


def list_cohorts(session: WorkspaceSession, *, include_expired: bool = False) -> list[StoredCohort]:
    """Return the cohorts, newest first."""
    return _select_cohorts(session, true() if include_expired else cohorts.c.expired_at.is_(None))


def get_cohort(session: WorkspaceSession, cohort_id: int) -> StoredCohort:
    """Return a cohort. Raises InputError if it has been deleted."""
    if matches := _select_cohorts(session, cohorts.c.id == cohort_id):
        return matches[0]
    raise InputError("That cohort has been deleted.")


def _select_cohorts(session: WorkspaceSession, condition: ColumnElement[bool]) -> list[StoredCohort]:
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        rows = connection.execute(select(cohorts).where(condition).order_by(cohorts.c.id.desc()))
        return [_parse_cohort(row) for row in rows]


def _parse_cohort(row: Row) -> StoredCohort:
    layout = Layout.model_validate(row.layout)
    size = restore_population_size(row.students, row.people, layout.ids)

    def get_subset_size(row_count: int, student_count: int | None) -> PopulationSize:
        return PopulationSize(row_count, row_count if size.unit == "student" else student_count)

    return StoredCohort(
        id=row.id,
        name=row.name,
        created_at=row.created_at,
        simulated=row.simulated,
        size=size,
        labelled_size=get_subset_size(row.known, row.known_people),
        unlabelled_size=get_subset_size(row.open, row.open_people),
        layout=layout,
        layout_version=row.layout_version,
        exclusion_reasons=row.exclusion_reasons,
        is_expired=row.expired_at is not None,
    )


def load_sources(session: WorkspaceSession, cohort_id: int) -> SourceTables:
    """Return a cohort's tables. Raises InputError if it has been deleted or has expired."""
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        if get_cohort(session, cohort_id).is_expired:
            raise InputError(f"The files of cohort {cohort_id} were deleted after the retention period.")
        return select_sources(connection, cohort_id)


def delete_cohort(session: WorkspaceSession, cohort_id: int) -> None:
    """Delete a cohort and its risk lists, but not its models. Raises InputError if a real list of it is published."""
    with session.transaction(Permission.EDIT_DATA, LockMode.EXCLUSIVE) as connection:
        withdraw_before_deletion(session, risk_lists.c.cohort_id == cohort_id)
        connection.execute(delete(cohorts).where(cohorts.c.id == cohort_id))
        # These students have no id, so their entries could never be found again, even for erasure.
        connection.execute(delete(students).where(students.c.student_key.startswith(get_row_key_prefix(cohort_id))))
        delete_unreferenced_records(connection)
        delete_unreferenced_rows(connection, file_parts, list_archives)
        prune_students(connection)
        write_audit_event(session, "deleted", f"Cohort {cohort_id}")
    session.purge_deleted_data()
