"""Factories that build a column, a table or a cohort from a few values."""

import numpy as np
import pandas as pd
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.readers.dispatch import InputFile, ReadOptions, read_table
from core.ingestion.table import LocaleFormat, Table, build_categorical
from core.workflows.datasets.validation import validate_cohort


def make_table(data, name="file.csv", **options):
    return read_table(InputFile(name, data.encode() if isinstance(data, str) else data), ReadOptions(**options))


def get_table_cells(table):
    return {column.name: list(column.to_strings()) for column in table.columns.values()}


def make_single_column_table(values, name="x", **locale_options):
    categorical = build_categorical(np.arange(len(values)), [str(value) or None for value in values])
    return Table(
        "file.csv", pd.DataFrame({name: categorical}, index=range(2, len(values) + 2)), LocaleFormat(**locale_options)
    )


def make_text_column(values, name="x", **locale_options):
    return make_single_column_table(values, name, **locale_options)[name]


def make_cohort(frame, *, joins=(), records=(), **options):
    sources = make_source_tables(
        pd.DataFrame(frame), joins=map(pd.DataFrame, joins), records=map(pd.DataFrame, records)
    )
    return build_cohort(sources, resolve_layout(sources, LayoutOptions(**options)).layout)


def compute_formula_features(cohort):
    return cohort.compute_values([column for column in cohort.layout.columns if column.formula])


def validate_frame(frame, *, joins=(), records=(), **options):
    sources = make_source_tables(frame, joins=joins, records=records)
    return validate_cohort(sources, resolve_layout(sources, LayoutOptions(**options)).layout)


def make_student_frame(row_count=400, seed=0):
    """Return a cohort in which about a third drop out, more often with a low GPA."""
    rng = np.random.default_rng(seed)
    gpa = rng.normal(2.8, 0.5, row_count).clip(0.5, 4).round(2)
    return pd.DataFrame(
        {
            "student_id": [f"S{n:05}" for n in rng.permutation(row_count)],
            "gpa": gpa,
            "campus": rng.choice(["North", "South", "Online"], row_count),
            "outcome": np.where(gpa + rng.normal(0, 0.5, row_count) < 2.5, "Dropout", "Graduate"),
        }
    )
