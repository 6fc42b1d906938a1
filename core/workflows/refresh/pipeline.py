"""The refresh that the command, "Run now" and the schedule share: read, score, gate, publish, notify."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from ...dataset.as_of import AsOf
from ...errors import InputError, format_names
from ...findings import Finding, Severity
from ...modeling.training.cross_validation import ProgressCallback
from ...outreach.list_names import resolve_list_name
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.models import list_models, list_series, load_model
from ...workspace.repositories.refresh.candidates import Candidate
from ...workspace.repositories.refresh.plans import RefreshPlan, list_plans
from ...workspace.repositories.refresh.runs import (
    REFRESH_LEASE,
    RefreshRun,
    RunStatus,
    finish_run,
    insert_run,
    select_run,
)
from ..administration.storage import reduce_storage_after_publication
from ..memory import release_unused_memory
from ..publishing.gate import PublicationBlockedError
from ..publishing.publish import AlreadyPublishedError, PendingPublication, prepare_publication, publish_list
from ..scheduling import hold_lease
from .candidates import propose_candidate
from .notifications import enqueue_due_digests, enqueue_failure_notice
from .reading import read_plan_sources
from .review import get_data_date, supersede_runs
from .status import get_process_identity, has_list_ended, is_plan_due, reconcile_runs

_logger = logging.getLogger(__name__)


class RefreshInProgressError(InputError):
    def __init__(self) -> None:
        super().__init__("Another refresh is running. Run this one when it has ended.")


@dataclass(frozen=True)
class RefreshResult:
    """`candidate` is set if the run tried to train one."""

    run: RefreshRun
    candidate: Candidate | None = None


def find_plans(session: WorkspaceSession, list_names: Sequence[str] = ()) -> list[RefreshPlan]:
    """Return the plans of `list_names`, or by default of every list that has not ended.

    Raises `InputError` if a name has no plan, or if there is no plan at all.
    """
    plans = {plan.list_name: plan for plan in list_plans(session)}
    if not plans:
        raise InputError("No refresh is set up. An administrator adds one in the dashboard, under Sources.")
    names = dict.fromkeys(resolve_list_name(name, plans) for name in list_names)
    if unknown_names := [name for name in names if name not in plans]:
        raise InputError(f"There is no refresh of {format_names(unknown_names)}; there is of {format_names(plans)}.")
    return [plans[name] for name in names] or [plan for plan in plans.values() if not has_list_ended(session, plan)]


def refresh_list(
    session: WorkspaceSession,
    plan_id: int,
    *,
    accept: Collection[str] = (),
    only_if_due: bool = False,
    progress: ProgressCallback = lambda *_: None,
) -> RefreshResult | None:
    """Run a plan in this process. Return its stored result, or None if `only_if_due` and it is not due.

    A run that fails or is blocked is a result too, and leaves the current list as it is. `accept` is as in
    `publish_list`. Raises `RefreshInProgressError` if another refresh is running, and `InputError` if the plan has
    been deleted or the workspace fails.
    """
    session.actor.require_permission(Permission.EDIT_DATA)
    # The lease and the digests belong to the workspace, not to the analyst who starts the run.
    system_session = session.workspace.create_session(replace(session.actor, permissions=frozenset(Permission)))
    reconcile_runs(session)
    with hold_lease(system_session, REFRESH_LEASE) as is_acquired:
        if not is_acquired:
            raise RefreshInProgressError
        with session.transaction(Permission.EDIT_DATA) as connection:
            plan = next((plan for plan in list_plans(session) if plan.id == plan_id), None)
            if plan is None:
                raise InputError("That refresh has been deleted.")
            if only_if_due and not is_plan_due(session, plan):
                return None
            run = select_run(connection, insert_run(connection, plan.id, session.actor.name, get_process_identity()))
        pending = _execute_run(session, plan, run, accept, progress)
        with session.transaction(Permission.VIEW_STUDENTS) as connection:
            run = select_run(connection, run.id)
        supersede_runs(session, run)
        if run.status is RunStatus.PUBLISHED:
            enqueue_due_digests(system_session, date.today())
        if pending is None or run.status not in (RunStatus.PUBLISHED, RunStatus.UNCHANGED):
            return RefreshResult(run)
        sources, model_id = pending.sources, pending.model_id
        # Archiving and training need the memory that the scored list holds.
        del pending
        release_unused_memory(sources)
        reduce_storage_after_publication(session)
        assert model_id is not None
        return RefreshResult(run, propose_candidate(session, plan, run, sources, model_id, progress))


def _execute_run(
    session: WorkspaceSession, plan: RefreshPlan, run: RefreshRun, accept: Collection[str], progress: ProgressCallback
) -> PendingPublication | None:
    """Store the run's result. Return the scored data, or None if the run failed."""
    try:
        pending = _score_sources(session, plan, get_data_date(run), progress)
        progress(0.8, "Checking and publishing")
        _publish_pending(session, run, pending, accept)
        return pending
    except InputError as error:
        _store_result(session, run, RunStatus.FAILED, [Finding("refresh-failed", Severity.BLOCKING, error.message)])
    except KeyboardInterrupt, SystemExit:
        _store_result(session, run, RunStatus.CANCELLED, [])
        raise
    except Exception as error:
        _logger.exception("Refresh run %d failed", run.id)
        text = t"An unexpected {type(error).__name__} occurred. See jobs.log, or the output of the command."
        _store_result(session, run, RunStatus.FAILED, [Finding("refresh-crashed", Severity.BLOCKING, text)])
    return None


