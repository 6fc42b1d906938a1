import numpy as np
import pandas as pd
import pytest
from calendar_factories import CalendarFormat, generate_records
from factories import make_source_tables
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from table_factories import compute_formula_features, make_cohort

from core.dataset.cohort import build_cohort
from core.dataset.layout.schema import Layout
from core.dataset.layout.storage import serialize_layout
from core.dataset.snapshots.exits import compute_leaving_days, estimate_intake_start_dates
from core.dataset.term_calendar.description import summarize_calendars
from core.dataset.term_calendar.record_times import compute_term_indices
from core.errors import InputError, UnresolvedQuestionError
from core.ingestion.parsers.dates import format_iso_date

START_YEAR = CalendarFormat((("Fall", 0), ("Spring", 0)), ("Summer", 0))
CALENDAR_YEAR = CalendarFormat((("Fall", 0), ("Spring", 1)), ("Summer", 1))
SEASON_NAMES = [
    ("Fall", "Spring", "Summer"),
    ("FA", "SP", "SU"),
    ("Otoño", "Primavera", "Verano"),
    ("Autumn", "Winter", "Spring", "Summer"),
    ("Michaelmas", "Lent", "Easter", "Vacation"),
    ("Monsoon", "Winter", "Summer"),
    ("1", "3", "6"),
    ("10", "20", "30"),
    ("1", "3", "5", "7"),
    ("Semester 1", "Semester 2", "Semester 3"),
]


def generate_calendar(seed):
    rng = np.random.default_rng(seed)
    *names, short_name = SEASON_NAMES[seed % len(SEASON_NAMES)]
    # A southern-hemisphere calendar has the offsets of one that is named by its start.
    first_offset, later_offset, has_year_ranges = [(0, 0, False), (1, 1, False), (0, 1, False), (0, 0, True)][
        seed // len(SEASON_NAMES) % 4
    ]
    return CalendarFormat(
        tuple((name, later_offset if index else first_offset) for index, name in enumerate(names)),
        (short_name, later_offset) if rng.random() < 0.5 else None,
        ["year", "term", None][rng.integers(3)],
        [None, None, "{year} {term}"][rng.integers(3)],
        has_year_ranges,
    )


def make_answered_cohort(calendar, students, records, checkpoint):
    """Return the cohort, and whether the order of its terms had to be given."""
    try:
        return make_cohort(students, records=[records], checkpoint=checkpoint), False
    except UnresolvedQuestionError as question:
        assert question.code == "term-order-ambiguous"
        terms = sorted([*calendar.terms, *filter(None, [calendar.short_term])], key=lambda term: term[1])
        order = ",".join(name for name, _ in terms)
        return make_cohort(students, records=[records], checkpoint=checkpoint, term_order=[order]), True


def compute_holdout_auc(cohort, students):
    features = compute_formula_features(cohort).select_dtypes("number").fillna(0)
    is_at_risk, half = students["outcome"] == "Dropout", len(students) // 2
    model = LogisticRegression().fit(features[:half], is_at_risk[:half])
    return roc_auc_score(is_at_risk[half:], model.predict_proba(features[half:])[:, 1])


def get_credits(cohort):
    """Return the credits of the students who are enrolled at the checkpoint."""
    credits = cohort.compute_values([cohort.layout.get_column("Credits attempted")]).iloc[:, 0].to_numpy()
    return credits[cohort.snapshots.is_enrolled]


@pytest.mark.parametrize("seed", range(40))
def test_generated_calendar_uses_first_term_only(seed):
    calendar = generate_calendar(seed)
    for signal_term, (min_auc, max_auc) in {"later": (0.33, 0.67), "first": (0.9, 1)}.items():
        students, records = generate_records(calendar, seed, signal_term=signal_term)
        cohort, _ = make_answered_cohort(calendar, students, records, "term:1")
        assert min_auc < compute_holdout_auc(cohort, students) <= max_auc
        assert set(get_credits(cohort)) == {1}


@pytest.mark.parametrize(
    "calendar",
    [
        CALENDAR_YEAR,
        CalendarFormat((("Fall", 0), ("Spring", 1)), intake=None, template="{term} {year}"),
        CalendarFormat((("Fall", 0), ("Spring", 0)), ("Summer", 0), has_year_ranges=True),
        CalendarFormat((("1", 0), ("3", 0), ("6", 0)), has_year_ranges=True),
        CalendarFormat((("10", 1), ("20", 1)), ("30", 1), template="{year}{term}"),
        CalendarFormat((("1", 0), ("2", 1))),
        CalendarFormat((("Autumn", 0), ("Spring", 0)), intake="term", template="{term} {year}"),
    ],
)
def test_determined_calendar_asks_no_question(calendar):
    students, records = generate_records(calendar)
    assert set(get_credits(make_cohort(students, records=[records], checkpoint="term:2"))) == {11}


def test_whole_year_careers_ask_for_term_order():
    students, records = generate_records(START_YEAR, exit_rate=0, skip_rate=0.05)
    records = records[records["term"] != "Summer"]
    with pytest.raises(UnresolvedQuestionError, match="--term-order") as error:
        make_cohort(students, records=[records])
    answer = next(answer for answer in error.value.answers if answer.label == "Fall → Spring")
    assert set(get_credits(make_cohort(students, records=[records], checkpoint="term:1", **answer.options))) == {1}


