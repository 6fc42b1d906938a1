"""Candidate models: those that a refresh trained on new outcomes, and that a person adopts or declines."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from ....errors import InputError
from ....evaluation.statistics.estimates import Estimate, MetricEstimates, Verdict
from ....findings import Message
from ....serialization import FrozenModel
from ...database.connection import WorkspaceSession
from ...database.schema import model_candidates, refresh_plans, refresh_runs
from ...permissions import Permission
from ..audit_log import write_audit_event


class CandidateStatus(StrEnum):
    TRAINING = "training"
    FAILED = "failed"
    OFFERED = "offered"
    ADOPTED = "adopted"
    DECLINED = "declined"


class CandidateComparison(FrozenModel):
    """Both models' results on the same rows. Gains are the candidate's, and `verdict` is on its log loss.

    `periods` names the tested terms or intakes, and is empty for a random sample.
    """

    population: str
    periods: tuple[str, ...]
    current: MetricEstimates
    candidate: MetricEstimates
    log_loss_gain: Estimate
    auc_gain: Estimate | None
    verdict: Verdict


@dataclass(frozen=True)
class Candidate:
    """`outcome_count` is the number of outcomes that the plan's model, `baseline_model_id`, had not seen.

    `model_id` is None until training succeeds, and once the model is deleted.
    """

    id: int
    created_at: datetime
    run_id: int
    plan_id: int
    baseline_model_id: int
    outcome_count: int
    status: CandidateStatus
    model_id: int | None
    comparison: CandidateComparison | None
    error: Message


def _select_candidates(connection: Connection, condition: ColumnElement[bool]) -> list[Candidate]:
    query = select(model_candidates, refresh_runs.c.plan_id).join_from(model_candidates, refresh_runs)
    return [
        _parse_candidate(row) for row in connection.execute(query.where(condition).order_by(-model_candidates.c.id))
    ]


def _parse_candidate(row: Row) -> Candidate:
    return Candidate(
        id=row.id,
        created_at=row.created_at,
        run_id=row.run_id,
        plan_id=row.plan_id,
        baseline_model_id=row.baseline_model_id,
        outcome_count=row.outcome_count,
        status=CandidateStatus(row.status),
        model_id=row.model_id,
        comparison=row.comparison and CandidateComparison.model_validate(row.comparison),
        error=Message.from_json(row.error) if row.error else Message(),
    )


def list_candidates(session: WorkspaceSession, plan_id: int) -> list[Candidate]:
    """Return the candidates to succeed the plan's present model, newest first."""
    plan_model_id = select(refresh_plans.c.model_id).where(refresh_plans.c.id == plan_id).scalar_subquery()
    condition = (refresh_runs.c.plan_id == plan_id) & (model_candidates.c.baseline_model_id == plan_model_id)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return _select_candidates(connection, condition)


def select_training_candidates(connection: Connection) -> list[Candidate]:
    """Return the candidates whose stored status is TRAINING. Their processes may have died."""
    return _select_candidates(connection, model_candidates.c.status == CandidateStatus.TRAINING)


def insert_candidate(
    connection: Connection, actor_name: str, run_id: int, baseline_model_id: int, outcome_count: int
) -> int:
    """Return the id of a new TRAINING candidate."""
    values = {"created_by": actor_name, "run_id": run_id, "baseline_model_id": baseline_model_id}
    values |= {"outcome_count": outcome_count, "status": CandidateStatus.TRAINING}
    statement = insert(model_candidates).values(values).returning(model_candidates.c.id)
    candidate_id: int = connection.execute(statement).scalar_one()
    return candidate_id


def _finish_training(connection: Connection, candidate_id: int, **values: object) -> bool:
    columns = model_candidates.c
    statement = update(model_candidates).where(columns.id == candidate_id, columns.status == CandidateStatus.TRAINING)
    return connection.execute(statement.values(values)).rowcount == 1


def offer_candidate(connection: Connection, candidate_id: int, model_id: int, comparison: CandidateComparison) -> bool:
    """Store a candidate's result. Return False, and change nothing, if it is not TRAINING."""
    values = {"model_id": model_id, "comparison": comparison.model_dump(mode="json")}
    return _finish_training(connection, candidate_id, status=CandidateStatus.OFFERED, **values)


def fail_candidate(connection: Connection, candidate_id: int, error: Message) -> bool:
    """Store why a candidate was not trained. Return False, and change nothing, if it is not TRAINING."""
    return _finish_training(connection, candidate_id, status=CandidateStatus.FAILED, error=error.to_json())


def decide_candidate(session: WorkspaceSession, plan_id: int, candidate_id: int, *, adopt: bool) -> None:
    """Make the candidate the plan's model, or decline it, which also declines the earlier offers.

    Raises InputError if it is not on offer.
    """
    with session.transaction(Permission.EDIT_DATA) as connection:
        offers = [item for item in list_candidates(session, plan_id) if item.status is CandidateStatus.OFFERED]
        candidate = next((item for item in offers if item.id == candidate_id and item.model_id), None)
        if candidate is None:
            raise InputError("That candidate is not on offer: it was decided or deleted, or the refresh has changed.")
        for offer in (item for item in offers if item.id <= candidate_id):
            status = CandidateStatus.ADOPTED if adopt and offer is candidate else CandidateStatus.DECLINED
            connection.execute(update(model_candidates).where(model_candidates.c.id == offer.id).values(status=status))
        if adopt:
            statement = update(refresh_plans).where(refresh_plans.c.id == plan_id)
            connection.execute(statement.values(model_id=candidate.model_id))
        decision = "adopted" if adopt else "declined"
        write_audit_event(session, "changed", f"Refresh {plan_id}: candidate model {candidate.model_id} {decision}")
