"""Display names of a model's outcome classes."""

from ..dataset.values.yes_no import find_truth_values
from ..model_file.model_card import ModelCard


def format_class_labels(card: ModelCard) -> dict[str, str]:
    """Return each class's label. A code such as 0 or "Yes" means nothing alone, so its label says if it is at risk."""
    column = card.layout.find_column(card.layout.outcome.column) if card.layout.outcome else None
    labels = {name: column.get_value_name(name) if column else name for name in card.classes}
    is_coded = all(label.replace(".", "", 1).lstrip("-").isdecimal() for label in labels.values())
    if not is_coded and len(find_truth_values(labels.values())) < len(labels):
        return labels
    return {name: f"{'At risk' if name in card.at_risk else 'Not at risk'} ({label})" for name, label in labels.items()}
