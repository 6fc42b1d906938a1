"""The overview's statistics on outreach to High students."""

from dataclasses import dataclass

from ..suppression import HIDDEN, format_count, format_partition, is_small, select_hidden_counts


@dataclass(frozen=True)
class OutreachSummary:
    """Formatted statistics. `disagreement_count` is empty if no advisor disagreed."""

    reached_rate: str
    reached_of_total: str
    median_days: str
    reached_within_week_count: str
    unattempted_count: str
    no_reply_count: str
    disagreement_count: str


def summarize_outreach(
    *,
    high_count: int,
    attempted_count: int,
    reached_count: int,
    reached_within_week_count: int,
    median_days: int | None,
    disagreement_count: int,
    suppress: bool,
) -> OutreachSummary:
    """Format the fields of `OutreachStatistics`; `high_count` must be positive. `suppress` hides small counts."""
    status_counts = reached_count, attempted_count - reached_count, high_count - attempted_count
    reached_text, no_reply_text, unattempted_text = format_partition(status_counts, suppress=suppress)
    delay_counts = reached_within_week_count, reached_count - reached_within_week_count
    is_hidden = suppress and (select_hidden_counts(status_counts)[0] or is_small(high_count))
    return OutreachSummary(
        reached_rate=HIDDEN if is_hidden else f"{reached_count / high_count:.0%}",
        reached_of_total=f"{reached_text} of {format_count(high_count, suppress=suppress)}",
        median_days=HIDDEN if is_hidden else "–" if median_days is None else str(median_days),
        reached_within_week_count=HIDDEN if is_hidden else format_partition(delay_counts, suppress=suppress)[0],
        unattempted_count=unattempted_text,
        no_reply_count=no_reply_text,
        disagreement_count=format_count(disagreement_count, suppress=suppress) if disagreement_count else "",
    )
