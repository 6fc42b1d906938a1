"""The simulated university's programmes and courses."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

COURSES_PER_TERM = 4
PLANNED_TERM_COUNT = 8
MAX_TERM_COUNT = 10


class Programme(NamedTuple):
    """`grade_offset` is in grade points. `gateway_courses` has a required course for each of the first terms."""

    name: str
    course_prefix: str
    intake_share: float
    grade_offset: float
    gateway_courses: tuple[str, ...]


PROGRAMMES = (
    Programme("Business", "BUS", 0.22, 0.0, ("Economics", "Statistics", "Accounting")),
    Programme("Computer Science", "CSC", 0.14, -0.1, ("Calculus I", "Calculus II", "Statistics")),
    Programme("Education", "EDU", 0.11, 0.15, ("Academic Writing", "Statistics")),
    Programme("Engineering", "ENG", 0.17, -0.15, ("Calculus I", "Calculus II", "Chemistry")),
    Programme("Fine Arts", "ART", 0.07, 0.15, ("Academic Writing",)),
    Programme("Nursing", "NUR", 0.14, 0.05, ("Anatomy", "Chemistry")),
    Programme("Psychology", "PSY", 0.15, 0.05, ("Academic Writing", "Statistics")),
)
_GATEWAY_GRADE_OFFSETS = {
    "Academic Writing": -0.45,
    "Accounting": -0.85,
    "Anatomy": -1.1,
    "Calculus I": -1.25,
    "Calculus II": -1.0,
    "Chemistry": -1.0,
    "Economics": -0.75,
    "Statistics": -0.8,
}


@dataclass(frozen=True, eq=False)
class Curriculum:
    """`plan[programme, term of study, slot]` indexes `names` and `grade_offsets`. Slot 0 has the gateway courses."""

    plan: np.ndarray
    names: np.ndarray
    grade_offsets: np.ndarray


def build_curriculum(rng: np.random.Generator) -> Curriculum:
    offsets = dict(_GATEWAY_GRADE_OFFSETS)
    plan = np.zeros((len(PROGRAMMES), MAX_TERM_COUNT, COURSES_PER_TERM), int)
    for programme_index, term, slot in np.ndindex(plan.shape):
        programme = PROGRAMMES[programme_index]
        if slot == 0 and term < len(programme.gateway_courses):
            name = programme.gateway_courses[term]
        else:
            name = f"{programme.course_prefix} {term // 2 + 1}{term % 2 + 1}{slot + 1}"
            offsets[name] = programme.grade_offset + 0.03 * term + rng.normal(0, 0.15)
        plan[programme_index, term, slot] = list(offsets).index(name)
    return Curriculum(plan, np.array(list(offsets), object), np.array(list(offsets.values())))
