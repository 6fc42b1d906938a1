"""Rolling models, and the exports that follow their training data, by term and by week."""

from functools import cache

import pandas as pd
from factories import make_source_tables
from snapshot_factories import (
    DUE_DAYS,
    TERMS,
    get_term_indices,
    make_term_export,
    make_week_export,
    resolve_term_export,
    resolve_week_export,
)

from core.modeling.training.recipes import get_recipe
from core.workflows.training.pipeline import train_model

get_term_export = cache(make_term_export)


def cut_term_export(term, *, is_current_only=False):
    """Return the students, degrees and records as exported after `term`, and the ids of those enrolled in it."""
    students, degrees, records = get_term_export(student_count=1000)
    records = records[get_term_indices(records["term"]) <= TERMS.index(term)]
    degrees = degrees[get_term_indices(degrees["graduation_term"]) <= TERMS.index(term)]
    enrolled_ids = set(records["student_id"][records["term"] == term]) - set(degrees["student_id"])
    ids = enrolled_ids if is_current_only else set(records["student_id"])
    return *(frame[frame["student_id"].isin(ids)] for frame in (students, degrees, records)), enrolled_ids


def make_term_sources(term, *, is_current_only=False):
    students, degrees, records, _ = cut_term_export(term, is_current_only=is_current_only)
    return make_source_tables(students, joins=[degrees], records=[records])


@cache
def train_term_model(checkpoint=None):
    export = resolve_term_export(*cut_term_export("Fall 2020")[:3], checkpoint=checkpoint)
    return train_model(*export, get_recipe("default")).model


def make_week_sources(day, *, is_current_only=False):
    """The records are those of one export, since the seed gives other students for another `current_day`."""
    students, records = make_week_export(current_day=90)
    is_current = students["outcome"] == ""
    leaves_later = is_current & (pd.to_numeric(students["withdrawal_day"]) > day)
    students = students.assign(withdrawal_day=students["withdrawal_day"].mask(leaves_later, ""))
    records = records[
        ~records["student_id"].isin(students["student_id"][is_current]) | (records["day_submitted"] <= day)
    ]
    if is_current_only:
        students = students[is_current & (students["withdrawal_day"] == "")].drop(columns="outcome")
        records = records[records["student_id"].isin(students["student_id"])]
    return make_source_tables(students, records=[records])


@cache
def train_week_model():
    return train_model(*resolve_week_export(*make_week_export(current_day=DUE_DAYS[2])), get_recipe("default")).model
