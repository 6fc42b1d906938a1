import pytest
from factories import make_source_tables
from pandas import DataFrame
from table_factories import make_cohort

from core.dataset.cohort import build_cohort
from core.errors import InputError, UnresolvedQuestionError
from core.ingestion.parsers.dates import format_iso_date

LOG = {"student_id": [1, 2, 2], "Time": ["14 Sep, 09:15", "3 Dec, 10:00", "20 Jan, 17:30"], "clicks": [1, 2, 3]}


def get_log_dates(cohort):
    (records,) = cohort.records.values()
    return [format_iso_date(day) for day in records.time.dates]


def test_log_without_year_asks_for_year():
    with pytest.raises(UnresolvedQuestionError, match=r"have no year.*--log-year"):
        make_cohort({"student_id": [1, 2]}, records=[LOG])


def test_log_year_advances_at_new_year():
    cohort = make_cohort({"student_id": [1, 2]}, records=[LOG], log_year=2024)
    assert get_log_dates(cohort) == ["2024-09-14", "2024-12-03", "2025-01-20"]


def test_log_year_follows_start_dates_in_scoring():
    layout = make_cohort({"student_id": [1, 2], "start date": "2024-09-01"}, records=[LOG], log_year=2024).layout
    sources = make_source_tables(
        DataFrame({"student_id": [1, 2], "start date": "2026-09-01"}), records=[DataFrame(LOG)]
    )
    assert get_log_dates(build_cohort(sources, layout))[0] == "2026-09-14"


def test_log_year_out_of_range_is_rejected():
    with pytest.raises(InputError, match="must be from 1970 to 2069; got 24"):
        make_cohort({"student_id": [1, 2]}, records=[LOG], log_year=24)
