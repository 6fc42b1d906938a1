"""Recomputes the bands of stored lists. A published list's bands never change."""

import numpy as np
from sqlalchemy import case, select, true, update

from ....scoring.band_rule import BandRule
from ....scoring.bands import Bands
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute, invalidate_cache
from ...database.schema import list_rows, risk_lists
from ...permissions import Permission
from ..models import load_card
from ..storage.list_archives import restore_lists
from .reader import StoredList, list_risk_lists


def compute_bands(session: WorkspaceSession, stored_list: StoredList, rule: BandRule | None) -> Bands:
    """Return the list's bands under `rule`, or under its model's capacity or cut-offs if `rule` is None."""
    policy = load_card(session, stored_list.model_id).get_band_policy(rule)
    student_risk = read_risks(session, stored_list.id, primary_rows_only=True) if policy.is_ranked else None
    return policy.compute_bands(read_risks(session, stored_list.id), student_risk)


def refresh_bands(session: WorkspaceSession, rule: BandRule | None, model_id: int | None = None) -> None:
    """Give each unpublished list, of `model_id` or of any model, the bands that publishing it would give.

    A holdout list is never published, so it follows its model and not `rule`.
    """
    with session.transaction(Permission.EDIT_DATA) as connection:
        for stored_list in list_risk_lists(session):
            if not stored_list.is_published and model_id in (None, stored_list.model_id):
                # A list can be withdrawn after it was archived, and its bands depend on every row.
                restore_lists(connection, [stored_list.id])
                bands = compute_bands(session, stored_list, None if stored_list.is_holdout else rule)
                if bands != stored_list.bands:
                    set_bands(session, stored_list.id, bands)


def read_risks(session: WorkspaceSession, list_id: int, *, primary_rows_only: bool = False) -> np.ndarray:
    """Return the risk of each row, or of each student's primary row."""
    query = select(list_rows.c.risk).where(
        list_rows.c.list_id == list_id, list_rows.c.leads if primary_rows_only else true()
    )
    cache_key = ("risks", primary_rows_only)
    return get_or_compute(
        session,
        Permission.VIEW_STUDENTS,
        [list_id],
        cache_key,
        lambda connection: np.array(connection.scalars(query).all()),
    )


def set_bands(session: WorkspaceSession, list_id: int, bands: Bands) -> None:
    """Store `bands` and reassign each row's band."""
    columns = list_rows.c
    band = case(
        (columns.risk >= bands.high_threshold, "High"), (columns.risk >= bands.medium_threshold, "Medium"), else_="Low"
    )
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(update(list_rows).where(columns.list_id == list_id, columns.band != band).values(band=band))
        invalidate_cache(connection, risk_lists.c.id == list_id)
        connection.execute(
            update(risk_lists).where(risk_lists.c.id == list_id).values(bands=bands.model_dump(mode="json"))
        )
