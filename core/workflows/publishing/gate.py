"""The publication gate: a list with a blocking finding is published only if each finding's code is accepted."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import pandas as pd

from ...dataset.as_of import CHECKPOINT_NOT_REACHED, AsOf, assess_checkpoint_progress
from ...dataset.cohort import build_cohort
from ...dataset.layout.locale_format import fill_locale_format
from ...errors import InputError, format_names
from ...evaluation.monitoring.class_profiles import PARTIAL_CLASS
from ...evaluation.monitoring.id_integrity import IDS_DAMAGED, IDS_LEADING_ZEROS
from ...evaluation.monitoring.input_shift import INPUT_SHIFT
from ...evaluation.monitoring.record_coverage import RECORDS_MISSING
from ...evaluation.monitoring.risk_profiles import match_risks
from ...findings import Count, Finding, Hint, Severity, join_messages
from ...ingestion.readers.truncation import FILE_TRUNCATED
from ...ingestion.table import LocaleFormat
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.query_cache import get_or_compute
from ...workspace.permissions import Permission
from ...workspace.repositories.cohorts import get_cohort, load_sources
from ...workspace.repositories.models import load_card
from ...workspace.repositories.publications import read_primary_rows
from ...workspace.repositories.risk_lists.bands import read_risks
from ...workspace.repositories.risk_lists.reader import StoredList, get_list
from ...workspace.repositories.risk_lists.stages import read_stages
from ...workspace.repositories.students.keys import build_student_keys
from .band_shares import BAND_SHARES_SHIFTED, SINGLE_BAND, check_band_shares
from .duplicate_lists import DUPLICATE_LIST, check_duplicate_lists
from .list_comparison import ADVISORS_MISSING, STUDENTS_VANISHED, compare_lists
from .preview import PublicationPreview

# A scheduler may accept these on every run, whether or not they are raised.
BLOCKING_CODES = (
    STUDENTS_VANISHED,
    ADVISORS_MISSING,
    IDS_DAMAGED,
    IDS_LEADING_ZEROS,
    FILE_TRUNCATED,
    RECORDS_MISSING,
    PARTIAL_CLASS,
    BAND_SHARES_SHIFTED,
    SINGLE_BAND,
    CHECKPOINT_NOT_REACHED,
    INPUT_SHIFT,
    DUPLICATE_LIST,
)


class PublicationBlockedError(InputError):
    """`blocking` are the findings that were not accepted, and `warnings` are those that do not block."""

    def __init__(self, blocking: list[Finding], warnings: list[Finding]) -> None:
        self.blocking, self.warnings = blocking, warnings
        options = " ".join(f"--accept {code}" for code in dict.fromkeys(finding.code for finding in blocking))
        details = join_messages(" ", (t"[{finding.code}] {finding}" for finding in blocking))
        super().__init__(
            t"The list was not published. {details} Correct the files, or accept each finding{Hint(options)}."
        )


@dataclass(frozen=True)
class GateReport:
    """Every finding on a publication, from scoring and from the gate's own checks."""

    findings: list[Finding]

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.BLOCKING]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is not Severity.BLOCKING]

    def validate_codes(self, accepted_codes: Collection[str]) -> None:
        """Raise `InputError` if one of `accepted_codes` is neither in `BLOCKING_CODES` nor that of a finding."""
        known_codes = dict.fromkeys([*BLOCKING_CODES, *(finding.code for finding in self.blocking)])
        if unknown_codes := [code for code in accepted_codes if code not in known_codes]:
            raise InputError(
                t"Unknown finding code {format_names(unknown_codes)}{Hint('--accept')}. The blocking codes are "
                t"{', '.join(known_codes)}."
            )

    def require_acceptance(self, accepted_codes: Collection[str]) -> None:
        """Raise `PublicationBlockedError` unless every blocking finding's code is in `accepted_codes`."""
        if unaccepted := [finding for finding in self.blocking if finding.code not in accepted_codes]:
            raise PublicationBlockedError(unaccepted, self.warnings)


def evaluate_gate(session: WorkspaceSession, preview: PublicationPreview, as_of: date) -> GateReport:
    """Return the findings on publishing the list of `preview` with the export date `as_of`."""
    stored_list, previous_id = preview.stored_list, preview.previous_list_id

    def run_checks(_: object) -> list[Finding]:
        findings = []
        if previous_id is not None:
            findings += compare_lists(session, stored_list, get_list(session, previous_id), AsOf(as_of))
        card, holdout = load_card(session, stored_list.model_id), None
        if card.risk_profiles and len(rows := read_stages(session, stored_list.id)):
            holdout = match_risks(card.risk_profiles, rows["stage"].to_numpy(), rows["programme"].to_numpy(object))
        findings += check_band_shares(read_risks(session, stored_list.id), preview.bands, card.bands, holdout)
        return findings + _check_export_date(session, stored_list, as_of)

    list_ids = [stored_list.id] if previous_id is None else [stored_list.id, previous_id]
    cache_key = ("gate", as_of, repr(preview.bands))
    gate_findings = get_or_compute(session, Permission.VIEW_STUDENTS, list_ids, cache_key, run_checks)
    list_findings = stored_list.warnings
    # The current list is better evidence of the ids' format than the training file is.
    is_matched = previous_id is not None and preview.added_count < sum(preview.band_counts.values()) / 2
    if is_matched or any(finding.code == IDS_LEADING_ZEROS for finding in gate_findings):
        list_findings = [finding for finding in list_findings if finding.code != IDS_LEADING_ZEROS]
    duplicate_findings = check_duplicate_lists(session, stored_list.id, preview.list_name, previous_id)
    return GateReport([*preview.warnings, *duplicate_findings, *list_findings, *gate_findings])


def _check_export_date(session: WorkspaceSession, stored_list: StoredList, as_of: date) -> list[Finding]:
    """The dashboard scores a cohort as of its upload, and an earlier export date can hold back more students."""
    layout = load_card(session, stored_list.model_id).layout
    stored_cohort = get_cohort(session, stored_list.cohort_id)
    if as_of >= stored_cohort.upload_date or layout.checkpoint is None or layout.is_rolling:
        return []
    if stored_cohort.is_expired:
        return []
    locale_format = LocaleFormat(stored_cohort.layout.decimal, stored_cohort.layout.day_first)
    sources = fill_locale_format(load_sources(session, stored_cohort.id), locale_format)
    keys = build_student_keys(
        build_cohort(sources, stored_cohort.layout), stored_cohort.id, simulated=stored_cohort.simulated
    )
    is_listed = pd.Index(keys).isin(read_primary_rows(session, stored_list.id)["student_key"])
    progress = assess_checkpoint_progress(build_cohort(sources, layout), is_listed, AsOf(as_of, layout.checkpoint))
    # A student is on the list if any of their rows is.
    early_keys = set(keys[progress.is_held_back]) - set(keys[is_listed & ~progress.is_held_back])
    if not early_keys:
        return []
    text = (
        t"{Count(len(early_keys))} of the listed students had not reached the model's checkpoint on {as_of}, the "
        t"date of the export, and are scored as if they had. Upload a later export."
    )
    return [Finding(CHECKPOINT_NOT_REACHED, Severity.BLOCKING, text)]
