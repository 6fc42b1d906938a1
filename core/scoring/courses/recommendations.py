"""One student's course recommendations, as stored and displayed."""

from typing import Any, NamedTuple, Self

from pydantic import Field

from ...serialization import FrozenModel
from ..bands import Band

MIN_PEER_COUNT = 10
_HIGH_FAILURE_RATE = 0.25
_MAX_SUGGESTIONS = 5
# A course that fewer of the neighbours took is no evidence of what comes next.
_MIN_TAKEN_SHARE = 0.1


class _SuggestionRule(NamedTuple):
    max_failure_rate: float
    max_count: int


# A failed course costs most to a student who is already at risk, and so does a full load.
_RULES_BY_BAND: dict[Band, _SuggestionRule] = {
    "High": _SuggestionRule(0.2, 3),
    "Medium": _SuggestionRule(_HIGH_FAILURE_RATE, 4),
    "Low": _SuggestionRule(_HIGH_FAILURE_RATE, _MAX_SUGGESTIONS),
}


class CourseRecommendation(FrozenModel):
    """One course for one student. Stored by field order, which must not change.

    `taken_count` and `passed_count` count the nearest neighbours who took and passed it in their next term. Peers are
    all students who took it with a grade average in this student's tercile; `peer_failure_count` of them failed or
    withdrew.
    """

    course: str
    expected_grade: float | None
    taken_count: int = Field(alias="took")
    passed_count: int = Field(alias="passed")
    peer_count: int = Field(alias="peers")
    peer_failure_count: int = Field(alias="peers_failed")
    is_planned: bool = Field(alias="planned")

    @property
    def has_high_failure_rate(self) -> bool:
        return self.peer_count >= MIN_PEER_COUNT and self.peer_failure_count >= _HIGH_FAILURE_RATE * self.peer_count

    @property
    def failure_rate(self) -> float:
        """The higher of the neighbours' and the peers' shares who failed or withdrew."""
        neighbour_rate = (self.taken_count - self.passed_count) / max(1, self.taken_count)
        return max(neighbour_rate, self.peer_failure_count / max(1, self.peer_count))

    @property
    def warning(self) -> str:
        if not self.peer_count:
            return "Too few students with grades like theirs have taken it to say how it went."
        peers, failures = self.peer_count, self.peer_failure_count
        return f"Of {peers:,} students with grades like theirs who took it, {failures:,} failed or withdrew."


class CourseAdvice(FrozenModel):
    """`recommendations` is sorted by descending `passed_count`, and excludes courses that the student has passed."""

    neighbour_count: int = Field(alias="similar")
    recommendations: tuple[CourseRecommendation, ...] = Field(alias="outlooks")

    @property
    def suggested_courses(self) -> list[CourseRecommendation]:
        """The recommender's own top courses, whatever the student's risk."""
        mostly_passed = (course for course in self.recommendations if 2 * course.passed_count > course.taken_count)
        return [course for course in mostly_passed if not course.has_high_failure_rate][:_MAX_SUGGESTIONS]

    def select_suggestions(self, band: Band) -> list[CourseRecommendation]:
        """Return the courses that enough neighbours took, and that are safe enough for a student in `band`.

        Planned courses are no suggestion. Outside the Low band, the lowest failure rate comes first.
        """
        rule = _RULES_BY_BAND[band]
        courses = [
            course
            for course in self.recommendations
            if course.taken_count >= _MIN_TAKEN_SHARE * self.neighbour_count
            and course.failure_rate < rule.max_failure_rate
            and not course.is_planned
        ]
        return (courses if band == "Low" else sorted(courses, key=lambda course: course.failure_rate))[: rule.max_count]

    def is_informative(self, band: Band) -> bool:
        """Return whether there is a course to suggest to a student in `band`, or one to warn them of."""
        return bool(self.select_suggestions(band) or self.risky_courses)

    @property
    def risky_courses(self) -> list[CourseRecommendation]:
        """The planned courses that have a high failure rate among peers."""
        return [course for course in self.recommendations if course.is_planned and course.has_high_failure_rate]

    def to_list(self) -> list[Any]:
        """Return the values without field names, which would dominate the size stored per student and list."""
        return [self.neighbour_count, *(list(vars(course).values()) for course in self.recommendations)]

    @classmethod
    def from_list(cls, values: list[Any]) -> Self:
        neighbour_count, *rows = values
        return cls(
            neighbour_count=neighbour_count,
            recommendations=[dict(zip(CourseRecommendation.model_fields, row, strict=True)) for row in rows],
        )

    def format_reason(self, recommendation: CourseRecommendation) -> str:
        taken, passed = recommendation.taken_count, recommendation.passed_count
        if not taken:
            return f"Few or none of the {self.neighbour_count} most similar students took it next."
        return f"Of the {self.neighbour_count} most similar students, {taken} took it next and {passed} passed."
