"""Derives the academic records of a list's students from a cohort, as they were known at the as-of time."""

import contextlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...dataset.as_of import AsOf
from ...dataset.cohort import Cohort
from ...dataset.features.aggregation import RecordAggregator
from ...dataset.snapshots.term_timeline import TermTimeline
from ...errors import InputError
from ...findings import MIN_GROUP_SIZE
from .chunks import ListRecords, build_chunks
from .columns import read_row_courses
from .coursework import CourseworkRecords
from .student_record import CourseResult, TermResult, TermSummary, WorkItem
from .terms import TERM_VALUE_NAMES, TermRecords, TermTable, read_term_columns


def extract_records(scored: Cohort, uploaded: Cohort, rows: np.ndarray, as_of: AsOf) -> ListRecords:
    """Return the records of `rows`.

    `scored` is the cohort under the model's layout. `uploaded` has the same rows under its own layout, and adds the
    records that the model does not read.
    """
    row_courses = read_row_courses(scored)
    row_courses = read_row_courses(uploaded) if row_courses is None else row_courses
    term_tables: list[TermTable | None] = []
    results, work, courses = [], [], []
    for aggregator in _iterate_aggregators(scored, uploaded, rows, as_of):
        # Scoring has validated what the model reads. A fault in any other column must not block the list.
        with contextlib.suppress(InputError):
            if aggregator.window.source.records.spec.unit == "term":
                term_records = TermRecords(aggregator.window)
                term_tables.append(term_records.build_terms())
                results.append(term_records.build_course_results())
                courses.append(term_records.build_current_courses())
            else:
                coursework = CourseworkRecords(aggregator, row_courses)
                work.append(coursework.build_work())
                courses.append(coursework.build_current_courses())
    if row_courses is not None:
        courses = [pd.DataFrame({"row": rows, "course": row_courses[rows]})]
    # A table of each term's GPA is the registrar's own figure, so it precedes an average of course grades.
    candidates = [table for table in term_tables if table is not None and len(table.frame)]
    terms = max(candidates, key=_rank_term_table, default=None) or read_term_columns(scored, rows)
    courses_by_row, work_frame = _group_courses(courses), _concatenate_frames(work)
    # Each of these has a row for each record.
    del courses, work
    work_frame = None if work_frame is None else work_frame.sort_values(["day", "name"])
    sections = (
        build_chunks(terms.frame if terms else None, TermResult._fields),
        build_chunks(next((frame for frame in results if frame is not None), None), CourseResult._fields),
        build_chunks(work_frame, WorkItem._fields),
    )
    return ListRecords(sections, courses_by_row, _summarize_terms(terms, scored) if terms else None)


def _rank_term_table(table: TermTable) -> tuple[bool, bool]:
    return bool(table.frame["grade"].notna().any()), table.grade_label == "GPA"


def _iterate_aggregators(scored: Cohort, uploaded: Cohort, rows: np.ndarray, as_of: AsOf) -> Iterator[RecordAggregator]:
    """Yield an aggregator for each records table, at the as-of times of `rows`."""
    scored_file_names = {records.table.name for records in scored.records.values()}
    tables = [(scored, name) for name in scored.records]
    tables += [(uploaded, name) for name, item in uploaded.records.items() if item.table.name not in scored_file_names]
    for cohort, name in tables:
        try:
            aggregator = cohort.aggregators[name]
        except InputError:
            continue
        days = scored.snapshots.days
        if not scored.layout.is_rolling:
            days = np.fmax(np.where(np.isinf(days), np.nan, days), _compute_present_days(cohort, name, as_of))
        as_of_days = np.full(len(scored), np.nan)
        as_of_days[rows] = days[rows]
        yield aggregator.select_as_of(as_of_days)


def _compute_present_days(cohort: Cohort, table_name: str, as_of: AsOf) -> np.ndarray:
    """A fixed checkpoint can be long past, so its students' records extend to `as_of` or to the end of the export."""
    records, last_days = cohort.records[table_name], cohort.aggregators[table_name].intake_last_days
    if records.spec.unit == "term":
        with contextlib.suppress(InputError):
            timeline = cohort.timeline if isinstance(cohort.timeline, TermTimeline) else TermTimeline(cohort, [records])
            return timeline.select_current(as_of.stated_time).days
    if as_of.checkpoint:
        return np.full(len(cohort), cohort.layout.convert_to_day(as_of.checkpoint))
    if cohort.start.dates is None:
        return last_days
    return np.fmin(last_days, as_of.day_number - cohort.start.dates)


def _concatenate_frames(frames: list[pd.DataFrame | None]) -> pd.DataFrame | None:
    present_frames = [frame for frame in frames if frame is not None]
    return pd.concat(present_frames, ignore_index=True) if present_frames else None


def _group_courses(frames: list[pd.DataFrame | None]) -> dict[int, list[str]]:
    pairs = _concatenate_frames([None if frame is None else frame.dropna().drop_duplicates() for frame in frames])
    courses_by_row: dict[int, list[str]] = {}
    if pairs is not None:
        for row, course in sorted(set(zip(pairs["row"].tolist(), pairs["course"].tolist(), strict=True))):
            courses_by_row.setdefault(row, []).append(course)
    return courses_by_row


def _summarize_terms(terms: TermTable, cohort: Cohort) -> TermSummary:
    """Average the listed students of each programme in each term of study, counting each person once."""
    rows = terms.frame["row"].to_numpy()
    frame = terms.frame.assign(programme=cohort.programmes[rows], student=cohort.group_ids[rows])
    groups = frame.drop_duplicates(["programme", "student", "number"]).groupby(["programme", "number"])
    values = groups[TERM_VALUE_NAMES]
    means = values.mean().round(2).where(values.count() >= MIN_GROUP_SIZE).dropna(how="all")
    means_by_programme: dict[str, dict[str, list[float | None]]] = {}
    for programme, number, *term_means in means.reset_index().itertuples(index=False):
        if programme or not cohort.programmes.any():
            stored_means = [None if np.isnan(mean) else float(mean) for mean in term_means]
            means_by_programme.setdefault(programme, {})[f"{number:.0f}"] = stored_means
    return TermSummary(terms.grade_label, terms.credit_label, means_by_programme)
