"""The forecast of stored lists."""

from collections.abc import Mapping

from ...model_file.model_card import ModelCard
from ...scoring.summaries.forecast import RiskSums, forecast_headcount
from ...scoring.summaries.results import HeadcountForecast
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.risk_lists.summaries import sum_risks


def forecast_lists(session: WorkspaceSession, cards_by_list_id: Mapping[int, ModelCard]) -> HeadcountForecast | None:
    """Return one forecast for all the lists, or None if they have too few students.

    A student counts with their risk on the first list that has them.
    """
    list_ids = list(cards_by_list_id)
    return forecast_headcount(
        [
            RiskSums(sum_risks(session, list_id, list_ids[:index]), card.drift, card.layout.terms_per_year)
            for index, (list_id, card) in enumerate(cards_by_list_id.items())
        ]
    )
