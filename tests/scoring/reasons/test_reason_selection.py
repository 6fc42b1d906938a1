import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables
from snapshot_factories import resolve_export

from core.dataset.cohort import build_cohort
from core.dataset.layout.schema import ColumnSpec, Layout
from core.evaluation.monitoring.feature_profiles import FeatureProfile, build_profiles
from core.scoring.data_quality_notes import build_quality_notes
from core.scoring.reason_codes import format_title
from core.scoring.reasons.candidates import ReasonContext, compute_priorities
from core.scoring.reasons.facts import group_by_fact
from core.scoring.reasons.selection import build_reasons
from core.scoring.reasons.themes import find_standing

COLUMNS = [
    ColumnSpec(name="GPA", theme="academic"),
    ColumnSpec(name="SAT math", theme="academic", known_at="start"),
    ColumnSpec(name="Credits attempted", theme="workload"),
    ColumnSpec(name="Credits earned", theme="academic"),
    ColumnSpec(name="Standing", kind="category", theme="academic"),
    ColumnSpec(name="cip6", kind="category", theme="programme", programme=True),
    ColumnSpec(name="Year of study"),
    ColumnSpec(name="Age", sensitive=True),
    ColumnSpec(
        name="Share earned", theme="academic", formula="ratio", operands=["Credits earned", "Credits attempted"]
    ),
]
LAYOUT = Layout(name="test", columns=COLUMNS)
TYPICAL = {
    "GPA": 3.0,
    "SAT math": 600,
    "Credits attempted": 15,
    "Credits earned": 15,
    "Standing": "Good Standing",
    "cip6": "140901",
    "Year of study": 2,
    "Age": 20,
}
AT_RISK = [
    {"GPA": 1.5, "SAT math": 450, "Credits earned": 6, "Standing": "Academic Dismissal", "Year of study": 1},
    {"GPA": None, "Credits attempted": 3, "Credits earned": 3, "cip6": "240199", "Age": 40},
    {"SAT math": None, "Credits attempted": 21},
]


def build_test_cohort(rows):
    cohort = build_cohort(make_source_tables(pd.DataFrame([TYPICAL | row for row in rows])), LAYOUT)
    return cohort, cohort.compute_values(COLUMNS)


@pytest.fixture(scope="module")
def profiles():
    rows = AT_RISK * 10 + [{"GPA": 3.9}] * 20 + [{"SAT math": None}] * 20 + [{}] * 80
    return build_profiles(build_test_cohort(rows)[1], COLUMNS, np.arange(len(rows)) < 30)


def explain_student(profiles, changes, contributions, correlations=None):
    cohort, values = build_test_cohort([changes])
    context = ReasonContext(LAYOUT, COLUMNS, profiles, correlations or {}, values)
    reasons = build_reasons(context, np.array([[contributions.get(name, 0) for name in values]]), cohort, np.arange(1))
    return reasons.texts[0], reasons.themes[0]


@pytest.mark.parametrize(
    ("changes", "contributions", "expected_texts", "expected_themes"),
    [
        (
            {"GPA": 2, "Credits earned": 3},
            {"GPA": 0.05, "Credits earned": 0.03, "Credits attempted": 0.01, "Share earned": 0.02},
            ["Credits earned: 3 of 15 attempted", "GPA: 2 (typical: 3)"],
            ("academic",),
        ),
        (
            {"Credits attempted": 3, "Credits earned": 3},
            {"Credits attempted": 0.1, "Credits earned": 0.2},
            ["Credits attempted: 3 (typical: 15)"],
            ("pace",),
        ),
        (
            {"Credits attempted": 21, "Credits earned": 21},
            {"Credits attempted": 0.1, "Credits earned": 0.2},
            ["Credits attempted: 21 (typical: 15)"],
            ("workload",),
        ),
        ({"SAT math": None, "GPA": 3.85}, {"SAT math": 0.2, "GPA": 0.1, "Standing": 0.1}, [], ()),
        ({"SAT math": 450, "GPA": 3.85}, {"SAT math": 0.2}, ["SAT math: 450 (typical: 600)"], ("other",)),
        ({"Year of study": 1, "Age": 40}, {"Year of study": 0.2, "Age": 0.2}, [], ()),
        (
            {"Standing": "Academic Dismissal", "GPA": 1},
            {"GPA": 0.3},
            ["Standing: Academic Dismissal", "GPA: 1 (typical: 3)"],
            ("dismissal",),
        ),
        (
            {"cip6": "240199", "GPA": 2},
            {"cip6": 0.2, "GPA": 0.1},
            ["GPA: 2 (typical: 3)", "Programme: Liberal Arts and Sciences (above-average risk)"],
            ("academic",),
        ),
    ],
    ids=["one fact", "light load", "heavy load", "blank or good", "entry", "stage or protected", "dismissal", "cip"],
)
def test_build_reasons_selects_texts_and_themes(profiles, changes, contributions, expected_texts, expected_themes):
    assert explain_student(profiles, changes, contributions) == (expected_texts, expected_themes)