def _score_sources(
    session: WorkspaceSession, plan: RefreshPlan, day: date, progress: ProgressCallback
) -> PendingPublication:
    stored_model = next((model for model in list_models(session) if model.id == plan.settings.model_id), None)
    if stored_model is None:
        raise InputError(t"Its model has been deleted. An administrator must choose another, under Sources.")
    model_ids = [member.id for member, _ in list_series(session, stored_model)]
    models = [load_model(session, model_id) for model_id in model_ids]
    sources = read_plan_sources(session, plan.settings, lambda source: progress(0.1, f"Reading {source.name}"))
    progress(0.4, "Scoring")
    return prepare_publication(session, sources, models, AsOf(day), list_name=plan.list_name, model_ids=model_ids)


def _publish_pending(
    session: WorkspaceSession, run: RefreshRun, pending: PendingPublication, accept: Collection[str]
) -> None:
    """The list, its publication and the run's status are one transaction, so a killed process leaves none of them."""
    assert pending.model_id is not None
    try:
        with session.transaction(Permission.EDIT_DATA):
            list_id = pending.save(session, pending.model_id)
            try:
                findings = publish_list(
                    session, list_id, pending.as_of.day, allow_republish=False, accept=accept, list_name=run.list_name
                ).report.findings
                status = RunStatus.PUBLISHED
            except PublicationBlockedError as error:
                status, findings = RunStatus.BLOCKED, error.blocking + error.warnings
            if not _store_result(session, run, status, findings + pending.findings, list_id):
                raise InputError(t"The run was ended or deleted while it was scoring.")
    except AlreadyPublishedError as error:
        publication = error.publication
        if not publication.is_current:
            raise InputError(
                t"The data is the same as that of list {publication.list_id}, which was withdrawn or ended. Correct "
                t"the data, or publish its cohort again on the Publish page."
            ) from None
        _store_result(session, run, RunStatus.UNCHANGED, [], publication.list_id)


def _store_result(
    session: WorkspaceSession, run: RefreshRun, status: RunStatus, findings: list[Finding], list_id: int | None = None
) -> bool:
    with session.transaction(Permission.EDIT_DATA) as connection:
        is_stored = finish_run(connection, run.id, status, findings, list_id)
        if is_stored and (finished_run := select_run(connection, run.id)).needs_review:
            enqueue_failure_notice(session, finished_run)
        return is_stored
