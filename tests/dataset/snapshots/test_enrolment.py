from datetime import date

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables
from snapshot_factories import (
    TERMS,
    get_term_indices,
    make_term_export,
    make_week_export,
    plan_export,
    resolve_export,
    resolve_term_export,
    resolve_week_export,
)
from table_factories import make_table

from core.dataset.as_of import AsOf
from core.dataset.cohort import build_cohort
from core.dataset.labels.history import list_history
from core.dataset.labels.labelling import build_labels
from core.dataset.snapshots.state import EnrolmentStatus
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile, ReadOptions, read_linked_tables
from core.ingestion.table import SourceTables


@pytest.fixture(scope="module")
def term_export():
    return make_term_export()


def list_enrolled(cohort):
    return set(cohort.student_ids[cohort.snapshots.is_enrolled])


def list_attending(records, degrees, term):
    graduates = degrees["student_id"][get_term_indices(degrees["graduation_term"]) <= TERMS.index(term)]
    return set(records["student_id"][records["term"] == term]) - set(graduates)


def test_fixed_checkpoint_excludes_absent_students(term_export):
    records = term_export[2]
    cohort = build_cohort(*resolve_term_export(*term_export, checkpoint="term:3", enrolled_after=2))
    indices = pd.Series(get_term_indices(records["term"]))
    stages = indices - indices.groupby(records["student_id"]).transform("min") + 1
    labels = build_labels(cohort)
    assert set(cohort.student_ids[labels.labelled_rows]) == set(
        records["student_id"][(stages == 3) & (indices + 2 < len(TERMS))]
    )
    assert "absent-at-checkpoint" in [finding.code for finding in labels.findings]


def test_as_of_date_selects_last_ended_term(term_export):
    _, degrees, records = term_export
    cohort = build_cohort(*resolve_term_export(*term_export), as_of=date(2019, 10, 1))
    assert list_enrolled(cohort) == list_attending(records, degrees, "Spring 2019")


def test_numeric_term_codes_need_term_in_place_of_past_date(term_export):
    students, degrees, records = term_export
    # The year is that of the autumn, so spring 2019 is 20183.
    codes = {term: f"{2014 + index // 2}{1 + 2 * (index % 2)}" for index, term in enumerate(TERMS)}
    sources, layout = resolve_term_export(
        students,
        degrees.assign(graduation_term=degrees["graduation_term"].map(codes)),
        records.assign(term=records["term"].map(codes)),
    )

    def list_enrolled_at(*values):
        return list_enrolled(build_cohort(sources, layout, AsOf.parse(values, date.today()).stated_time))

    for text in ("2019-05-30", "2021-05-30"):
        with pytest.raises(InputError, match=r"could admit a later term.*20211"):
            list_enrolled_at(text)
    with pytest.raises(InputError, match="'20301' is not a main term"):
        list_enrolled_at("20301")
    for values in (["20183"], ["term 20183", "2019-05-30"]):
        assert list_enrolled_at(*values) == list_attending(records, degrees, "Spring 2019")
    for text in (str(date.today()), "2022-09-01"):
        assert list_enrolled_at(text) == list_attending(records, degrees, TERMS[-1])


def test_as_of_rejects_unreached_term_and_other_unit(term_export):
    sources, layout = resolve_term_export(*term_export)
    for as_of, message in (("term:40", "ends before any student reached"), ("day:30", "a date or a term")):
        with pytest.raises(InputError, match=message):
            _ = build_cohort(sources, layout, as_of).snapshots


def test_early_registrations_do_not_move_as_of_time(term_export):
    students, degrees, records = term_export
    early_records = records[records["term"] == TERMS[-1]].head(3).assign(term="Spring 2022")
    cohort = build_cohort(*resolve_term_export(students, degrees, pd.concat([records, early_records])))
    assert list_enrolled(cohort) == list_attending(records, degrees, TERMS[-1])


def test_institution_with_earlier_end_has_no_false_leavers(term_export):
    students, degrees, records = term_export
    students = students.assign(institution=np.where(students.index % 2, "North", "South"))
    is_south = records["student_id"].isin(students["student_id"][::2])
    records = records[~is_south | (get_term_indices(records["term"]) <= 8)]
    plan = plan_export(*resolve_term_export(students, degrees, records))
    cohort, rows = plan.cohort, plan.labels.labelled_rows
    south_rows = rows[cohort.text_columns["institution"].to_strings()[rows] == "South"]
    assert cohort.timeline.format_time(int(cohort.snapshots.times[south_rows].max())) == TERMS[6]
    assert not cohort.base.snapshots.is_enrolled[::2].any()


def test_graduation_dates_end_enrolment_like_terms(term_export):
    students, degrees, records = term_export
    dates = [term[-4:] + ("-05-20" if term.startswith("Spring") else "-12-18") for term in degrees["graduation_term"]]
    dated_degrees = degrees[["student_id"]].assign(graduation_date=dates)
    plans = [plan_export(*resolve_term_export(students, table, records)) for table in (degrees, dated_degrees)]
    assert list(plans[0].labels.outcomes.codes) == list(plans[1].labels.outcomes.codes)


