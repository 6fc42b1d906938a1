"""A model's capacity: how many students its lists put in High and Medium, and whom that number would reach."""

import numpy as np
from sqlalchemy import Connection, select

from ....findings import MIN_GROUP_SIZE
from ....model_file.model_card import ModelCard
from ....scoring.bands import Capacity
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute
from ...database.schema import list_rows
from ...permissions import Permission
from ..audit_log import write_audit_event
from ..models import list_models, load_card, update_card
from ..playbooks import load_playbook
from ..publications import list_current_publications
from .bands import refresh_bands
from .reader import get_list

_MAX_CURVE_POINTS = 200


def set_capacity(session: WorkspaceSession, model_id: int, capacity: Capacity | None) -> None:
    """Set the capacity that bands a model's unpublished and future lists. None restores the model's thresholds.

    The playbook's band rule, if there is one, takes precedence.
    """
    with session.transaction(Permission.EDIT_DATA):
        update_card(session, model_id, lambda card: card.copy_with(capacity=capacity))
        refresh_bands(session, load_playbook(session).rule, model_id)
        write_audit_event(session, "changed", f"The bands of model {model_id}")


def inherit_capacity(session: WorkspaceSession, model_id: int) -> None:
    """Give a newly stored model that has no capacity the capacity of the model that it succeeds, if any.

    That is another model of the same outcome column: one with a current list if any has one, and else the newest.
    """
    with session.transaction(Permission.EDIT_DATA):
        card = load_card(session, model_id)
        current_ids = {get_list(session, item.list_id).model_id for item in list_current_publications(session)}
        stored_models = sorted(list_models(session), key=lambda stored_model: stored_model.id not in current_ids)
        cards = (load_card(session, stored_model.id) for stored_model in stored_models if stored_model.id != model_id)
        predecessor = next((other for other in cards if _get_outcome_key(other) == _get_outcome_key(card)), None)
        if predecessor and predecessor.capacity and not card.capacity:
            set_capacity(session, model_id, predecessor.capacity)


def _get_outcome_key(card: ModelCard) -> tuple[bool, str | None]:
    return card.layout.simulated, card.layout.outcome.column if card.layout.outcome else None


def read_cumulative_risks(session: WorkspaceSession, list_id: int) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers of students from the top of the list, from 0 to all, and the sum of the risks at each.

    A step has at least `MIN_GROUP_SIZE` students, unless the whole list has fewer, so it reveals no one's risk.
    """
    query = select(list_rows.c.risk).where(list_rows.c.list_id == list_id, list_rows.c.leads).order_by(list_rows.c.rank)

    def compute_curve(connection: Connection) -> tuple[np.ndarray, np.ndarray]:
        sums = np.cumsum([0.0, *connection.scalars(query)])
        step_count = min(max(1, (len(sums) - 1) // MIN_GROUP_SIZE), _MAX_CURVE_POINTS)
        counts = np.linspace(0, len(sums) - 1, step_count + 1).astype(int)
        return counts, sums[counts]

    return get_or_compute(session, Permission.VIEW_AGGREGATES, [list_id], "cumulative risks", compute_curve)
