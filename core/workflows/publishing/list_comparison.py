"""Compares a list with the current one: students who vanish, ids that change, and advisors that are lost."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...dataset.as_of import AsOf
from ...dataset.cohort import Cohort, build_cohort
from ...dataset.keywords import is_graduation_header, matches_keyword
from ...dataset.labels.labelling import build_labels
from ...errors import InputError
from ...evaluation.monitoring.id_integrity import IDS_LEADING_ZEROS, MIN_LEADING_ZERO_MISMATCHES
from ...findings import Count, Finding, Hint, Severity
from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS, normalize_category
from ...ingestion.parsers.terms import parse_term_keys
from ...ingestion.table import SourceTables
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.cohorts import get_cohort, load_sources
from ...workspace.repositories.publications import read_primary_rows
from ...workspace.repositories.risk_lists.reader import StoredList
from ...workspace.repositories.students.keys import (
    build_student_keys,
    extract_student_id,
    is_row_key,
    join_text_columns,
)
from .expected_exits import estimate_exit_count, find_graduates

STUDENTS_VANISHED = "students-vanished"
ADVISORS_MISSING = "advisors-missing"
_MAX_VANISHED_FRACTION = 0.2
# The share of a list by which departures may exceed the usual turnover.
_MAX_EXCESS_EXIT_FRACTION = 0.1
# A column that was filled for fewer students was not in use.
_MIN_ADVISED_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class _ListedCohort:
    """`keys` has each row's student key, and `is_listed` masks the rows of the students on the list."""

    cohort: Cohort
    keys: pd.Index
    is_listed: np.ndarray
    sources: SourceTables

    def get_identities(self, role: str) -> set[str]:
        columns = self.cohort.get_text_columns_by_role(role)
        return set(join_text_columns(columns, " ", len(self.cohort))[self.is_listed]) - {""}

    def get_intakes(self) -> pd.Series:
        """Return each row's normalized intake, or NaN."""
        intakes = self.cohort.intakes
        labels = pd.Series([None] * len(self.cohort) if intakes is None else intakes, dtype=object)
        return labels.map(normalize_category, na_action="ignore")


def compare_lists(session: WorkspaceSession, new: StoredList, current: StoredList, as_of: AsOf) -> list[Finding]:
    """Return the blocking findings on replacing the list `current` with `new`."""
    new_rows, current_rows = read_primary_rows(session, new.id), read_primary_rows(session, current.id)
    new_keys, current_keys = set(new_rows["student_key"]), set(current_rows["student_key"])
    findings, removed_keys = _check_advisors(new_rows, current_rows), current_keys - new_keys
    added_ids = {_strip_leading_zeros(key) for key in new_keys - current_keys if not is_row_key(key)}
    changed_keys = {key for key in removed_keys if _strip_leading_zeros(key) in added_ids}
    if len(changed_keys) >= MIN_LEADING_ZERO_MISMATCHES:
        text = (
            t"{Count(len(changed_keys))} ids differ from those on the current list only by leading zeros, so these "
            t"students would lose their history. A spreadsheet may have changed them: export the ids as before."
        )
        findings.append(Finding(IDS_LEADING_ZEROS, Severity.BLOCKING, text))
        removed_keys -= changed_keys
    max_vanished_count = _MAX_VANISHED_FRACTION * len(current_keys)
    # The cohorts are loaded only if the result depends on them.
    if len(removed_keys) > max_vanished_count:
        vanished_count = len(removed_keys)
        # An expired cohort has no files that could explain an absence.
        if not any(get_cohort(session, item.cohort_id).is_expired for item in (new, current)):
            cohorts = _load_cohort(session, new, new_keys), _load_cohort(session, current, current_keys)
            vanished_count = _count_unexplained(changed_keys, *cohorts, as_of)
        # A file of current students cannot show who left or graduated, so the usual turnover stands in for that.
        unseen_exit_count = estimate_exit_count(session, new, current) - (len(removed_keys) - vanished_count)
        if vanished_count > max(max_vanished_count, unseen_exit_count + _MAX_EXCESS_EXIT_FRACTION * len(current_keys)):
            text = (
                t"{Count(vanished_count)} of the {Count(len(current_keys))} students on the previous list have "
                t"vanished, with no outcome in the files, and drop out of their advisors' queues. A list replaces "
                t"the last one of its name, so it should hold all of that list's current students. Publish another "
                t"group of students under another list name{Hint('--list')}."
            )
            findings.append(Finding(STUDENTS_VANISHED, Severity.BLOCKING, text))
    return findings


def _strip_leading_zeros(student_key: str) -> str:
    return extract_student_id(student_key).lstrip("0")


def _check_advisors(new_rows: pd.DataFrame, current_rows: pd.DataFrame) -> list[Finding]:
    has_advisor, had_advisor = (
        ~rows["advisor_key"].isin({"", *MISSING_VALUE_MARKERS}) for rows in (new_rows, current_rows)
    )
    share, previous_share = has_advisor.mean(), had_advisor.mean()
    # The relative bound passes a column that was about half empty already.
    if not (previous_share >= _MIN_ADVISED_FRACTION and share < min(0.5, 0.6 * previous_share)):
        return []
    extent = "most of the" if has_advisor.any() else "all"
    text = (
        t"The advisor column is empty for {extent} {Count(len(new_rows))} students, unlike on the previous "
        t"list, so they are missing from their advisors' caseloads. Export the file with each student's advisor."
    )
    return [Finding(ADVISORS_MISSING, Severity.BLOCKING, text)]


