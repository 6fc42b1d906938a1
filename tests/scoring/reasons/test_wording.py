import re

import numpy as np
import pytest
from snapshot_factories import make_term_export, make_week_export, resolve_term_export, resolve_week_export

from core.dataset.cohort import build_cohort
from core.evaluation.monitoring.feature_profiles import build_profiles
from core.scoring.reasons.candidates import ReasonContext
from core.scoring.reasons.selection import build_reasons


def explain_fact(sources, layout, fact):
    """Return the enrolled students' ids and reasons, if only the features of `fact` raise the risk."""
    cohort, features = build_cohort(sources, layout), layout.get_columns_by_role("input")
    rows = np.flatnonzero(cohort.snapshots.is_enrolled)
    values = cohort.compute_values(features).iloc[rows]
    context = ReasonContext(layout, features, build_profiles(values, features, rows % 2 == 0), {}, values)
    contributions = np.tile([0.1 * (column.fact == fact) for column in features], (len(rows), 1))
    return cohort.student_ids[rows], build_reasons(context, contributions, cohort, rows)


def test_reason_names_missed_work_and_share_of_class():
    students, records = make_week_export()
    assignments = students[["student_id"]].merge(records[["assessment", "due_day"]].drop_duplicates(), how="cross")
    export = resolve_week_export(students, assignments.merge(records, how="left"))
    student_ids, reasons = explain_fact(*export, "missed work")
    missed_count = 0
    for student_id, texts, themes in zip(student_ids, reasons.texts, reasons.themes, strict=True):
        assert len(texts) <= 1
        if match := re.match(r"Missed (Essay \d), which (\d+)% of the class handed in", "".join(texts)):
            submitters = set(records.query("assessment == @match[1]")["student_id"]) & set(student_ids)
            assert student_id not in submitters
            assert int(match[2]) == pytest.approx(100 * len(submitters) / len(student_ids), abs=1)
            assert themes == ("coursework",)
            missed_count += 1
    assert missed_count > 10


def test_reason_names_both_values_of_fall_in_gpa():
    students, degrees, records = make_term_export()
    student_ids, reasons = explain_fact(*resolve_term_export(students, degrees, records), "grades")
    fall_count = 0
    for student_id, texts in zip(student_ids, reasons.texts, strict=True):
        assert len(texts) <= 1
        if match := re.fullmatch(r"GPA fell from (\S+) to (\S+)", "".join(texts)):
            assert [*map(float, match.groups())] == records.loc[
                records["student_id"] == student_id, "term_gpa"
            ].tolist()[-2:]
            assert float(match[2]) < 3
            fall_count += 1
    assert fall_count > 5
