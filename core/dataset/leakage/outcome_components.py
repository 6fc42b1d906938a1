"""Detects features whose weighted sum is the outcome, such as the coursework and the exam of a final mark."""

import numpy as np

from ...errors import format_names
from ..cohort import Cohort
from .audit_sample import AuditSample, Suspicion

_CODE = "outcome-components"
_MAX_ROWS = 2000
_MAX_COMPONENTS = 40
_MIN_ROWS_PER_COMPONENT = 5
# The remaining rows may be capped, moderated or mistyped.
_INLIER_FRACTION = 0.9
# In standard deviations of the outcome. Two earlier grades of one course leave about 0.4.
_MAX_RESIDUAL = 0.15
_MAX_ROUNDING_RESIDUAL = 0.35
_MIN_VARIANCE_REDUCTION = 0.01
_MAX_CLASSIFIER_FEATURES = 12
_MIN_CLASSIFIER_CLASS_SIZE = 30
_MIN_SEPARATION_SKILL = 0.92
_MIN_WEIGHT_RATIO = 0.1
_NEWTON_STEPS = 15


def detect_outcome_components(cohort: Cohort, sample: AuditSample) -> list[Suspicion]:
    """Return the features that reproduce a numeric outcome before it is cut, or that separate its classes exactly."""
    outcome = cohort.layout.outcome
    if outcome is None:
        return []
    # An outcome from records after the checkpoint has no component in the records before it.
    candidates = [column for column in sample.columns if not (column.is_derived or (column.formula and outcome.table))]
    names = [
        column.name
        for column in candidates
        if column.kind == "number" and sample.values[column.name].iloc[:_MAX_ROWS].std() > 0
    ]
    if len(names) < 2:
        return []
    # A total counts missing work as 0.
    matrix = np.nan_to_num(np.column_stack([sample.values[name].to_numpy(float)[:_MAX_ROWS] for name in names]))
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0).clip(1e-12)
    indices: list[int] = []
    if outcome.cuts and not outcome.table:
        indices = _find_summands(matrix, cohort.text_columns[outcome.column].numbers[sample.rows[:_MAX_ROWS]])
        relation = f"add up to the outcome '{outcome.column}', as a sum or a weighted sum"
    if len(indices) < 2:
        indices = _find_separating_features(matrix, sample.is_at_risk[:_MAX_ROWS])
        relation = f"add up to a score that decides the outcome '{outcome.column}' almost without error"
    components = [names[index] for index in sorted(indices)]
    # The mean and the trend of one column of records add up to its latest value, which is one measurement.
    sources = {
        (column.table, column.operands, column.span) if column.formula else column.name
        for column in map(cohort.layout.get_column, components)
    }
    if len(sources) < 2:
        return []
    reason = f"{format_names(components, 12)} {relation}, so an AUC with all of them measures arithmetic, not skill"
    return [Suspicion(_CODE, components, reason, is_conclusive=False)]


def _select_forward(matrix: np.ndarray, target: np.ndarray, limit: int) -> list[int]:
    """Return the column indices that forward least-squares selection adds. `matrix` is standardised."""
    basis, residual = matrix.copy(), target - target.mean()
    indices: list[int] = []
    while len(indices) < limit and (error := residual @ residual) > 1e-9:
        gains = (residual @ basis) ** 2 / np.einsum("ij,ij->j", basis, basis).clip(1e-6)
        index = int(gains.argmax())
        # The second bound is what the best of this many noise columns would gain.
        if gains[index] < error * max(_MIN_VARIANCE_REDUCTION, 2 * np.log(len(gains) + 10) / len(target)):
            break
        direction = basis[:, index] / np.linalg.norm(basis[:, index])
        residual = residual - direction * (direction @ residual)
        basis -= np.outer(direction, direction @ basis)
        indices.append(index)
    return indices


def _find_summands(matrix: np.ndarray, totals: np.ndarray) -> list[int]:
    """Return the indices of the columns whose weighted sum equals `totals` up to rounding, or an empty list."""
    indices = _select_forward(matrix, totals, min(_MAX_COMPONENTS, len(totals) // _MIN_ROWS_PER_COMPONENT))
    if len(indices) < 2:
        return []
    design, is_inlier = np.column_stack([matrix[:, indices], np.ones(len(totals))]), np.ones(len(totals), bool)
    for _ in range(4):
        weights = np.linalg.lstsq(design[is_inlier], totals[is_inlier])[0]
        residuals = np.abs(totals - design @ weights)
        is_inlier = residuals <= np.quantile(residuals, _INLIER_FRACTION)
    deviation, rounding_error = totals[is_inlier].std(), np.diff(np.unique(totals)).min() / 2
    tolerance = np.clip(rounding_error, _MAX_RESIDUAL * deviation, _MAX_ROUNDING_RESIDUAL * deviation)
    if residuals[is_inlier].max() > tolerance:
        return []
    # A column that was selected early as a proxy has no weight once the real summands are in.
    return [index for index, weight in zip(indices, weights, strict=False) if abs(weight) > 0.02 * deviation]


def _find_separating_features(matrix: np.ndarray, is_at_risk: np.ndarray) -> list[int]:
    """Return the indices of the columns with which a logistic regression makes almost no error, or an empty list."""
    class_size = min(is_at_risk.sum(), (~is_at_risk).sum())
    if class_size < _MIN_CLASSIFIER_CLASS_SIZE:
        return []
    target = is_at_risk.astype(float)
    indices = _select_forward(matrix, target, min(_MAX_CLASSIFIER_FEATURES, class_size // 10))
    if len(indices) < 2:
        return []
    design = np.column_stack([matrix[:, indices], np.ones(len(target))])
    weights, penalty = np.zeros(design.shape[1]), 1e-3
    for _ in range(_NEWTON_STEPS):
        probabilities = (1 + np.tanh(design @ weights / 2)) / 2
        hessian = (design.T * (probabilities * (1 - probabilities))) @ design + penalty * np.eye(len(weights))
        weights += np.linalg.solve(hessian, design.T @ (target - probabilities) - penalty * weights)
    if 1 - np.mean((target - probabilities) ** 2) / target.var() < _MIN_SEPARATION_SKILL:
        return []
    magnitudes = np.abs(weights[:-1])
    return np.array(indices)[magnitudes >= _MIN_WEIGHT_RATIO * magnitudes.max()].tolist()