@pytest.mark.parametrize(("correlations", "expected_gpa"), [({}, 2), ({"GPA": -0.3}, 2), ({"GPA": 0.3}, 4)])
def test_build_reasons_uses_correlation_without_reference(profiles, correlations, expected_gpa):
    profiles = {name: profile.copy_with(reference=None) for name, profile in profiles.items()}
    texts = [text for gpa in (2, 4) for text in explain_student(profiles, {"GPA": gpa}, {"GPA": 0.1}, correlations)[0]]
    assert texts == [f"GPA: {expected_gpa} (typical: 3)"]


def test_build_quality_notes_omits_blanks_that_are_common(profiles):
    cohort, values = build_test_cohort([{"SAT math": None}, {"GPA": None}])
    assert list(build_quality_notes(cohort, values, profiles)) == ["", "Not recorded: GPA."]


def test_build_profiles_compares_running_totals_within_stage():
    stages = np.repeat([1, 5], 100)
    is_ahead = np.tile(np.arange(100) < 20, 2)
    values = pd.DataFrame({"term": stages * 1.0, "credits": stages * 15.0 + is_ahead})
    features = [ColumnSpec(name="term", formula="stage", theme="background"), ColumnSpec(name="credits")]
    profiles = build_profiles(values, features, (stages == 1) & ~is_ahead)
    assert profiles["credits"].get_ranges(np.array([1, 5, 9]))[:, 1].tolist() == [15, 75, 75]
    assert profiles["credits"].reference.risk_sides == ()
    assert profiles["term"] == FeatureProfile.from_series(values["term"])


def test_group_by_fact_joins_record_features_without_fact():
    formulas = {"average": ("mean", "score"), "trend": ("trend", "score"), "late": ("late", "due")}
    features = [
        ColumnSpec(name=name, table="marks", formula=formula, operands=[operand])
        for name, (formula, operand) in formulas.items()
    ]
    assert group_by_fact(features) == [[0, 1], [2]]


def test_format_title_omits_file_name():
    assert format_title(ColumnSpec(name="Entries in vle_v2", table="vle_v2", formula="count")) == "Records on file"


@pytest.mark.parametrize(
    ("header", "value", "expected"),
    [
        ("Standing", "Academic Warning", "probation"),
        ("Standing", "Suspended", "dismissal"),
        ("Standing", "Removed from probation", None),
        ("Standing", "Reinstated after dismissal", None),
        ("On probation", "Yes", "probation"),
        ("On probation", "No", None),
        ("Library card", "Suspended", None),
    ],
)
def test_find_standing_reads_sanctions(header, value, expected):
    assert find_standing(ColumnSpec(name=header, kind="category"), value) == expected


def test_compute_priorities_requires_extreme_percentile():
    column = ColumnSpec(name="rank", table="marks", formula="mean", relative="percentile", direction=-1)
    profiles = {"rank": FeatureProfile(missing_rate=0, typical_value=50.0)}
    context = ReasonContext(LAYOUT, [column], profiles, {}, pd.DataFrame({"rank": [10.0, 30.0, 90.0]}))
    assert compute_priorities(context, column).astype(bool).tolist() == [True, False, False]


@pytest.mark.parametrize(("gpa", "expected_theme"), [(4.0, "pace"), (3.0, "academic")])
def test_unearned_credits_with_high_grades_are_not_academic(profiles, gpa, expected_theme):
    reasons = explain_student(profiles, {"GPA": gpa, "Credits earned": 3}, {"Credits earned": 0.1})
    assert reasons == (["Credits earned: 3 of 15 attempted"], (expected_theme,))


def test_results_dated_before_start_are_not_inactivity():
    days = [-1, 2, *[60] * 30]
    students = pd.DataFrame({"student_id": [f"S{number}" for number in range(len(days))], "outcome": "Pass"})
    students.loc[:1, "outcome"] = "Fail"
    records = students[["student_id"]].assign(day_submitted=days, due_day=60, score=70)
    cohort = build_cohort(*resolve_export(students, records=[records], checkpoint="day:63"))
    features = [column for column in cohort.layout.columns if column.formula in ("silence", "active", "late")]
    features = [column for column in features if not column.relative]
    values, rows = cohort.compute_values(features), np.arange(len(days))
    context = ReasonContext(cohort.layout, features, build_profiles(values, features, rows < 2), {}, values)
    texts = build_reasons(context, np.full(values.shape, 0.1), cohort, rows).texts
    assert texts[:2] == [[], ["Days since last submission: 61 (typical: 3)"]]
