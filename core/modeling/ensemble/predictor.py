"""The deployed ensemble, which maps features to probabilities and stores only arrays."""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import pandas as pd

from ..predictors.additive import AdditiveModel, require_shape, softmax
from ..predictors.classic import BasePredictor, count_stored_rows
from ..preprocessing.encoder import Encoder
from .calibration import Calibrator
from .probability_meta_learner import LogisticMetaLearner


@dataclass(frozen=True, eq=False)
class Predictor:
    """Encodes features, runs the base predictors, combines their outputs and calibrates the result.

    Without a meta-learner, the ensemble is merged into one additive base predictor. `logistic_meta_learner` accepts
    only additive base predictors; `additive_meta_learner` accepts any, and reads their concatenated outputs.

    `reference` is the encoded row that is the SHAP baseline: the training mean or, with `additive_meta_learner`, the
    median and mode.
    """

    encoder: Encoder
    base_predictors: tuple[BasePredictor, ...]
    logistic_meta_learner: LogisticMetaLearner | None
    reference: np.ndarray
    calibrator: Calibrator | None
    additive_meta_learner: AdditiveModel | None = None

    @property
    def has_exact_shap(self) -> bool:
        return self.logistic_meta_learner is None and self.additive_meta_learner is None

    @property
    def stored_row_count(self) -> int:
        return sum(map(count_stored_rows, self.base_predictors))

    def predict(self, values: pd.DataFrame) -> np.ndarray:
        """Return class probabilities. `values` has one column per feature."""
        return self.compute_probabilities(self.predict_margins(self.encoder.transform(values)))

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        """Return the base predictors' concatenated margins."""
        if not len(matrix):
            # scikit-learn rejects an empty matrix.
            return self.predict_margins(self.reference[None].astype(matrix.dtype))[:0]
        return np.hstack([base.predict_margins(matrix) for base in self.base_predictors])

    def compute_uncalibrated_probabilities(self, margins: np.ndarray) -> np.ndarray:
        if self.additive_meta_learner:
            return softmax(self.additive_meta_learner.predict_margins(margins.astype(np.float32)))
        if self.logistic_meta_learner:
            outputs = np.array(np.hsplit(margins, len(self.base_predictors)))
            return softmax(self.logistic_meta_learner.predict_margins(outputs))
        return softmax(margins)

    def compute_probabilities(self, margins: np.ndarray) -> np.ndarray:
        uncalibrated = self.compute_uncalibrated_probabilities(margins)
        return self.calibrator.transform(uncalibrated) if self.calibrator else uncalibrated

    def validate(self, class_count: int) -> None:
        """Raise `ValueError` unless all components are well-formed and consistent with `class_count`."""
        feature_count, output_count = len(self.encoder.features), 1 if class_count == 2 else class_count
        require_shape(self.reference, feature_count)
        for base in self.base_predictors:
            base.validate(feature_count, output_count)
        if self.additive_meta_learner and not self.logistic_meta_learner:
            self.additive_meta_learner.validate(output_count * len(self.base_predictors), output_count)
        elif self.additive_meta_learner or not all(isinstance(base, AdditiveModel) for base in self.base_predictors):
            raise ValueError("the meta-learner does not support these base learners")
        elif self.logistic_meta_learner:
            self.logistic_meta_learner.validate_shapes(len(self.base_predictors), output_count)
        elif len(self.base_predictors) > 1 or not supports_exact_shap(self.base_predictors[0]):
            raise ValueError("a model without a meta-learner must be one additive model within the TreeSHAP limits")
        expected_calibrator = ("sigmoid", 0) if output_count == 1 else ("isotonic", output_count)
        if self.calibrator and (self.calibrator.method, len(self.calibrator.curves)) != expected_calibrator:
            raise ValueError(f"the {self.calibrator.method} calibrator does not match {class_count} classes")


def supports_exact_shap(predictor: BasePredictor) -> TypeGuard[AdditiveModel]:
    """Return whether `predictor` is additive and small enough for exact TreeSHAP."""
    return isinstance(predictor, AdditiveModel) and predictor.trees.is_within_limits()
