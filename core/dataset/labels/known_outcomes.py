"""Which cells of an outcome column state a result."""

import numpy as np

from ...ingestion.table import TextColumn
from ..concealment import ValueSet
from ..layout.schema import Outcome


def find_known_outcomes(outcome: Outcome, text_column: TextColumn) -> np.ndarray:
    """Return the mask of the rows that are neither blank nor one of `outcome.open_values`."""
    open_values = ValueSet(outcome.open_values)
    return text_column.is_filled & (text_column.map_values(lambda value: value in open_values) == 0)
