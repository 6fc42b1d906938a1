"""One student's academic record, as stored and displayed. The tuples are stored by field order: never reorder it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple


class CourseStatus(IntEnum):
    NO_RESULT = 0
    PASSED = 1
    FAILED = 2
    WITHDRAWN = 3
    # Has a grade, but the layout has no rule that says whether it is a pass.
    GRADED = 4


class WorkStatus(IntEnum):
    SUBMITTED = 0
    LATE = 1
    MISSED = 2


class TermResult(NamedTuple):
    """`number` is the student's own term number, and None for a short session."""

    label: str
    number: int | None
    grade: float | None
    attempted: float | None
    earned: float | None


class CourseResult(NamedTuple):
    """`grade` is the cell's text, and `status` a `CourseStatus`."""

    term: str
    course: str
    grade: str
    credits: float | None
    status: int


class WorkItem(NamedTuple):
    """The times are formatted, and `status` is a `WorkStatus`. Text is empty where the records lack it."""

    course: str
    name: str
    due: str
    submitted: str
    mark: str
    status: int


class TermMeans(NamedTuple):
    grade: float | None = None
    attempted: float | None = None
    earned: float | None = None


class TermSummary(NamedTuple):
    """What a list's terms share. `means` has a programme's `TermMeans` fields by programme, then by term number."""

    grade_label: str
    credit_label: str
    means: dict[str, dict[str, list[float | None]]]


@dataclass(frozen=True)
class StudentRecord:
    """Each list is in time order. `programme_means` is by term number, and omits the terms with too few students."""

    terms: list[TermResult] = field(default_factory=list)
    course_results: list[CourseResult] = field(default_factory=list)
    work: list[WorkItem] = field(default_factory=list)
    current_courses: list[str] = field(default_factory=list)
    programme_means: Mapping[int, TermMeans] = field(default_factory=dict)
    grade_label: str = "GPA"
    credit_label: str = "Credits"

    @property
    def is_empty(self) -> bool:
        return not (self.terms or self.course_results or self.work or self.current_courses)

    @property
    def missed_work(self) -> list[WorkItem]:
        return [item for item in self.work if item.status == WorkStatus.MISSED]

    def to_json(self) -> dict[str, Any]:
        """Return the student's own data, with field and status names."""
        return {
            "current_courses": self.current_courses,
            "terms": [term._asdict() for term in self.terms],
            "course_results": [
                result._asdict() | {"status": CourseStatus(result.status).name.lower()}
                for result in self.course_results
            ],
            "coursework": [item._asdict() | {"status": WorkStatus(item.status).name.lower()} for item in self.work],
        }

    def get_programme_means(self, term: TermResult) -> TermMeans:
        return self.programme_means.get(term.number or 0, TermMeans())
