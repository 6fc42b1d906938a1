"""Trains a candidate model when enough new outcomes have arrived. Only a person makes it the plan's model."""

import logging
import uuid
from dataclasses import dataclass

from ...dataset.labels.labelling import MIN_TRAINING_STUDENTS
from ...dataset.layout.checkpoint import format_checkpoint
from ...errors import InputError
from ...evaluation.statistics.estimates import MIN_EVALUATION_CLASS_SIZE
from ...findings import Message
from ...ingestion.table import SourceTables
from ...model_file.model_card import Model, ModelCard
from ...modeling.training.cross_validation import ProgressCallback
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.cohorts import add_cohort
from ...workspace.repositories.models import add_model, list_models, list_series, load_model
from ...workspace.repositories.refresh.candidates import (
    Candidate,
    fail_candidate,
    insert_candidate,
    list_candidates,
    offer_candidate,
)
from ...workspace.repositories.refresh.plans import RefreshPlan
from ...workspace.repositories.refresh.runs import RefreshRun
from ...workspace.repositories.risk_lists.summaries import store_summary
from ...workspace.repositories.risk_lists.writer import add_list
from ..datasets.stored_cohorts import resolve_training_layout
from ..overview.summaries import summarize_history
from ..training.pipeline import TrainingResult, train_model
from .comparison import NewOutcomes, compare_candidate, find_new_outcomes
from .notifications import enqueue_candidate_notice
from .review import get_data_date

# Of the students whom the current model was trained on.
_MIN_NEW_OUTCOME_FRACTION = 0.1
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Baseline:
    """The member of the plan's series that scored the run."""

    model_id: int
    model: Model
    new_outcomes: NewOutcomes


def propose_candidate(
    session: WorkspaceSession,
    plan: RefreshPlan,
    run: RefreshRun,
    sources: SourceTables,
    model_id: int,
    progress: ProgressCallback,
) -> Candidate | None:
    """Train and offer a candidate to succeed `model_id`, or return None if too few outcomes are new.

    A failure is stored with the candidate and does not affect `run`, whose list is already published.
    """
    progress(0.9, "Looking for new outcomes")
    try:
        model = load_model(session, model_id)
        new_outcomes = find_new_outcomes(session, sources, model, model_id)
    except InputError:
        # Data that can be scored need not have usable outcomes.
        _logger.warning("Refresh run %d: the outcomes cannot be read, so no candidate is trained", run.id)
        return None
    previous_count = max((item.outcome_count for item in list_candidates(session, plan.id)), default=0)
    if new_outcomes is None or not _has_enough_outcomes(new_outcomes, model.card, previous_count):
        return None
    assert plan.settings.model_id is not None
    with session.transaction(Permission.EDIT_DATA) as connection:
        outcome_count = _count_outcomes(new_outcomes)
        candidate_id = insert_candidate(connection, session.actor.name, run.id, plan.settings.model_id, outcome_count)
    error_message = Message()
    try:
        _train_candidate(session, run, candidate_id, sources, _Baseline(model_id, model, new_outcomes), progress)
    except InputError as error:
        error_message = error.message
    except Exception as error:
        _logger.exception("Candidate %d failed", candidate_id)
        error_message = Message(t"An unexpected {type(error).__name__} occurred. See jobs.log.")
    if error_message:
        with session.transaction(Permission.EDIT_DATA) as connection:
            fail_candidate(connection, candidate_id, error_message)
    return next((item for item in list_candidates(session, plan.id) if item.id == candidate_id), None)


def _count_outcomes(new_outcomes: NewOutcomes) -> int:
    """With a horizon, each term gives a student another outcome. The weeks of one enrolment share theirs."""
    cohort = new_outcomes.cohort
    if cohort.layout.outcome and cohort.layout.outcome.table:
        return len(new_outcomes.rows)
    return len(set(cohort.snapshots.file_rows[new_outcomes.rows].tolist()))


def _has_enough_outcomes(new_outcomes: NewOutcomes, card: ModelCard, previous_count: int) -> bool:
    """The outcomes that an earlier candidate had do not count, so a declined or failed one is not trained again."""
    class_sizes = (new_outcomes.count_students(mask) for mask in (new_outcomes.is_at_risk, ~new_outcomes.is_at_risk))
    trained_count = card.labelled_size.student_count or card.labelled_size.row_count
    min_count = max(MIN_TRAINING_STUDENTS, _MIN_NEW_OUTCOME_FRACTION * trained_count)
    return min(class_sizes) >= MIN_EVALUATION_CLASS_SIZE and _count_outcomes(new_outcomes) - previous_count >= min_count


def _train_candidate(
    session: WorkspaceSession,
    run: RefreshRun,
    candidate_id: int,
    sources: SourceTables,
    baseline: _Baseline,
    progress: ProgressCallback,
) -> None:
    """Each member of the baseline's series gets a successor with its recipe, layout and capacity."""
    stored_model = next((model for model in list_models(session) if model.id == baseline.model_id), None)
    if stored_model is None:
        raise InputError(t"The current model has been deleted.")
    cards = {member.id: card for member, card in list_series(session, stored_model)}
    trainings: dict[int, TrainingResult] = {}
    for member_id, card in cards.items():
        trainings[member_id] = train_model(
            sources,
            resolve_training_layout(sources, card.layout),
            card.recipe,
            card.seed,
            lambda fraction, step: progress((len(trainings) + fraction) / len(cards), f"Candidate model: {step}"),
        )
    compared = trainings[baseline.model_id]
    comparison = compare_candidate(compared, baseline.model, baseline.new_outcomes)
    holdout_lists = {member_id: training.score_holdout() for member_id, training in trainings.items()}
    summary = summarize_history(compared.plan.cohort.enrolments, compared.file_labels)
    name, series = f"{run.list_name}, candidate of {get_data_date(run)}", uuid.uuid4().hex if len(cards) > 1 else None
    with session.transaction(Permission.EDIT_DATA) as connection:
        card = compared.model.card
        cohort_id = add_cohort(session, name, sources, card.layout, compared.file_labels, card.excluded_columns)
        model_ids = {}
        for member_id, training in trainings.items():
            model = Model(training.model.card.copy_with(capacity=cards[member_id].capacity), training.model.predictor)
            suffix = f", at {format_checkpoint(model.card.layout.checkpoint)}" if series else ""
            model_id = model_ids[member_id] = add_model(session, name + suffix, model, series, training.seconds)
            holdout_id = add_list(session, model_id, cohort_id, holdout_lists[member_id], training.holdout_outcomes)
            store_summary(session, holdout_id, summary)
            write_audit_event(session, "trained", f"Model {model_id}, a candidate for refresh {run.plan_id}")
        if not offer_candidate(connection, candidate_id, model_ids[baseline.model_id], comparison):
            raise InputError(t"The refresh was ended or deleted during training.")
        enqueue_candidate_notice(session, run.list_name, candidate_id)
