"""One student's forecast of next term's GPA band, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...dataset.layout.checkpoint import convert_to_stage
from ...model_file.model_card import ModelCard
from ..formatting import format_risk


@dataclass(frozen=True)
class Forecast:
    """`probabilities` has each band's name and probability, from the highest band down."""

    headline: str
    probabilities: list[tuple[str, float]]
    accuracy_note: str


def build_forecast(card: ModelCard, probabilities: Sequence[float], checkpoint: str = "") -> Forecast | None:
    """Return None unless the model forecasts a GPA. `probabilities` are in the order of its classes.

    `checkpoint` is the student's own, and defaults to the model's.
    """
    outcome, evaluation = card.layout.outcome, card.evaluation
    if outcome is None or outcome.next_term is None:
        return None
    band_probabilities = list(zip(card.classes, probabilities, strict=True))[::-1]
    band, probability = max(band_probabilities, key=lambda item: item[1])
    accuracy_note = "Too few past students were tested to say how often this is right."
    if evaluation.has_enough_samples:
        accuracy_note = (
            f"The likeliest band was right for {evaluation.stack.scores.accuracy.value:.0%} of past students."
        )
    term = convert_to_stage(checkpoint or str(card.layout.checkpoint)) + 1
    return Forecast(
        f"Their GPA in term {term} is most likely {band} ({format_risk(probability)}).",
        band_probabilities,
        accuracy_note,
    )
