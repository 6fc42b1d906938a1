"""Generates students and term records on a given calendar. Each record's `credits` is 10 ** (its true term - 1)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class CalendarFormat:
    """`terms` has, in academic order, each term's name and its written year less the academic year's start.

    `intake` is "year", "term" or None. `template` writes one column, and None a year and a term column.
    """

    terms: tuple[tuple[str, int], ...]
    short_term: tuple[str, int] | None = None
    intake: str | None = "year"
    template: str | None = None
    has_year_ranges: bool = False

    def format_year(self, year):
        return f"{year}-{(year + 1) % 100:02}" if self.has_year_ranges else str(year)


def generate_records(calendar, seed=0, student_count=300, *, signal_term=None, exit_rate=0.15, skip_rate=0.03):
    """Return the cohort and its records.

    The outcome shows in the GPA of term 1 if `signal_term` is "first", and of every later term if it is "later".
    """
    rng, students, records = np.random.default_rng(seed), [], []
    term_count = len(calendar.terms)
    for student in range(student_count):
        first_year, is_at_risk = 2016 + student % 3, rng.random() < 0.5
        row = {"student_id": f"S{student:04}", "outcome": "Dropout" if is_at_risk else "Graduate"}
        first_name, first_offset = calendar.terms[0]
        if calendar.intake == "year":
            row["cohort"] = calendar.format_year(first_year)
        elif calendar.intake == "term":
            template = calendar.template or "{year} {term}"
            row["cohort"] = template.format(year=calendar.format_year(first_year + first_offset), term=first_name)
        students.append(row)
        for index in range(3 * term_count):
            if index and rng.random() < exit_rate:
                break
            if index and rng.random() < skip_rate:
                continue
            terms = [(calendar.terms[index % term_count], index)]
            if calendar.short_term and index % term_count == term_count - 1 and rng.random() < 0.2:
                terms.append((calendar.short_term, index + 1))
            for (name, year_offset), career_index in terms:
                has_signal = signal_term == ("later" if career_index else "first")
                year = calendar.format_year(first_year + index // term_count + year_offset)
                time = (
                    {"term": calendar.template.format(year=year, term=name)}
                    if calendar.template
                    else {"year": year, "term": name}
                )
                gpa = round(rng.normal(2.8, 0.3) - (has_signal and is_at_risk), 2)
                records.append({"student_id": row["student_id"], **time, "gpa": gpa, "credits": 10**career_index})
    return pd.DataFrame(students), pd.DataFrame(records).sample(frac=1, random_state=seed)
