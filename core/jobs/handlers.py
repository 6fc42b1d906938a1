"""A handler for each kind of job. A handler computes its results and returns a callback that saves them."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import psutil

from ..dataset.as_of import AsOf
from ..dataset.cohort import build_cohort
from ..dataset.labels.labelling import Labels, build_labels
from ..dataset.layout.checkpoint import format_checkpoint
from ..dataset.layout.schema import Layout
from ..errors import InputError
from ..evaluation.analyses.results import DEFAULT_ANALYSES
from ..findings import Message, join_messages
from ..ingestion.table import SourceTables
from ..model_file.model_card import Model
from ..modeling.training.cross_validation import ProgressCallback
from ..modeling.training.recipes import Recipe, get_recipe
from ..scoring.risk_list import RiskList
from ..scoring.summaries.results import ListSummary
from ..workflows.datasets.stored_cohorts import resolve_training_layout
from ..workflows.demo.current_list import create_demo
from ..workflows.demo.history import create_history
from ..workflows.overview.summaries import summarize_history
from ..workflows.refresh.pipeline import refresh_list
from ..workflows.scoring.risk_lists import PendingRiskList, create_risk_list
from ..workflows.training.analyses import add_analysis_result, run_analyses
from ..workflows.training.external_validation import validate_externally
from ..workflows.training.pipeline import train_model
from ..workspace.database.connection import WorkspaceSession
from ..workspace.repositories.cohorts import StoredCohort, get_cohort, load_sources
from ..workspace.repositories.models import add_model, list_models, load_card, load_model, update_card
from ..workspace.repositories.risk_lists.capacity import inherit_capacity
from ..workspace.repositories.risk_lists.reader import get_holdout_list, get_list
from ..workspace.repositories.risk_lists.summaries import store_summary
from ..workspace.repositories.risk_lists.writer import add_list
from .requests import (
    ANALYSIS_JOB_TITLE,
    AnalysisRequest,
    DemoHistoryRequest,
    DemoRequest,
    ExternalValidationRequest,
    JobRequest,
    RefreshRequest,
    ScoreRequest,
    TrainRequest,
)
from .runner import start_job

# Saves a job's results and returns its completion message.
SaveCallback = Callable[[], Message | str]


@dataclass(frozen=True, eq=False)
class _PendingModel:
    """An unsaved model, with its holdout list and, if the cohort has unlabelled students, their risk list."""

    model: Model
    labels: Labels
    fit_seconds: float
    holdout: RiskList
    holdout_outcomes: np.ndarray
    summary: ListSummary
    unlabelled_list: PendingRiskList | None
    warning: Message

    def save(self, session: WorkspaceSession, name: str, cohort: StoredCohort, series: str | None = None) -> int:
        model_id = add_model(session, name, self.model, series, self.fit_seconds)
        holdout_id = add_list(
            session, model_id, cohort.id, self.holdout, self.holdout_outcomes, layout_version=cohort.layout_version
        )
        store_summary(session, holdout_id, self.summary)
        inherit_capacity(session, model_id)
        if self.unlabelled_list:
            self.unlabelled_list.save(session, model_id, cohort)
        return model_id


def _create_model(
    session: WorkspaceSession,
    sources: SourceTables,
    layout: Layout,
    recipe: Recipe,
    seed: int,
    progress: ProgressCallback,
) -> _PendingModel:
    training = train_model(sources, layout, recipe, seed, lambda fraction, step: progress(0.9 * fraction, step))
    progress(0.9, "Working out each student's reasons")
    labels, unlabelled_list, warning = training.file_labels, None, Message()
    if labels.unlabelled.any():
        try:
            unlabelled_list = create_risk_list(
                session, sources, training.plan.cohort.enrolments, labels, training.model
            )
        except InputError as error:
            warning = Message(t" Its open students could not be listed: {error.message}")
    return _PendingModel(
        training.model,
        labels,
        training.seconds,
        training.score_holdout(),
        training.holdout_outcomes,
        summarize_history(training.plan.cohort.enrolments, labels),
        unlabelled_list,
        warning,
    )


def _start_analyses(session: WorkspaceSession, model_ids: list[int], recipe: Recipe) -> None:
    """A recipe with custom hyperparameters is slow to fit, so the analyses that refit it run only on request."""
    analyses = ("rfe", "smote_map") if recipe.settings else DEFAULT_ANALYSES
    start_job(session, ANALYSIS_JOB_TITLE, AnalysisRequest(model_ids=model_ids, studies=analyses))


def _run_training(session: WorkspaceSession, request: TrainRequest, progress: ProgressCallback) -> SaveCallback:
    cohort, sources = get_cohort(session, request.cohort_id), load_sources(session, request.cohort_id)
    recipe, layout = request.build_recipe(), resolve_training_layout(sources, cohort.layout)
    checkpoints = sorted(set(request.checkpoints) or [cohort.layout.checkpoint], key=cohort.layout.convert_to_day)
    results: dict[str, _PendingModel] = {}
    for checkpoint in checkpoints:
        parts = (
            cohort.name,
            *request.list_settings(),
            checkpoints != [cohort.layout.checkpoint] and f"at {format_checkpoint(checkpoint)}",
        )
        name = ", ".join(part for part in parts if part)
        results[name] = _create_model(
            session,
            sources,
            request.build_layout(layout, checkpoint),
            recipe,
            request.seed,
            lambda fraction, step: progress((len(results) + fraction) / len(checkpoints), step),
        )

    def save() -> Message:
        get_cohort(session, cohort.id)
        series = uuid.uuid4().hex if len(results) > 1 else None
        model_ids = [result.save(session, name, cohort, series) for name, result in results.items()]
        _start_analyses(session, model_ids, recipe)
        status_text = f"{len(results)} models are ready." if series else "The model is ready."
        return join_messages("", [t"{status_text}", *dict.fromkeys(result.warning for result in results.values())])

    return save


def _run_scoring(session: WorkspaceSession, request: ScoreRequest, progress: ProgressCallback) -> SaveCallback:
    cohort, sources = get_cohort(session, request.cohort_id), load_sources(session, request.cohort_id)
    built_cohort = build_cohort(sources, cohort.layout)
    labels = build_labels(built_cohort)
    progress(0.3, "Working out each student's reasons")
    model = load_model(session, request.model_id)
    # The files describe the students as they were at the upload, however much later they are scored.
    as_of = AsOf.parse([request.as_of] if request.as_of else [], cohort.upload_date)
    pending_list = create_risk_list(session, sources, built_cohort, labels, model, request.model_id, as_of)

    def save() -> str:
        list_id = pending_list.save(session, request.model_id, cohort)
        if get_list(session, list_id).is_stale:
            raise InputError(f"The layout of '{cohort.name}' changed during scoring. Score it again.")
        return f"The new risk list has {pending_list.size}."

    return save


def _run_external_validation(
    session: WorkspaceSession, request: ExternalValidationRequest, progress: ProgressCallback
) -> SaveCallback:
    cohort, sources = get_cohort(session, request.cohort_id), load_sources(session, request.cohort_id)
    model = load_model(session, request.model_id)
    name = next(stored_model.name for stored_model in list_models(session) if stored_model.id == request.model_id)
    progress(0.3, "Measuring on these students")
    result = validate_externally(sources, model)

    def save() -> str:
        model_id = add_model(session, f"{name}, tested on {cohort.name}", result.model)
        add_list(session, model_id, get_cohort(session, cohort.id).id, result.holdout_list, result.outcomes)
        return f"It was tested on {result.model.card.test_size}, and saved with that evidence as model {model_id}."

    return save


def _run_analyses(session: WorkspaceSession, request: AnalysisRequest, progress: ProgressCallback) -> SaveCallback:
    """Unlike other handlers, saves each result when it is ready, because the results are independent."""
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    for model_index, model_id in enumerate(request.model_ids):
        card = load_card(session, model_id)
        holdout_list = get_holdout_list(session, model_id)
        if holdout_list is None:
            raise InputError(f"The training cohort of model {model_id} is not in this workspace.")

        def report_progress(fraction: float, step: str, model_index: int = model_index) -> None:
            progress((model_index + fraction) / len(request.model_ids), step)

        missing_analyses = [name for name in request.studies if getattr(card.evaluation.analyses, name) is None]
        sources = load_sources(session, holdout_list.cohort_id)
        for name, result in run_analyses(sources, card, missing_analyses, report_progress):
            update_card(session, model_id, partial(add_analysis_result, name=name, result=result))
    return lambda: ""


def _run_demo(session: WorkspaceSession, request: DemoRequest, progress: ProgressCallback) -> SaveCallback:
    today = date.today()
    pending_demo = create_demo(session, request.enrolled_count, today, progress)

    def save() -> str:
        demo = pending_demo.save(session)
        if demo.publication_id is None:
            _start_analyses(session, [demo.model_id], get_recipe())
        else:
            history = DemoHistoryRequest(list_id=demo.list_id, publication_id=demo.publication_id, today=today)
            start_job(session, "Earlier lists and their outcomes", history)
        return ""

    return save


def _run_demo_history(
    session: WorkspaceSession, request: DemoHistoryRequest, progress: ProgressCallback
) -> SaveCallback:
    pending_history = create_history(session, request.list_id, request.publication_id, request.today, progress)

    def save() -> str:
        pending_history.save(session)
        _start_analyses(session, [get_list(session, request.list_id).model_id], get_recipe())
        return ""

    return save


def _run_refresh(session: WorkspaceSession, request: RefreshRequest, progress: ProgressCallback) -> SaveCallback:
    """The workflow saves and reports its own result, as it does for the command."""
    refresh_list(session, request.plan_id, only_if_due=request.only_if_due, progress=progress)
    return lambda: ""


def handle_request(session: WorkspaceSession, request: JobRequest, progress: ProgressCallback) -> SaveCallback:
    """Run the handler of `request` and return the callback that saves its results."""
    if isinstance(request, TrainRequest):
        return _run_training(session, request, progress)
    if isinstance(request, ScoreRequest):
        return _run_scoring(session, request, progress)
    if isinstance(request, ExternalValidationRequest):
        return _run_external_validation(session, request, progress)
    if isinstance(request, RefreshRequest):
        return _run_refresh(session, request, progress)
    if isinstance(request, AnalysisRequest):
        return _run_analyses(session, request, progress)
    if isinstance(request, DemoHistoryRequest):
        return _run_demo_history(session, request, progress)
    return _run_demo(session, request, progress)