def _load_cohort(session: WorkspaceSession, stored_list: StoredList, listed_keys: set[str]) -> _ListedCohort:
    layout = get_cohort(session, stored_list.cohort_id).layout
    sources = load_sources(session, stored_list.cohort_id)
    cohort = build_cohort(sources, layout)
    keys = pd.Index(build_student_keys(cohort, stored_list.cohort_id, simulated=stored_list.simulated))
    # A corrected id column keys the cohort differently from its list.
    is_rekeyed = stored_list.is_stale and not listed_keys <= set(keys)
    return _ListedCohort(
        cohort, keys, build_labels(cohort).unlabelled if is_rekeyed else keys.isin(listed_keys), sources
    )


def _count_unexplained(renamed_keys: set[str], new: _ListedCohort, current: _ListedCohort, as_of: AsOf) -> int:
    """Count the current list's students, other than `renamed_keys`, whose absence the files do not explain.

    A student who is in the new file but not on its list has an outcome, has left or is held back.
    """
    is_absent = current.is_listed & ~current.keys.isin(new.keys) & ~current.keys.isin(renamed_keys)
    if not _has_changed_ids(new, current):
        is_absent &= ~_find_replaced_intakes(new, current)
    for layout in (new.cohort.layout, current.cohort.layout):
        is_absent &= ~find_graduates(current.cohort, new.sources, layout)
    is_absent &= ~_find_finished_rows(current, is_absent, as_of)
    absent_keys = set(current.keys[is_absent])
    # Rows without an id cannot be matched, so only their number is compared.
    return len(absent_keys) - min(sum(map(is_row_key, absent_keys)), sum(map(is_row_key, new.keys)))


def _has_changed_ids(new: _ListedCohort, current: _ListedCohort) -> bool:
    """Return whether the new list's unknown ids mostly belong to students of the current list."""
    added = replace(new, is_listed=new.is_listed & ~new.keys.isin(current.keys))
    added_keys = set(added.keys[added.is_listed])
    if any(map(is_row_key, added_keys)) and not any(map(is_row_key, current.keys)):
        return True
    if contacts := added.get_identities("contact"):
        return len(contacts & current.get_identities("contact")) > len(contacts) / 2
    if names := added.get_identities("name"):
        return len(names & current.get_identities("name")) > 0.9 * len(names)
    added_ids, current_ids = ({*map(extract_student_id, keys)} for keys in (added_keys, current.keys))
    # A truncated or prefixed id shares an end with the original.
    for shorter, longer in ((added_ids, current_ids), (current_ids, added_ids)):
        width = max(map(len, shorter), default=0)
        ends = {end for text in longer if len(text) > width for end in (text[:width], text[-width:])}
        if len(shorter & ends) > len(shorter) / 2:
            return True
    return False


def _find_replaced_intakes(new: _ListedCohort, current: _ListedCohort) -> np.ndarray:
    """Return a mask of the current cohort's rows whose whole intake has been succeeded by a later one."""
    new_intakes, current_intakes = new.get_intakes(), current.get_intakes()
    new_labels = set(new_intakes[new.is_listed].dropna())
    current_labels = set(current_intakes[current.is_listed].dropna())
    if not new_labels or not current_labels:
        return np.full(len(current.keys), _is_undated_new_intake(new, current))
    added_labels = new_labels - current_labels
    labels = sorted(new_labels | current_labels)
    order = dict(zip(labels, _compute_intake_order(labels), strict=True))
    # An unknown order is NaN, which compares as False: such an intake counts as later.
    replaced_labels = [
        label
        for label in current_labels - new_labels
        if added_labels and not any(order[other] < order[label] for other in new_labels)
    ]
    return current_intakes.isin(replaced_labels).to_numpy()


def _compute_intake_order(labels: list[str]) -> list[float]:
    dates = pd.to_datetime(labels, format="%Y-%m-%d", errors="coerce")
    return list(parse_term_keys(labels)) if dates.hasnans else [day.toordinal() for day in dates]


def _is_undated_new_intake(new: _ListedCohort, current: _ListedCohort) -> bool:
    """Without intakes, a new one is a list of other students, of a similar size and in the same programmes."""
    programmes, current_programmes = (set(side.cohort.programmes[side.is_listed]) - {""} for side in (new, current))
    return (
        not new.keys[new.is_listed].isin(current.keys).any()
        and new.is_listed.sum() >= current.is_listed.sum() / 2
        and (not programmes or len(programmes & current_programmes) >= len(current_programmes) / 2)
    )


def _find_finished_rows(current: _ListedCohort, is_absent: np.ndarray, as_of: AsOf) -> np.ndarray:
    """Return a mask of the rows with a course end or graduation date that has passed.

    A column in which most remaining students' dates have passed too, such as the last login, is no evidence.
    """
    is_finished, is_remaining = np.zeros(len(is_absent), bool), current.is_listed & ~is_absent
    for column in dict.fromkeys([*current.cohort.file.columns.values(), *current.cohort.text_columns.values()]):
        if not (matches_keyword(column.name, "course_end") or is_graduation_header(column.name)):
            continue
        try:
            has_passed = column.dates <= as_of.day_number
        except InputError:
            continue
        if (has_passed & is_remaining).sum() <= is_remaining.sum() / 2:
            is_finished |= has_passed
    return is_finished
