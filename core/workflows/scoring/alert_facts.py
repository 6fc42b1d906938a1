"""Finds a scored cohort's alert facts, in the records that the model reads and in any others that were given."""

from dataclasses import replace

import numpy as np

from ...dataset.as_of import AsOf
from ...dataset.cohort import Cohort, build_cohort
from ...dataset.layout.schema import Layout
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.resolution import LayoutResolver
from ...dataset.linkage.table_matching import match_table_parts
from ...errors import InputError
from ...findings import Finding, Severity
from ...ingestion.table import SourceTables
from ...scoring.alerts.detection import find_alert_facts
from ...scoring.alerts.facts import AlertFact
from ...scoring.risk_list import RiskList


def add_alert_facts(risk_list: RiskList, sources: SourceTables, as_of: AsOf, layout: Layout | None = None) -> RiskList:
    """Return `risk_list` with the results of `collect_alert_facts`."""
    facts, warnings = collect_alert_facts(sources, risk_list.cohort, risk_list.rows, as_of, layout)
    return replace(risk_list, alert_facts=facts, warnings=[*risk_list.warnings, *warnings])


def collect_alert_facts(
    sources: SourceTables, cohort: Cohort, rows: np.ndarray, as_of: AsOf, layout: Layout | None = None
) -> tuple[list[list[AlertFact]], list[Finding]]:
    """Return the facts about each of `rows`, and a warning if records that the model does not need are unreadable.

    `cohort` has the model's layout. `layout` describes the other records, which are otherwise inferred.
    """
    facts: list[list[AlertFact]] = [[] for _ in rows]
    try:
        facts = find_alert_facts(cohort, rows, as_of)
        if _has_unlinked_records(sources, cohort.layout):
            if layout is None:
                layout = LayoutResolver(sources, LayoutOptions(layout=cohort.layout), is_scoring=True).resolve().layout
            layout = layout.copy_with(checkpoint=cohort.layout.checkpoint)
            facts = find_alert_facts(build_cohort(sources, layout, cohort.as_of), rows, as_of)
    except InputError as error:
        text = t"Some alerts may be missing, because their records cannot be read. {error.message}"
        return facts, [Finding("alerts-incomplete", Severity.WARNING, text)]
    return facts, []


def _has_unlinked_records(sources: SourceTables, layout: Layout) -> bool:
    linked_parts = match_table_parts(layout.tables, (*sources.joins, *sources.records)).values()
    return any(all(table not in parts for parts in linked_parts) for table in sources.records)
