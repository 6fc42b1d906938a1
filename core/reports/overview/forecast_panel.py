"""How many will return: the forecast of the current lists, and how the last one turned out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import pandas as pd

from ...errors import format_names
from ...evaluation.statistics.estimates import Estimate
from ...findings import MIN_GROUP_SIZE
from ...model_file.model_card import ModelCard
from ...scoring.outcome_monitoring import BandOutcome, assess_calibration
from ...scoring.summaries.results import GroupForecast, HeadcountForecast
from ..charts.overview import plot_group_forecasts
from ..formatting import format_count_estimate
from ..suppression import can_show_rate
from ..text.advising import build_observed_outcomes_table, describe_observed_outcomes
from .content import Exhibit, Panel, View


@dataclass(frozen=True)
class PastForecast:
    """An earlier list with its known outcomes. `total` is its stored forecast, which older lists lack."""

    as_of: date
    outcome_verb: str
    bands: Sequence[BandOutcome]
    total: GroupForecast | None


def predicts_leaving(card: ModelCard) -> bool:
    outcome = card.layout.outcome
    return bool(outcome and outcome.persistence) or card.outcome_verb == "left"


def build_forecast_panel(
    forecast: HeadcountForecast | None,
    card: ModelCard,
    past: PastForecast | None,
    omitted_list_names: Sequence[str],
    *,
    suppress: bool,
) -> Panel:
    """Return the panel of `forecast`, which has `card`'s outcome. The omitted lists predict another."""
    question = "How many will return?" if predicts_leaving(card) else "How many will succeed?"
    if forecast is None:
        return Panel(question, f"A forecast needs a list of at least {MIN_GROUP_SIZE} students.")
    total, breakdowns = forecast.total, {"Programme": forecast.by_programme, "Year of study": forecast.by_year}
    exhibits = [_build_exhibit(title, groups) for title, groups in breakdowns.items() if groups]
    views = [View("Forecast", exhibits)] if exhibits else []
    status = assess_calibration(past.bands) if past else None
    verdict = describe_observed_outcomes(past.bands, past.outcome_verb, suppress=suppress) if past else ""
    if past and status in ("holds", "retrain"):
        table = build_observed_outcomes_table(past.bands, past.outcome_verb, suppress=suppress)
        notes = ["Fewer than expected does not show that outreach worked: only a randomised comparison can."]
        exhibit = Exhibit(f"The list of {past.as_of:%d %B %Y}, by band", table)
        views.append(View("Last forecast", [exhibit], [verdict] * (status == "holds") + notes))
    low, high = total.retained.low, total.retained.high
    return Panel(
        question,
        f"About {total.retained.value:,.0f} of {total.student_count:,} students "
        f"({total.retained.value / total.student_count:.0%}) are expected to {_describe_retained(card)}, and "
        f"probably between {low:,.0f} and {high:,.0f}.",
        value=f"{total.retained.value:,.0f}",
        value_caption=f"of {total.student_count:,}; range {low:,.0f} to {high:,.0f}",
        details=[_describe_past_forecast(past, suppress=suppress)],
        warnings=[verdict] * (status == "retrain"),
        views=views,
        notes=_list_notes(forecast, card, omitted_list_names),
    )


def _describe_retained(card: ModelCard) -> str:
    rule = card.layout.outcome and card.layout.outcome.persistence
    if not rule:
        return "stay" if predicts_leaving(card) else "succeed"
    period = "a year" if rule.years == 1 else f"{rule.years} years"
    time_text = f"in {period}" if card.layout.is_rolling else f"{period} after starting"
    return f"be enrolled{' or have graduated' * bool(rule.graduated_on)} {time_text}"


def _build_exhibit(title: str, groups: Sequence[GroupForecast]) -> Exhibit:
    rows = [
        (
            group.name,
            f"{group.student_count:,}",
            format_count_estimate(group.retained),
            f"{group.retained.value / group.student_count:.0%}",
        )
        for group in groups
    ]
    table = pd.DataFrame(rows, columns=[title, "Students", "Expected", "Share"])
    return Exhibit(f"Expected, by {title.lower()}", table, partial(plot_group_forecasts, groups))


def _describe_past_forecast(past: PastForecast | None, *, suppress: bool) -> str:
    if past is None:
        return "To see how a forecast turned out, upload a later export that has those students' outcomes."
    subject = f"The forecast of {past.as_of:%d %B %Y}"
    if assess_calibration(past.bands) not in ("holds", "retrain"):
        return f"{subject}. {describe_observed_outcomes(past.bands, past.outcome_verb, suppress=suppress)}"
    known_count = sum(band.labelled_count for band in past.bands)
    actual = known_count - sum(band.at_risk_count for band in past.bands)
    expected = known_count - sum(band.expected_count for band in past.bands)
    actual_text = f"{actual:,}" if not suppress or can_show_rate(actual, known_count) else ""
    expected_text, verdict = f"{expected:,.0f}", ""
    if past.total:
        # Some outcomes may be unknown, so the published interval is scaled to the students who have one.
        retained, scale = past.total.retained, known_count / past.total.student_count
        low, high = (round(expected + scale * (bound - retained.value)) for bound in (retained.low, retained.high))
        expected_text = format_count_estimate(Estimate(value=expected, low=max(0, low), high=min(known_count, high)))
        verdict = f"{'below' if actual < low else 'above' if actual > high else 'within'} that range"
    result = ", ".join(filter(None, (actual_text, verdict))) or "hidden"
    return f"{subject} was {expected_text} of {known_count:,} students. The result was {result}."


def _list_notes(forecast: HeadcountForecast, card: ModelCard, omitted_list_names: Sequence[str]) -> list[str]:
    notes = [
        "Ranges are 95% intervals. They allow for chance, and for the drift between years in the training data."
        if forecast.is_drift_measured
        else "Ranges are 95% intervals. They allow for chance, and for a default drift between years: train on "
        "several intakes to measure your own."
    ]
    notes.append("A lasting change can put the result outside them, so retrain yearly.")
    if not predicts_leaving(card):
        notes.append(f"Success means not being among those who {card.outcome_verb}.")
    if omitted_list_names:
        notes.append(f"Left out, for predicting another outcome: {format_names(omitted_list_names)}.")
    return notes
