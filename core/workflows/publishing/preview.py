"""Previews a publication: band counts, added and removed students, and each advisor's workload."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...findings import Count, Finding, Private, Severity
from ...outreach.list_names import DEFAULT_LIST_NAME, resolve_list_name
from ...reports.text.advising import format_student_count
from ...scoring.band_rule import BandRule
from ...scoring.bands import BANDS, Band, Bands, count_by_band
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.query_cache import get_or_compute
from ...workspace.permissions import Permission, get_permissions
from ...workspace.repositories.accounts import Account, list_accounts
from ...workspace.repositories.models import load_card
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.publications import (
    get_caseload_names,
    list_current_publications,
    list_publications,
    read_primary_rows,
)
from ...workspace.repositories.risk_lists.bands import compute_bands, read_risks
from ...workspace.repositories.risk_lists.reader import StoredList, get_latest_list, get_list
from ...workspace.repositories.row_access import CaseloadFilter
from ...workspace.repositories.storage.list_archives import restore_list
from ...workspace.repositories.students.keys import is_row_key

_WORKLOAD_COLUMNS = ["Advisor", "Has an account", "Students", "High", "Medium", "Weeks to reach every High"]


@dataclass(frozen=True, eq=False)
class PublicationPreview:
    """Counts are of students, not rows. Changes are relative to the current list of `list_name`."""

    stored_list: StoredList
    list_name: str
    bands: Bands
    band_counts: dict[Band, int]
    previous_list_id: int | None
    added_count: int
    removed_count: int
    newly_high_count: int
    workloads: pd.DataFrame
    unmatched_advisors: list[str]
    unassigned_high_count: int
    warnings: list[Finding]

    @property
    def has_previous(self) -> bool:
        return self.previous_list_id is not None

    @property
    def headline(self) -> str:
        counts = ", ".join(f"{self.band_counts[band]:,} {band}" for band in BANDS)
        return f"{format_student_count(sum(self.band_counts.values()))}: {counts}."

    @property
    def change_summary(self) -> str:
        if not self.has_previous:
            return "This is the first list."
        return (
            f"Since the last list: {self.newly_high_count:,} newly High, {self.added_count:,} new, "
            f"{self.removed_count:,} no longer listed."
        )


def get_list_name(session: WorkspaceSession, text: str) -> str:
    """Return the list name that `text` stands for, as first published. Raises as `resolve_list_name`."""
    return resolve_list_name(text, (publication.list_name for publication in list_publications(session)))


def preview_publication(
    session: WorkspaceSession, list_id: int, list_name: str = DEFAULT_LIST_NAME
) -> PublicationPreview:
    """Return the effect of publishing list `list_id` under `list_name`. Raises as `get_list_name`."""
    restore_list(session, list_id)
    with session.transaction(Permission.VIEW_STUDENTS):
        stored_list, playbook = get_list(session, list_id), load_playbook(session)
        list_name, publications = get_list_name(session, list_name), list_current_publications(session)
        current = next((publication for publication in publications if publication.list_name == list_name), None)
        is_current = current is not None and current.list_id == list_id
        bands = stored_list.bands if is_current else compute_bands(session, stored_list, playbook.rule)
        previous_ids = [current.list_id] if current and current.simulated == stored_list.simulated else []
        arguments = (stored_list, list_name, bands, list_accounts(session), playbook.queue_settings.capacity)
        cache_key = ("preview", repr(arguments))
        return get_or_compute(
            session,
            Permission.VIEW_STUDENTS,
            [list_id, *(publication.list_id for publication in publications)],
            cache_key,
            lambda _: _build_preview(session, *arguments, *previous_ids),
        )


def _build_preview(
    session: WorkspaceSession,
    stored_list: StoredList,
    list_name: str,
    bands: Bands,
    accounts: list[Account],
    capacity: int,
    previous_list_id: int | None = None,
) -> PublicationPreview:
    rows = read_primary_rows(session, stored_list.id)
    previous_rows = rows.iloc[:0] if previous_list_id is None else read_primary_rows(session, previous_list_id)
    unassigned = (
        read_primary_rows(session, stored_list.id, CaseloadFilter(unassigned=True), list_name) if accounts else rows
    )
    workloads = []
    for account in (account for account in accounts if Permission.ADVISE in get_permissions(account.roles)):
        if len(caseload := read_primary_rows(session, stored_list.id, CaseloadFilter(account.id), list_name)):
            caseload_bands = bands.assign(caseload["risk"].to_numpy(float))
            workloads.append(
                _summarize_workload(account.display_name, True, caseload_bands, account.capacity or capacity)
            )
    advisor_names = unassigned["advisor"].to_numpy(object)
    unassigned_bands = bands.assign(unassigned["risk"].to_numpy(float))
    for indices in unassigned.groupby("advisor_key").indices.values():
        advisor_name = min(advisor_names[indices]) or "No advisor"
        workloads.append(_summarize_workload(advisor_name, False, unassigned_bands[indices], capacity))
    keys, previous_keys = _get_student_keys(rows), _get_student_keys(previous_rows)
    added_keys, removed_keys = keys - previous_keys, previous_keys - keys
    high_keys = _get_student_keys(rows[rows["risk"] >= bands.high_threshold])
    previous_high_keys = _get_student_keys(previous_rows[previous_rows["band"] == "High"])
    return PublicationPreview(
        stored_list,
        list_name,
        bands,
        count_by_band(bands.assign(rows["risk"].to_numpy(float))),
        previous_list_id=previous_list_id,
        added_count=len(added_keys),
        removed_count=len(removed_keys),
        newly_high_count=len(high_keys - previous_high_keys),
        workloads=pd.DataFrame(workloads, columns=_WORKLOAD_COLUMNS).sort_values(
            "High", ascending=False, kind="stable"
        ),
        unmatched_advisors=get_caseload_names(session, stored_list.id).unmatched,
        unassigned_high_count=count_by_band(unassigned_bands)["High"],
        warnings=_check_student_keys(keys),
    )


def _summarize_workload(
    name: str, has_account: bool, bands: np.ndarray, capacity: int
) -> tuple[str, bool, int, int, int, int]:
    counts = count_by_band(bands)
    return name, has_account, len(bands), counts["High"], counts["Medium"], math.ceil(counts["High"] / capacity)


def _get_student_keys(rows: pd.DataFrame) -> set[str]:
    return set(rows["student_key"].tolist())


def _check_student_keys(keys: set[str]) -> list[Finding]:
    warnings = []
    if missing_id_count := sum(map(is_row_key, keys)):
        subject = Private(
            t"{format_student_count(missing_id_count)}", redacted=f"{Count(missing_id_count).redact()} students"
        )
        warnings.append(
            Finding(
                "ids-missing",
                Severity.WARNING,
                t"No id for {subject}: what is logged about them will not carry to the next upload.",
            )
        )
    return warnings


def preview_rule(session: WorkspaceSession, rule: BandRule | None) -> dict[Band, tuple[int, str]]:
    """Return each band's student count and outcome text for the latest list under `rule`; empty if there is none."""
    stored_list = get_latest_list(session)
    if stored_list is None:
        return {}
    bands, card = compute_bands(session, stored_list, rule), load_card(session, stored_list.model_id)
    counts = count_by_band(bands.assign(read_risks(session, stored_list.id, primary_rows_only=True)))
    return {
        band: (count, bands.format_outcomes(band, card.outcome_verb, card.row_unit)) for band, count in counts.items()
    }
