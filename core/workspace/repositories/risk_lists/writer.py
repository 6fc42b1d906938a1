"""Stores a risk list as rows that pages can filter and paginate without a model."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Table, insert, literal, select

from ....dataset.snapshots.description import format_as_of_time
from ....ingestion.parsers.normalization import normalize_search_text
from ....ingestion.table import TextColumn
from ....scoring.alerts.facts import identify_facts
from ....scoring.records.chunks import ListRecords
from ....scoring.risk_list import RiskList
from ...database.bulk_insert import encode_columns, insert_columns
from ...database.connection import WorkspaceSession
from ...database.dialects import refresh_statistics
from ...database.query_cache import generate_cache_version
from ...database.schema import list_details, list_rows, risk_lists
from ...permissions import Permission
from ..cohorts import get_cohort
from ..storage.list_archives import restore_lists
from ..students.keys import (
    PENDING_COHORT_ID,
    assign_row_keys,
    build_student_keys,
    join_secondary_ids,
    join_text_columns,
    normalize_name,
    normalize_programme,
)
from .record_storage import PendingRecords, insert_records, prepare_records

_ROW_BATCH_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class PreparedList:
    """A list's values for `risk_lists`, and its encoded columns. Its keys are those of PENDING_COHORT_ID."""

    values: dict[str, Any]
    rows: dict[str, list[Any]]
    details: dict[str, list[Any]]
    keys: list[str]
    records: ListRecords | None
    pending_records: PendingRecords | None


def add_list(
    session: WorkspaceSession,
    model_id: int,
    cohort_id: int,
    risk_list: RiskList,
    outcomes: np.ndarray | None = None,
    *,
    layout_version: int | None = None,
) -> int:
    """Store `risk_list` and return its id. With `outcomes`, one for each row, it is the model's holdout list.

    `layout_version` is the cohort's at the time of scoring, and defaults to its current one.
    """
    prepared = prepare_list(session, risk_list, outcomes, simulated=get_cohort(session, cohort_id).simulated)
    return insert_list(session, model_id, cohort_id, prepared, layout_version)


def insert_list(
    session: WorkspaceSession, model_id: int, cohort_id: int, prepared: PreparedList, layout_version: int | None
) -> int:
    """Store the result of `prepare_list`, and return the list's id. Raises InputError if the cohort is deleted."""
    cohort = get_cohort(session, cohort_id)
    values = prepared.values | {"model_id": model_id, "cohort_id": cohort_id, "created_by": session.actor.name}
    values |= {"edition": generate_cache_version(), "layout_version": layout_version or cohort.layout_version}
    keys, row_indices = assign_row_keys(prepared.keys, cohort_id), prepared.rows["row"]
    columns: dict[Table, dict[str, Iterable[Any]]] = {list_rows: {"student_key": keys}, list_details: {}}
    with session.transaction(Permission.EDIT_DATA) as connection:
        list_id: int = connection.execute(insert(risk_lists).values(values).returning(risk_lists.c.id)).scalar_one()
        if prepared.records:
            keys_by_row = dict(zip(row_indices, keys, strict=True))
            digests = insert_records(connection, prepared.records, keys_by_row, prepared.pending_records)
            columns[list_rows]["course_digest"] = map(digests.courses.get, row_indices)
            columns[list_details]["record_digests"] = map(digests.chunks.get, row_indices)
        for table, encoded in ((list_rows, prepared.rows), (list_details, prepared.details)):
            all_columns = encoded | encode_columns(connection.dialect, table, columns[table])
            insert_columns(connection, table, all_columns, list_id=list_id)
        refresh_statistics(connection, list_rows, list_details)
        return list_id


def prepare_list(
    session: WorkspaceSession, risk_list: RiskList, outcomes: np.ndarray | None = None, *, simulated: bool
) -> PreparedList:
    """Return the part of `add_list` that needs no write lock. `simulated` is the cohort's. Nothing is stored."""
    session.actor.require_permission(Permission.EDIT_DATA)
    keys = build_student_keys(risk_list.cohort, PENDING_COHORT_ID, simulated=simulated)[risk_list.rows]
    rows, explanation = _build_row_columns(risk_list, keys, outcomes), risk_list.explanation
    details = {
        "row": risk_list.rows,
        "probabilities": explanation.probabilities,
        "points": explanation.contributions.round(6),
        "shown": risk_list.display_values,
        "typed": risk_list.values.astype(object).where(risk_list.values.notna(), None).to_numpy(),
        "class_points": np.full(len(risk_list.rows), None),
        "courses": np.full(len(risk_list.rows), None),
        "alert_facts": np.full(len(risk_list.rows), None),
    }
    for index, recommendations in enumerate(risk_list.courses or ()):
        details["courses"][index] = recommendations and recommendations.to_list()
    for index, facts in enumerate(risk_list.alert_facts or ()):
        details["alert_facts"][index] = facts or None
    for index, contributions in explanation.class_contributions.items():
        details["class_points"][index] = contributions.round(6).tolist()
    values = {
        "is_trial": outcomes is not None,
        "typical_risk": explanation.baseline_risk,
        "warnings": [warning.to_json() for warning in risk_list.warnings],
        "bands": risk_list.band_rule.model_dump(mode="json"),
        "fingerprint": _compute_fingerprint(risk_list, rows) + _compute_roster_suffix(risk_list, keys),
        "display_names": risk_list.display_names,
        "as_of_time": format_as_of_time(risk_list.cohort) if outcomes is None else "",
        "term_summary": risk_list.records and risk_list.records.term_summary,
    }
    records, keys_by_row = risk_list.records, dict(zip(risk_list.rows.tolist(), keys, strict=True))
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        pending_records = prepare_records(connection, records, keys_by_row) if records else None
    encoded_rows, encoded_details = (
        encode_columns(connection.dialect, table, {name: _iterate_values(array) for name, array in columns.items()})
        for table, columns in ((list_rows, rows), (list_details, details))
    )
    return PreparedList(values, encoded_rows, encoded_details, keys.tolist(), records, pending_records)


