"""Exports and erases students, and describes the result in the same words on the screen and on the command line."""

from collections.abc import Sequence

from ...errors import format_names, pluralize
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.models import StoredModel
from ...workspace.repositories.students.erasure import (
    ErasureReport,
    ResidualDataCause,
    StudentSummary,
    erase_student,
    export_student,
)
from ..job_status import poll_jobs
from ..refresh.status import reconcile_runs

__all__ = [
    "describe_shared_identifiers",
    "export_student",
    "format_model_names",
    "list_erasure_warnings",
    "run_erasure",
]

_RESIDUE_MESSAGES = {
    ResidualDataCause.DATABASE_BUSY: (
        "The database's files may still hold old copies, because a long read such as a backup is open or the disk is "
        "full. The next erasure that finishes removes them too."
    ),
    ResidualDataCause.NOT_DATABASE_OWNER: (
        "PostgreSQL's statistics may still hold old copies, because this role does not own the database. "
        "Have its owner run VACUUM FULL pg_statistic, or make this role the owner."
    ),
    ResidualDataCause.LOG_NOT_WRITABLE: "jobs.log in the workspace's directory could not be rewritten. Delete it.",
}


def run_erasure(session: WorkspaceSession, identifiers: Sequence[str]) -> ErasureReport:
    """Return the result of `erase_student`, which raises InputError if a job is running or an id is ambiguous."""
    session.actor.require_permission(Permission.ADMINISTER)
    # A job whose process is gone, as after a restore, must not block the erasure.
    poll_jobs(session)
    reconcile_runs(session)
    return erase_student(session, *identifiers)


def format_model_names(models: Sequence[StoredModel]) -> str:
    """Return the models as "Train or load" names them."""
    return format_names((f"{model.id}. {model.name}" for model in models), len(models))


def describe_shared_identifiers(summary: StudentSummary) -> str:
    """Return a warning about the rows that are kept because another student has the same key, or ""."""
    values = sorted({identifier.value for identifier in summary.identity.shared_identifiers})
    if not values:
        return ""
    names = format_names(values)
    return f"Another student also has {names}, so rows that nothing else ties to this student are left alone."


def list_erasure_warnings(report: ErasureReport) -> list[str]:
    """Return what the administrator still has to know or do."""
    warnings = [describe_shared_identifiers(summary) for summary in report.summaries.values()]
    if models := [model for summary in report.summaries.values() for model in summary.affected_models]:
        warnings.append(
            f"Withdrew {pluralize(len(models), 'model')} that kept students' rows: {format_model_names(models)}. "
            "Published lists stay, without what-if. Train again before the next list, and delete downloaded copies."
        )
    if report.summaries and report.refreshed_lists:
        warnings.append(
            f"The next refresh of {format_names(report.refreshed_lists)} brings an erased student back if its sources "
            "still return them. Remove them from the database, or from each query under Sources."
        )
    if copies := report.replaced_copies:
        warnings.append(
            f"A restore kept {pluralize(len(copies), 'file')} of earlier workspaces in {copies[0].parent}. "
            "Erasure does not edit them: delete them."
        )
    return [*filter(None, warnings), *(_RESIDUE_MESSAGES[residue] for residue in report.residues)]