def test_relative_term_numbers_follow_intake(term_export):
    students, degrees, records = term_export
    indices = pd.Series(get_term_indices(records["term"]))
    first_indices = indices.groupby(records["student_id"]).min()
    students = students.assign(cohort=np.array(TERMS)[first_indices[students["student_id"]]])
    numbered_records = records.assign(term=indices - first_indices[records["student_id"]].to_numpy() + 1)
    sources, layout = resolve_term_export(students, degrees, numbered_records, intake="cohort")
    assert list_enrolled(build_cohort(sources, layout)) == list_attending(records, degrees, TERMS[-1])
    assert plan_export(sources, layout).split.kind == "later-time"
    students.loc[:20, "cohort"] = ""
    cohort = build_cohort(make_source_tables(students, joins=[degrees], records=[numbered_records]), layout)
    assert all(len(set(snapshots.file_rows)) == len(snapshots) for snapshots in list_history(cohort))


@pytest.mark.parametrize("is_empty", [True, False])
def test_current_students_need_no_degrees(term_export, is_empty):
    students, degrees, records = term_export
    layout = resolve_term_export(*term_export)[1]
    expected = list_attending(records, degrees, TERMS[-1])
    current = make_source_tables(
        students[students["student_id"].isin(expected)], records=[records[records["student_id"].isin(expected)]]
    )
    text = degrees.head(0 if is_empty else 5).to_csv(index=False)
    joins = read_linked_tables([InputFile("degrees.csv", text.encode())], [], ReadOptions())[0]
    cohort = build_cohort(SourceTables(current.cohort, joins, current.records), layout)
    labels = build_labels(cohort)
    assert set(cohort.student_ids[labels.unlabelled]) == expected
    assert not len(labels.labelled_rows)


def test_training_rejects_degrees_that_match_nobody(term_export):
    students, degrees, records = term_export
    layout = resolve_term_export(*term_export)[1]
    other_degrees = degrees.assign(student_id="X" + degrees["student_id"])
    with pytest.raises(InputError, match="nobody counts as graduated"):
        plan_export(make_source_tables(students, joins=[other_degrees], records=[records]), layout)


def test_empty_join_is_rejected_unless_it_lists_degrees(term_export):
    sources, layout = resolve_term_export(*term_export)
    joins = read_linked_tables([InputFile("aid.csv", b"student_id,grant\n")], [], ReadOptions())[0]
    with pytest.raises(InputError, match=r"aid\.csv has no rows"):
        build_cohort(SourceTables(sources.cohort, joins, sources.records), layout)
    with pytest.raises(InputError, match="has no rows"):
        make_table("student_id,graduation_term\n")


@pytest.mark.parametrize(("as_of", "day"), [(None, 45), ("day:20", 20)])
def test_weekly_list_has_running_class_without_leavers(as_of, day):
    students, records = make_week_export()
    cohort = build_cohort(*resolve_week_export(students, records), as_of=as_of)
    has_left = pd.to_numeric(students["withdrawal_day"]) <= day
    assert list_enrolled(cohort) == set(students["student_id"][(students["cohort"] == "Fall 2021") & ~has_left])
    assert set(cohort.snapshots.checkpoints) == {"", f"day:{day}"}
    assert EnrolmentStatus.FINISHED in cohort.snapshots.statuses


def test_future_start_date_does_not_move_as_of_time():
    students, records = make_week_export(class_size=40)
    students = pd.concat([students, students.tail(5).assign(cohort="Fall 2022", student_id=list("ABCDE"))])
    students["start_date"] = students["cohort"].str[-4:] + "-09-01"
    start_dates = pd.to_datetime(records["student_id"].map(students.set_index("student_id")["start_date"]))
    dates = (start_dates + pd.to_timedelta(records["day_submitted"], unit="D")).dt.strftime("%Y-%m-%d")
    last_day = records["day_submitted"][start_dates.dt.year == 2021].max()
    records = records[["student_id", "assessment", "score"]].assign(date_submitted=dates)
    cohort = build_cohort(*resolve_week_export(students, records))
    assert set(cohort.snapshots.checkpoints) == {"", f"day:{last_day}"}
    assert set(cohort.snapshots.statuses[-5:]) == {EnrolmentStatus.NOT_STARTED}


def test_weekly_layout_rejects_term_code():
    with pytest.raises(InputError, match="a date or a day"):
        _ = build_cohort(*resolve_week_export(*make_week_export(class_size=40)), as_of="20211").snapshots


def test_weekly_snapshots_end_with_course_despite_resit():
    students, records = make_week_export()
    records = pd.concat([records, records.head(1).assign(day_submitted=400)])
    plan = plan_export(*resolve_week_export(students, records))
    snapshots = plan.cohort.snapshots.take(plan.labels.labelled_rows)
    assert snapshots.days.max() == 84
    assert not (pd.to_numeric(students["withdrawal_day"]).to_numpy()[snapshots.file_rows] <= snapshots.days).any()


def test_rolling_checkpoint_needs_matching_records():
    students, records = make_week_export()
    with pytest.raises(InputError, match="every-term needs records with a term"):
        _ = build_cohort(*resolve_export(students, records=[records], checkpoint="every-term")).snapshots
