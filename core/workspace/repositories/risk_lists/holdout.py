"""Reads a model's holdout list: predictions, feature values and SHAP values."""

from functools import partial

import numpy as np
import pandas as pd
from sqlalchemy import and_, func, select

from ....evaluation.predictions import Predictions, ShapSample
from ....model_file.model_card import ModelCard
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute
from ...database.schema import list_details, list_rows
from ...permissions import Permission

_ROWS_WITH_DETAILS = list_rows.join(
    list_details, and_(list_rows.c.list_id == list_details.c.list_id, list_rows.c.row == list_details.c.row)
)


def _read_columns(session: WorkspaceSession, list_id: int, *columns: str, sample_only: bool = False) -> pd.DataFrame:
    columns_by_name = {column.name: column for column in (*list_details.c, *list_rows.c)}
    query = select(*(columns_by_name[name] for name in columns)).select_from(_ROWS_WITH_DETAILS)
    query = query.where(list_rows.c.list_id == list_id).order_by(list_rows.c.row)
    if sample_only:
        query = query.where(list_details.c.class_points.is_not(None))
    return get_or_compute(
        session,
        Permission.VIEW_STUDENTS,
        [list_id],
        ("trial", columns, sample_only),
        lambda connection: pd.DataFrame(connection.execute(query).all(), columns=list(columns)),
    )


def _build_value_frame(frame: pd.DataFrame, card: ModelCard) -> pd.DataFrame:
    dtypes = {
        name: "category" if card.layout.get_column(name).kind == "category" else float for name in card.value_names
    }
    return pd.DataFrame(frame["typed"].tolist(), columns=card.value_names).astype(dtypes)


def read_holdout_predictions(session: WorkspaceSession, list_id: int) -> Predictions:
    """Return the predictions and outcomes, sorted by student id."""
    frame = _read_columns(session, list_id, "student_id", "other_ids", "outcome", "probabilities")
    frame = frame.sort_values(["student_id", "other_ids"], kind="stable")
    return Predictions(*(np.array(frame[name].tolist()) for name in frame))


def read_holdout_values(session: WorkspaceSession, list_id: int, card: ModelCard) -> tuple[pd.DataFrame, Predictions]:
    """Return the feature values and the predictions, in row order."""
    frame = _read_columns(session, list_id, "student_id", "other_ids", "outcome", "probabilities", "typed")
    return _build_value_frame(frame, card), Predictions(*(np.array(frame[name].tolist()) for name in frame.columns[:4]))


def read_shap_sample(session: WorkspaceSession, list_id: int, card: ModelCard) -> ShapSample:
    """Return the rows that have SHAP values for every class."""
    frame = _read_columns(session, list_id, "class_points", "shown", "programme", "typed", sample_only=True)
    arrays = (np.array(frame[name].tolist()) for name in frame.columns[:3])
    return ShapSample(_build_value_frame(frame, card)[list(card.feature_names)], *arrays)


def aggregate_by_programme(session: WorkspaceSession, list_id: int) -> pd.DataFrame:
    """Return the number of `students` and their summed `risk`, for each `programme`, `band` and set of `themes`.

    Each student counts once, by their row of highest risk.
    """
    groups = list_rows.c["programme", "band", "themes"]
    query = select(*groups, func.count().label("students"), func.sum(list_rows.c.risk).label("risk"))
    query = query.where(list_rows.c.list_id == list_id, list_rows.c.leads).group_by(*groups)
    return get_or_compute(
        session, Permission.VIEW_AGGREGATES, [list_id], "programme tally", partial(pd.read_sql, query)
    )
