"""A fact in a student's records, which raises an alert if a rule of the playbook selects it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

# A list is scored before its rules are known, so it stores every fact within these limits of the rules' settings.
MAX_MISSED_WORK_AGE_DAYS = 60
MIN_INACTIVE_DAYS = 7
MIN_GPA_FALL_PERCENT = 10


class AlertKind(StrEnum):
    """Values are stored, so they never change."""

    MISSED_WORK = "missed_work"
    INACTIVITY = "inactivity"
    GPA_FALL = "gpa_fall"
    PROBATION = "probation"
    INSTRUCTOR = "instructor"


class AlertFact(NamedTuple):
    """`key` identifies the fact among those of its student and `kind`, and is the same in every later export.

    `value` is what the rule compares: the days since the work was due, the days without activity, or the fall as a
    percentage of the grade scale. It is 0 for a probation.
    """

    kind: AlertKind
    key: str
    course: str
    summary: str
    value: float


def identify_facts(facts: Iterable[AlertFact]) -> str:
    """Return text that differs between two exports if they can raise different alerts.

    The age of missed work is left out, because it grows with the as-of date while the export stays the same.
    """
    values = (fact.key if fact.kind is AlertKind.MISSED_WORK else f"{fact.key}:{fact.value}" for fact in facts)
    return " ".join(sorted(values))
