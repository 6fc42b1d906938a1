"""The simulated university's terms, as dates relative to the day on which the demo is created."""

from dataclasses import dataclass
from datetime import date, timedelta

# Terms are indexed from 0, and students enter in the even ones. The current term is thus the first of its year.
CURRENT_TERM = 16
# Leaves staff time to act on the current list.
CURRENT_LIST_AGE = timedelta(days=9)
_TERM_DURATION = timedelta(weeks=15)
_GRADING_DURATION = timedelta(days=4)
# The name, and the month and day of the end, of each term of a calendar year.
_SEASONS = (("Spring", 5, 20), ("Fall", 12, 18))


@dataclass(frozen=True)
class DemoCalendar:
    """`CURRENT_TERM` is the latest term with grades, so the academic year starts in the spring or in the fall."""

    today: date

    def _get_year_and_season(self, term: int) -> tuple[int, int]:
        latest_end = self.today - CURRENT_LIST_AGE - _GRADING_DURATION
        ended_count = sum(date(latest_end.year, month, day) <= latest_end for _, month, day in _SEASONS)
        return divmod(2 * latest_end.year + ended_count - 1 + term - CURRENT_TERM, 2)

    def format_term(self, term: int) -> str:
        year, season = self._get_year_and_season(term)
        return f"{_SEASONS[season][0]} {year}"

    def get_end_date(self, term: int) -> date:
        year, season = self._get_year_and_season(term)
        return date(year, *_SEASONS[season][1:])

    def get_start_date(self, term: int) -> date:
        return self.get_end_date(term) - _TERM_DURATION

    def get_list_date(self, term: int) -> date:
        """Return the date on which the list with the grades of `term` is published."""
        if term == CURRENT_TERM:
            return self.today - CURRENT_LIST_AGE
        return self.get_end_date(term) + _GRADING_DURATION
