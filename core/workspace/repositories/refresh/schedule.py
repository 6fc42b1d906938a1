"""A daily or weekly time, in the server's time zone."""

import calendar
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta


@dataclass(frozen=True)
class Schedule:
    """`weekday` is 0 for Monday, or None for every day."""

    time_of_day: time
    weekday: int | None = None

    def __str__(self) -> str:
        return f"every {'day' if self.weekday is None else calendar.day_name[self.weekday]} at {self.time_of_day:%H:%M}"

    def get_next_time(self, after: datetime) -> datetime:
        """Return the first scheduled time that is later than `after`. Both are naive UTC."""
        days = (convert_to_local_time(after).date() + timedelta(offset) for offset in range(8))
        local_times = (datetime.combine(day, self.time_of_day) for day in days if self.weekday in (None, day.weekday()))
        return next(utc_time for utc_time in map(convert_to_utc_time, local_times) if utc_time > after)


def convert_to_local_time(utc_time: datetime) -> datetime:
    """Return a stored time in the server's time zone."""
    return utc_time.replace(tzinfo=UTC).astimezone()


def convert_to_utc_time(local_time: datetime) -> datetime:
    """Return a time in the server's time zone as naive UTC, the stored form."""
    return local_time.astimezone(UTC).replace(tzinfo=None)
