import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables
from table_factories import make_cohort, validate_frame

from core.dataset.cohort import build_cohort
from core.errors import InputError, UnresolvedQuestionError


def make_wide_frame(format_header, intake_template="Fall {}", *, terms_per_year=1, first_year=2016):
    """Each cell is the student's own period number plus a fraction, and is blank before their intake."""
    rng = np.random.default_rng(0)
    years = first_year + np.arange(150) % 3
    frame = {
        "student_id": [f"S{row:04}" for row in range(150)],
        "cohort": [intake_template.format(year) for year in years],
        "outcome": rng.choice(["Dropout", "Graduate"], 150),
        "entry_score": rng.random(150).round(2),
    }
    for index in range(5 * terms_per_year):
        numbers = index - (years - first_year) * terms_per_year + 1
        header = format_header(first_year + index // terms_per_year, index % terms_per_year)
        frame[header] = np.where(numbers > 0, numbers + rng.random(150).round(2) / 2, np.nan)
    return pd.DataFrame(frame)


def get_used_periods(frame, checkpoint, **options):
    result = validate_frame(frame, checkpoint=checkpoint, **options)
    columns = [column for column in result.plan.screening.features if column.name != "entry_score"]
    return set(np.floor(result.cohort.compute_values(columns).to_numpy()).ravel().tolist())


@pytest.mark.parametrize("intake_template", ["Fall {}", "{}", "{}-09-01"])
@pytest.mark.parametrize(
    "format_header",
    [
        lambda year, _: f"{year} Grant",
        lambda year, _: f"ects_{year}_{(year + 1) % 100}",
        lambda year, _: f"Beca {year}/{year + 1}",
        lambda year, _: f"Aid{year % 100}-{year % 100 + 1}",
        lambda year, _: f"Loan FY{year + 1}",
        lambda year, _: f"Loan FY{year % 100 + 1}",
        lambda year, _: f"Pell_AY{year % 100}{year % 100 + 1}",
        lambda year, _: f"Loan {year - 1}",
    ],
)
def test_year_columns_are_relative_to_intake(format_header, intake_template):
    frame = make_wide_frame(format_header, intake_template)
    assert get_used_periods(frame, "term:1") == set()
    assert get_used_periods(frame, "term:2") == {1}


@pytest.mark.parametrize("intake_template", ["Fall {}", "{}"])
@pytest.mark.parametrize(
    "format_header",
    [
        lambda year, term: f"GPA {('Fall', 'Spring')[term]} {year + term}",
        lambda year, term: f"GPA_{year + 1}{(10, 20)[term]}",
        lambda year, term: f"Promedio {year}-{term + 1}",
        lambda year, term: f"GPA_{('FA', 'SP')[term]}{(year + term) % 100}",
    ],
)
def test_term_columns_are_relative_to_intake(format_header, intake_template):
    frame = make_wide_frame(format_header, intake_template, terms_per_year=2)
    assert get_used_periods(frame, "term:1") == {1}
    assert get_used_periods(frame, "term:2") == {1, 2}


def test_season_columns_of_one_year_are_ordered_by_intake_or_option():
    def format_header(year, term):
        return f"{year}_{('autumn', 'spring')[term]}_gpa"

    assert get_used_periods(make_wide_frame(format_header, terms_per_year=2), "term:2") == {1, 2}
    frame = make_wide_frame(format_header, "{}", terms_per_year=2)
    with pytest.raises(UnresolvedQuestionError, match="--term-order"):
        make_cohort(frame)
    assert get_used_periods(frame, "term:1", term_order=["Autumn,Spring"]) == {1}


def test_later_file_with_other_headers_is_read():
    def format_header(year, _):
        return f"{year} Grant"

    layout = make_cohort(make_wide_frame(format_header)).layout
    later_frame, columns = make_wide_frame(format_header, first_year=2024), [layout.get_column("Grant, year 1")]
    assert (np.floor(build_cohort(make_source_tables(later_frame), layout).compute_values(columns)) == 1).all(axis=None)
    with pytest.raises(InputError, match="no intake column"):
        build_cohort(make_source_tables(later_frame.drop(columns="cohort")), layout).compute_values(columns)
    with pytest.raises(InputError, match="no column '<period> Grant' that gives 'Grant, year 1'"):
        build_cohort(make_source_tables(later_frame.assign(cohort="Fall 2030")), layout).compute_values(columns)


def test_series_that_begins_after_intake_is_not_dated_earlier():
    frame = make_wide_frame(lambda year, _: f"{year} Grant").drop(columns="2016 Grant")
    assert get_used_periods(frame[frame["cohort"] == "Fall 2016"], "term:4") == {2}


def test_spring_columns_are_not_term_one_of_autumn_intake():
    frame = make_wide_frame(lambda year, _: f"GPA Spring {year + 1}")
    assert get_used_periods(frame, "term:1") == set()
    assert get_used_periods(frame, "term:2") == {1}


def test_single_year_column_is_dated_by_earliest_intake():
    frame = make_wide_frame(lambda year, _: f"{year} Grant").drop(
        columns=[f"{year} Grant" for year in range(2016, 2020)]
    )
    assert make_cohort(frame).layout.get_column("2020 Grant").known_at == "term:10"


def test_excluded_year_column_is_not_read_through_its_series():
    layout = make_cohort(make_wide_frame(lambda year, _: f"{year} Grant"), exclude=["2016 Grant"]).layout
    assert not any(column.period for column in layout.columns)
    assert layout.get_column("2017 Grant").known_at == "term:4"


def test_course_numbers_are_not_years():
    frame = make_wide_frame(lambda year, _: f"MATH {2000 + 10 * (year - 2016)}")
    assert make_cohort(frame).layout.get_column("MATH 2020").known_at is None


def test_sentinel_in_year_column_is_missing():
    frame = make_wide_frame(lambda year, _: f"{year} Grant")
    frame.loc[0, "2016 Grant"] = -999
    cohort = make_cohort(frame)
    assert np.isnan(cohort.compute_values([cohort.layout.get_column("Grant, year 1")]).iloc[0, 0])


def test_rolling_snapshots_hide_later_year_columns():
    frame = make_wide_frame(lambda year, _: f"{year} Grant")
    terms = [
        {"student_id": student, "term": f"{season} {int(intake[-4:]) + offset}", "credits": 15}
        for student, intake in zip(frame["student_id"], frame["cohort"], strict=True)
        for season, offset in (("Fall", 0), ("Spring", 1))
    ]
    cohort = make_cohort(frame, records=[terms], checkpoint="every-term")
    values = cohort.compute_values([cohort.layout.get_column("Grant, year 3")]).iloc[:, 0]
    assert values[cohort.snapshots.stages < 6].isna().all()
    assert (cohort.snapshots.stages < 6).any()


def test_joined_series_is_read_under_later_headers():
    def split_frame(first_year):
        frame = make_wide_frame(lambda year, _: f"{year} Grant", first_year=first_year)
        return frame.iloc[:, :4], frame.filter(regex="student_id|Grant")

    past, past_grants = split_frame(2016)
    layout = make_cohort(past, joins=[past_grants], checkpoint="term:2").layout
    current, current_grants = split_frame(2023)
    cohort = build_cohort(make_source_tables(current, joins=[current_grants]), layout)
    assert set(np.floor(cohort.compute_values([layout.get_column("Grant, year 1")]).iloc[:, 0])) == {1}