def _iterate_values(array: np.ndarray) -> Iterator[Any]:
    """Yield the rows of `array` as Python values, a batch of which is in memory at a time."""
    for start in range(0, len(array), _ROW_BATCH_SIZE):
        yield from array[start : start + _ROW_BATCH_SIZE].tolist()


def copy_list(session: WorkspaceSession, list_id: int) -> int:
    """Store an unpublished copy of a list, and return the copy's id."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        restore_lists(connection, [list_id])
        values = connection.execute(select(risk_lists).where(risk_lists.c.id == list_id)).one()._asdict()
        del values["id"]
        values |= {"edition": generate_cache_version(), "archived_row_count": None}
        copy_id: int = connection.execute(insert(risk_lists).values(values).returning(risk_lists.c.id)).scalar_one()
        for table in (list_rows, list_details):
            columns = [literal(copy_id) if column.name == "list_id" else column for column in table.c]
            rows = select(*columns).where(table.c.list_id == list_id)
            connection.execute(insert(table).from_select(table.c.keys(), rows))
        refresh_statistics(connection, list_rows, list_details)
        return copy_id


def _compute_fingerprint(risk_list: RiskList, rows: dict[str, np.ndarray]) -> str:
    """Hash the students, values, risks, labels and alert facts, independently of the file's row order and format."""
    identity_columns = {
        name: rows[name] for name in ("student_id", "other_ids", "name", "contact", "advisor", "programme")
    }
    if risk_list.alert_facts and any(risk_list.alert_facts):
        identity_columns["alert_facts"] = np.array([*map(identify_facts, risk_list.alert_facts)], object)
    frames = (pd.DataFrame(identity_columns | {"risk": rows["risk"].round(9)}), risk_list.values.reset_index(drop=True))
    hashes = pd.util.hash_pandas_object(pd.concat(frames, axis=1, ignore_index=True), index=False)
    names = json.dumps(risk_list.display_names, sort_keys=True).encode() if risk_list.display_names else b""
    return hashlib.sha256(np.sort(hashes.to_numpy()).tobytes() + names).hexdigest()


def _compute_roster_suffix(risk_list: RiskList, keys: np.ndarray) -> str:
    """Return ":" and a hash of who is in which course, or "". A fixed checkpoint's risks outlast a term's courses."""
    if not risk_list.records or not (courses := risk_list.records.current_courses):
        return ""
    rosters = sorted((key, courses.get(row, [])) for key, row in zip(keys, risk_list.rows.tolist(), strict=True))
    return ":" + hashlib.sha256(json.dumps(rosters).encode()).hexdigest()


def _build_row_columns(risk_list: RiskList, keys: np.ndarray, outcomes: np.ndarray | None) -> dict[str, np.ndarray]:
    cohort, risk = risk_list.cohort, risk_list.explanation.risk

    def join_columns(columns: list[TextColumn], separator: str) -> np.ndarray:
        return join_text_columns(columns, separator, len(cohort))[risk_list.rows]

    ids, names = cohort.student_ids[risk_list.rows], join_columns(cohort.get_text_columns_by_role("name"), " ")
    advisors, programmes = (
        join_columns(cohort.get_text_columns_by_role("advisor")[:1], ""),
        cohort.programmes[risk_list.rows],
    )
    order = np.argsort(-risk, kind="stable")
    rank_indices = np.argsort(order)
    return {
        "row": risk_list.rows,
        "rank": rank_indices + 1,
        "student_key": keys,
        "leads": ~pd.Index(keys[order]).duplicated()[rank_indices],
        "advisor_key": np.array([*map(normalize_name, advisors)], object),
        "programme_key": np.array([*map(normalize_programme, programmes)], object),
        "student_id": ids,
        "other_ids": join_secondary_ids(cohort)[risk_list.rows],
        "name": names,
        "contact": join_columns(cohort.get_text_columns_by_role("contact"), " · "),
        "advisor": advisors,
        "programme": programmes,
        "search": np.array(
            [normalize_search_text(f"{id_} {name}") for id_, name in zip(ids, names, strict=True)], object
        ),
        "risk": risk,
        "band": risk_list.bands,
        "lead_theme": np.array([themes[0] if themes else "other" for themes in risk_list.themes], object),
        "themes": np.array([" ".join(themes) for themes in risk_list.themes], object),
        "reasons": pd.Series(risk_list.reasons, dtype=object).to_numpy(),
        "notes": risk_list.notes,
        "checkpoint": cohort.snapshots.checkpoints[risk_list.rows],
        "outcome": np.full(len(risk), None) if outcomes is None else outcomes,
    }
