"""The departures between two lists that graduation, or the usual turnover at each stage, explains."""

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.layout.schema import Layout
from ...dataset.linkage.joins import factorize_keys
from ...dataset.linkage.table_matching import match_tables
from ...dataset.snapshots.exits import find_graduation_column
from ...evaluation.monitoring.stage_profiles import compute_exit_rates
from ...ingestion.table import SourceTables
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.models import load_card
from ...workspace.repositories.risk_lists.reader import StoredList
from ...workspace.repositories.risk_lists.stages import read_stages


def estimate_exit_count(session: WorkspaceSession, new: StoredList, current: StoredList) -> float:
    """Return how many of the students on `current` usually leave or graduate by the as-of time of `new`.

    It is 0 unless both lists have rolling models of one unit, and students who are on both have moved on.
    """
    card, current_card = load_card(session, new.model_id), load_card(session, current.model_id)
    if not card.stage_profiles or card.layout.checkpoint != current_card.layout.checkpoint:
        return 0
    new_stages, current_stages = (
        read_stages(session, stored_list.id).groupby("student_key")["stage"].max() for stored_list in (new, current)
    )
    stage_count = (new_stages - current_stages).dropna().median()
    if pd.isna(stage_count):
        return 0
    return float(compute_exit_rates(card.stage_profiles, current_stages.to_numpy(), int(stage_count)).sum())


def find_graduates(cohort: Cohort, sources: SourceTables, layout: Layout) -> np.ndarray:
    """Return the mask of the rows of `cohort` that have a degree in a later export, `sources` under `layout`."""
    column = find_graduation_column(layout)
    table = match_tables(layout.tables, sources.joins).get(column.table) if column and column.table else None
    if column is None or column.table is None or table is None:
        return np.zeros(len(cohort), bool)
    keys, header = layout.get_table(column.table).keys, (column.operands or (column.name,))[0]
    if header not in table or not all(key in table and name in cohort.text_columns for key, name in keys.items()):
        return np.zeros(len(cohort), bool)
    cohort_codes, table_codes = factorize_keys(
        [cohort.text_columns[name] for name in keys.values()], [table[key] for key in keys]
    )
    return (cohort_codes >= 0) & np.isin(cohort_codes, table_codes[table[header].is_filled])
