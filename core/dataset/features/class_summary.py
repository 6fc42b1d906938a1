"""The size and marks of the classes that relative features compare students in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..layout.schema import ColumnSpec
from .classmates import Classes, get_peer_codes, list_course_columns
from .measures import compute_measure, select_latest_values
from .record_window import RecordWindow


@dataclass(frozen=True, eq=False)
class ClassSummary:
    """`classes` has a row for each class, with the columns `name`, `day`, `size`, `mean` and `spread`.

    A class keeps its `name` from one intake or term to the next. `day` is its as-of time within a course, and 0 for a
    term. `mean` and `spread` describe its marks. `member_rows` and `member_classes` pair cohort rows with classes.
    """

    classes: pd.DataFrame
    member_rows: np.ndarray
    member_classes: np.ndarray

    @classmethod
    def from_window(cls, window: RecordWindow, column: ColumnSpec) -> Self:
        """Return the classes of `column`: a course's students, or those of a course or programme in the latest term."""
        source, is_by_term = window.source, window.source.records.spec.unit == "term"
        layout, name_parts = source.layout, []
        if is_by_term and is_relative_mark(column):
            latest, marks = select_latest_values(window, column)
            classes, students = Classes.from_records(latest, column), latest.students
            name_parts = [values[latest.indices] for values in source.read_class_columns(column)]
        else:
            codes, students = get_peer_codes(window), np.arange(window.student_count)
            classes, marks = Classes(codes, np.bincount(codes)), np.full(len(codes), np.nan)
            if is_relative_mark(column):
                marks = compute_measure(window, column.copy_with(formula="mean", relative=None, scope=None))
        rows = window.cohort_rows[students]
        name_parts += [
            source.text_columns[name].to_categorical()[rows]
            for name in list_course_columns(layout, source.records.spec)
            if name in source.text_columns and name not in layout.start and layout.get_column(name).role != "intake"
        ]
        first_members = np.unique(classes.codes, return_index=True)[1]
        texts = [np.asarray(values[first_members], object) for values in name_parts]
        grouped_marks = pd.Series(marks).groupby(classes.codes)
        # Separate statements, since mypy takes minutes over these expressions inside a dict.
        names = [" ".join(filter(pd.notna, parts)) for parts in zip(*texts, strict=True)]
        first_students = students[first_members]
        as_of_days = window.as_of_days[first_students]
        days: np.ndarray = np.nan_to_num(as_of_days)
        frame = pd.DataFrame(
            {
                "name": names if texts else "",
                "day": 0.0 if is_by_term else days,
                "size": classes.sizes,
                "mean": grouped_marks.mean().to_numpy(),
                "spread": grouped_marks.std().to_numpy(),
            }
        )
        return cls(frame, rows, classes.codes)


def is_relative_mark(column: ColumnSpec) -> bool:
    return column.relative is not None and column.formula in ("mean", "latest", "trend", "minimum")
