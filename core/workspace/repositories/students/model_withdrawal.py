"""Withdraws the models whose files may hold an erased student's row, as k-NN's and a kernel SVM's do.

Those rows have no ids and may be resampled, so one cannot be removed. The whole file is deleted instead. The card and
the risk lists stay, and they are all that advisors' pages need apart from what-if.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select, update

from ...database.connection import WorkspaceSession
from ...database.query_cache import invalidate_cache
from ...database.schema import get_utc_now, models, risk_lists
from ..models import StoredModel, list_models, load_card


def find_affected_models(
    session: WorkspaceSession, connection: Connection, cohort_ids: Collection[int], simulated_flags: Collection[bool]
) -> list[StoredModel]:
    """Return the models that keep rows, unless they were trained here on a cohort that is not in `cohort_ids`.

    `simulated_flags` says whether the student is real, simulated or both. A loaded model's students are unknown.
    """
    candidates = (model for model in list_models(session) if not model.withdrawn_at)
    cards = {model: load_card(session, model.id) for model in candidates if model.simulated in simulated_flags}
    query = select(risk_lists.c.model_id).where(risk_lists.c.is_trial, risk_lists.c.cohort_id.not_in(cohort_ids))
    other_cohort_model_ids = set(connection.scalars(query))
    # A retested or reloaded copy has the sketch of the training rows that its original has.
    unaffected_sketches = [
        card.sketch
        for model, card in cards.items()
        if model.id in other_cohort_model_ids and card.evaluation.split != "other-cohort"
    ]
    return [model for model, card in cards.items() if card.student_row_count and card.sketch not in unaffected_sketches]


def withdraw_models(connection: Connection, stored_models: Sequence[StoredModel]) -> None:
    """Delete the models' files, so that they can no longer score or be downloaded."""
    model_ids = [model.id for model in stored_models]
    connection.execute(update(models).where(models.c.id.in_(model_ids)).values(file=b"", withdrawn_at=get_utc_now()))
    invalidate_cache(connection, risk_lists.c.model_id.in_(model_ids))
