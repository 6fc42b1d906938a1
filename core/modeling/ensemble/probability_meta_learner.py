"""HLR-STACK's published meta-learner: an L2 logistic regression on the base learners' probabilities."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from ...serialization import FrozenModel
from ..learners.base import OutputType
from ..predictors.additive import softmax


def convert_to_probabilities(margins: np.ndarray, output_type: OutputType) -> np.ndarray:
    """Return the probabilities that the learner's library would compute from `margins`."""
    if output_type == "probabilities":
        return margins if margins.shape[1] > 1 else np.hstack([1 - margins, margins])
    return softmax(margins / max(1, margins.shape[1] - 1) if output_type == "votes" else margins)


def _concatenate_probabilities(outputs: np.ndarray, output_types: Sequence[OutputType]) -> np.ndarray:
    """Return one column per learner for two classes, and one per learner and class for more."""
    return np.hstack(
        [
            convert_to_probabilities(margins, output_type)[:, -margins.shape[1] :]
            for margins, output_type in zip(outputs, output_types, strict=True)
        ]
    )


class LogisticMetaLearner(FrozenModel):
    """`coefficients` has one row per output of the ensemble."""

    output_types: tuple[OutputType, ...] = Field(alias="kinds")
    coefficients: tuple[tuple[float, ...], ...] = Field(alias="slopes")
    intercept: tuple[float, ...]

    @classmethod
    def fit(cls, outputs: np.ndarray, labels: np.ndarray, output_types: Sequence[OutputType]) -> Self:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000).fit(_concatenate_probabilities(outputs, output_types), labels)
        return cls(output_types=output_types, coefficients=model.coef_.tolist(), intercept=model.intercept_.tolist())

    @property
    def weights(self) -> np.ndarray:
        """For each learner, the mean coefficient of a class's probability in that class's margin."""
        output_count = len(self.intercept)
        return np.einsum("mlm->l", np.reshape(self.coefficients, (output_count, -1, output_count))) / output_count

    def predict_margins(self, outputs: np.ndarray) -> np.ndarray:
        """Return the ensemble's margins. `outputs` has shape (learners, rows, outputs)."""
        probabilities = _concatenate_probabilities(outputs, self.output_types)
        return np.einsum("rp,mp->rm", probabilities, np.array(self.coefficients)) + self.intercept

    def validate_shapes(self, learner_count: int, output_count: int) -> None:
        """Raise `ValueError` unless the parameters match `learner_count` and `output_count`."""
        shapes = (np.shape(self.coefficients), len(self.intercept), len(self.output_types))
        if shapes != ((output_count, output_count * learner_count), output_count, learner_count):
            raise ValueError(f"the meta-learner does not match {learner_count} learners with {output_count} outputs")