def test_date_column_determines_term_order():
    students, records = generate_records(CalendarFormat(START_YEAR.terms), exit_rate=0)
    years = records["year"].astype(int)
    records["exam date"] = np.where(
        records["term"] == "Fall", years.map("{}-12-15".format), (years + 1).map("{}-05-15".format)
    )
    assert set(get_credits(make_cohort(students, records=[records], checkpoint="term:1"))) == {1}


def test_end_named_years_align_with_calendar_intake_and_leaving_term():
    students, records = generate_records(CalendarFormat((("Fall", 1), ("Spring", 1))))
    students["withdrawal term"] = ("Spring " + (students["cohort"].astype(int) + 1).astype(str)).where(
        students.index < 30
    )
    students["cohort"] = "Fall " + students["cohort"]
    cohort = make_cohort(students, records=[records], checkpoint="term:2")
    assert (cohort.layout.start, cohort.layout.tables[0].year_offset) == (("cohort",), -1)
    assert set(get_credits(cohort)) == {11}
    assert list(compute_leaving_days(cohort)[:30]) == [cohort.layout.convert_to_day("term:2")] * 30


def test_records_that_begin_after_intake_are_not_term_one():
    students, records = generate_records(CALENDAR_YEAR)
    records = records[(records["year"] > "2017") | ((records["year"] == "2017") & (records["term"] == "Fall"))]
    assert np.nanmax(get_credits(make_cohort(students, records=[records], checkpoint="term:1"))) == 1


def test_repeated_term_number_is_dated_by_year():
    records = pd.DataFrame(
        [
            {"student_id": student, "year": 2019 + index // 2, "semester": number, "credits": 10**index}
            for student in range(20)
            for index, number in enumerate([1, 2, 1, 2, 3, 4] if student < 3 else [1, 2, 3, 4, 5, 6])
        ]
    )
    assert set(get_credits(make_cohort({"student_id": range(20)}, records=[records], checkpoint="term:2"))) == {11}


def test_saved_order_applies_to_scoring_file_with_unseen_short_term():
    students, records = generate_records(START_YEAR)
    training_records = records[records["term"] != "Summer"]
    layout = make_cohort(students, records=[training_records], checkpoint="term:2", term_order=["fall, spring"]).layout
    layout = Layout.from_toml("layout.toml", serialize_layout(layout).encode())
    assert set(get_credits(build_cohort(make_source_tables(students, records=[records]), layout))) == {11}


def test_scoring_rejects_other_year_convention():
    students, records = generate_records(START_YEAR)
    layout = make_cohort(students, records=[records], checkpoint="term:1", term_order=["Fall,Spring"]).layout
    sources = make_source_tables(students, records=[generate_records(CALENDAR_YEAR)[1]])
    with pytest.raises(InputError, match="most students' records fit"):
        get_credits(build_cohort(sources, layout))


def test_scoring_rejects_records_offset_by_one_year():
    students, records = generate_records(CalendarFormat(CALENDAR_YEAR.terms, intake="term"))
    layout = make_cohort(students, records=[records], checkpoint="term:1").layout
    sources = make_source_tables(students, records=[records.assign(year=records["year"].astype(int) - 1)])
    with pytest.raises(InputError, match="one year before their intake"):
        get_credits(build_cohort(sources, layout))


def test_given_order_that_records_contradict_is_reported():
    students, records = generate_records(CALENDAR_YEAR)
    cohort = make_cohort(students, records=[records], term_order=["Fall,Spring"])
    assert "term-order-contradicted" in [finding.code for finding in cohort.collect_findings()]


@pytest.mark.parametrize("order", ["Fall", "Fall,Fall,Spring", "Fall,,Spring", "1,2", "", "Fall 2016,Spring 2017"])
def test_invalid_term_order_is_rejected(order):
    students, records = generate_records(CALENDAR_YEAR, student_count=60)
    with pytest.raises(InputError, match="--term-order"):
        make_cohort(students, records=[records], term_order=[order])


def test_summarize_calendars_marks_short_term():
    students, records = generate_records(CalendarFormat(CALENDAR_YEAR.terms, ("Summer", 1), template="{term} {year}"))
    (calendar,) = summarize_calendars(make_cohort(students, records=[records]))
    assert calendar.text == "Fall 2016 → Spring 2017 → Summer 2017, a short term"
    assert calendar.names == ("Spring", "Summer", "Fall")


def test_compute_term_indices_returns_career_and_calendar_indices():
    students, records = generate_records(START_YEAR)
    cohort = make_cohort(students, records=[records], term_order=["Fall,Spring"])
    (linked,) = cohort.records.values()
    indices = compute_term_indices(linked, cohort.start, cohort.layout.terms_per_year)
    assert np.allclose(indices.career, np.log10(linked.get_column("credits").numbers) + 1)
    assert np.ptp(indices.calendar - indices.career - 2 * cohort.intakes.codes[linked.cohort_rows]) == 0
    assert (indices.is_main == (linked.get_column("term").to_strings() != "Summer")).all()


def test_exam_dates_do_not_replace_terms():
    students, records = generate_records(CalendarFormat((("1", 0), ("2", 0))), student_count=60)
    records = records.drop(columns="credits").assign(course="Algebra", exam_date=records["year"] + "-07-15")
    assert make_cohort(students, records=[records], enrolled_after=1).layout.tables[0].time == ("year", "term")


def test_intake_start_dates_follow_term_order():
    students, records = generate_records(CalendarFormat((("Spring", 0), ("Fall", 1)), intake=None), student_count=60)
    cohort = make_cohort(students, records=[records], term_order=["Fall,Spring"])
    assert format_iso_date(estimate_intake_start_dates(cohort)[0])[:4] == "2017"
