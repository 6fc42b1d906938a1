"""Fits the stacked ensemble on training rows: out-of-fold outputs, top-K selection, meta-learner and calibration."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ..ensemble.calibration import CalibrationDecision, Calibrator, fit_calibrator
from ..ensemble.meta_learners import (
    BoostedMetaLearner,
    WeightedMetaLearner,
    fit_boosted_meta_learner,
    fit_weighted_meta_learner,
)
from ..ensemble.predictor import Predictor, supports_exact_shap
from ..ensemble.probability_meta_learner import LogisticMetaLearner
from ..learners.base import FittedLearner, Hyperparameters, TrainingMatrix
from ..learners.registry import LEARNER_REGISTRY
from ..metrics import ClassificationMetrics
from ..predictors.additive import AdditiveModel, compute_log_losses, softmax
from ..preprocessing.encoder import Encoder
from ..splits import assign_folds
from .augmentation import augment_training_matrix
from .cross_validation import Candidate, CrossValidator, OutOfFoldResult, ProgressCallback, compute_selection_score
from .recipes import Recipe
from .training_data import LabelledDataset, build_training_matrix

# Without strong interactions, the trees' log-loss stays above this fraction of the splines', and depth does not help.
_INTERACTION_LOSS_RATIO = 0.97


@dataclass(frozen=True, eq=False)
class TopKEnsemble:
    meta_learner: WeightedMetaLearner | LogisticMetaLearner | BoostedMetaLearner
    out_of_fold_probabilities: np.ndarray
    metrics: ClassificationMetrics
    selection_score: float


@dataclass(frozen=True, eq=False)
class FittedStack:
    """`cv_results` and `fitted_learners` are ordered best first, with the comparison learners last.

    `train_set` has no synthetic rows.
    """

    recipe: Recipe
    dataset: LabelledDataset
    folds: np.ndarray
    encoder: Encoder
    train_set: TrainingMatrix
    cv_results: list[OutOfFoldResult]
    fitted_learners: list[FittedLearner]
    ensembles_by_k: dict[int, TopKEnsemble]
    k: int
    calibrator: Calibrator
    calibration_decision: CalibrationDecision

    def predict_base_outputs(self, matrix: np.ndarray) -> np.ndarray:
        """Return an array of shape (learners, rows, outputs)."""
        return np.array([learner.predict_margins(matrix) for learner in self.fitted_learners])

    def compute_uncalibrated_probabilities(self, outputs: np.ndarray, k: int | None = None) -> np.ndarray:
        return softmax(self.ensembles_by_k[k or self.k].meta_learner.predict_margins(outputs[: k or self.k]))

    def compute_probabilities(self, outputs: np.ndarray) -> np.ndarray:
        uncalibrated = self.compute_uncalibrated_probabilities(outputs)
        return self.calibrator.transform(uncalibrated) if self.calibration_decision.is_accepted else uncalibrated

    def build_predictor(self) -> Predictor:
        return self._assemble_predictor(self.dataset, self.encoder, self.train_set, self.fitted_learners[: self.k])

    def refit(self, dataset: LabelledDataset, pool: ThreadPoolExecutor) -> Callable[[], Predictor]:
        """Start refitting the selected learners on `dataset`, and return a function that waits for the predictor.

        The meta-learner and the calibrator are not refitted.
        """
        encoder, train_set = build_training_matrix(
            dataset,
            self.train_set.seed,
            self.recipe.encoding,
            self.train_set.total_row_count,
            self.recipe.feature_selection,
        )
        selected = {result.name: result.hyperparameters for result in self.cv_results[: self.k]}
        futures = _submit_fits(selected, augment_training_matrix(train_set, self.recipe), pool)
        return lambda: self._assemble_predictor(
            dataset, encoder, train_set, [futures[name].result() for name in selected]
        )

    def _assemble_predictor(
        self,
        dataset: LabelledDataset,
        encoder: Encoder,
        train_set: TrainingMatrix,
        fitted_learners: list[FittedLearner],
    ) -> Predictor:
        meta_learner = self.ensembles_by_k[self.k].meta_learner
        predictors = tuple(learner.to_predictor() for learner in fitted_learners)
        means = train_set.matrix.mean(axis=0, dtype=float)
        calibrator = self.calibrator if self.calibration_decision.is_accepted else None
        if isinstance(meta_learner, LogisticMetaLearner):
            return Predictor(encoder, predictors, meta_learner, means, calibrator)
        additive_models = list(filter(supports_exact_shap, predictors))
        if isinstance(meta_learner, WeightedMetaLearner) and len(additive_models) == len(predictors):
            merged = AdditiveModel.from_weighted_sum(additive_models, meta_learner.weights, meta_learner.intercept)
            return Predictor(encoder, (merged,), None, means, calibrator)
        baseline = encoder.encode_baseline_row(dataset.values)
        return Predictor(encoder, predictors, None, baseline, calibrator, meta_learner.additive_model)


def fit_stack(
    dataset: LabelledDataset,
    recipe: Recipe,
    seed: int,
    pool: ThreadPoolExecutor,
    progress: ProgressCallback = lambda *_: None,
) -> FittedStack:
    """Return the ensemble that `recipe` describes, fitted on `dataset`. Raises `InputError` if no feature varies."""
    validator = CrossValidator(dataset, recipe, seed, pool, progress)
    labels, folds = dataset.labels, validator.folds
    names = (*recipe.learners, *recipe.comparison_learners)
    candidates = [
        (name, parameters)
        for name in names
        for parameters in recipe.sample_hyperparameters(name, len(dataset.at_risk), seed)
    ]
    fold_futures = validator.submit_fits(candidates)
    encoder, train_set = build_training_matrix(
        dataset, seed, recipe.encoding, selection_method=recipe.feature_selection
    )
    # Without a search the hyperparameters are known, so the final fits need not wait for cross-validation.
    futures = {} if recipe.search else _submit_fits(dict(candidates), augment_training_matrix(train_set, recipe), pool)
    cv_results = validator.collect_results(candidates, fold_futures, (0, 0.75))
    conditional: list[Candidate] = [(name, {}) for name in recipe.conditional_learners if name not in names]
    # On snapshots the stage always interacts, and the boosters of a large history are deep enough for it.
    if conditional and not train_set.is_large_history and _has_interactions(cv_results):
        fold_futures = validator.submit_fits(conditional)
        futures |= _submit_fits(dict(conditional), augment_training_matrix(train_set, recipe), pool)
        cv_results += validator.collect_results(conditional, fold_futures, (0.75, 0.8))
    del validator

    progress(0.8, "Selecting and weighting the learners")
    best_by_name: dict[str, OutOfFoldResult] = {}
    for result in sorted(
        cv_results,
        key=lambda result: (result.name in recipe.comparison_learners, -result.selection_score),
    ):
        best_by_name.setdefault(result.name, result)
    results = list(best_by_name.values())
    if searched := {result.name: result.hyperparameters for result in results if result.name not in futures}:
        futures |= _submit_fits(searched, augment_training_matrix(train_set, recipe), pool)
    max_k = 1 if recipe.meta_learner == "best" else sum(name not in recipe.comparison_learners for name in best_by_name)
    ensembles_by_k = {
        k: _fit_top_k(results[:k], dataset, folds, recipe)
        for k in range(min(2, max_k) if recipe.selects_k else max_k, max_k + 1)
    }
    k = _select_k(ensembles_by_k, labels, recipe)
    # New folds: reusing the meta-learner's would count each fold's sampling error against the calibration twice.
    calibration_folds = assign_folds(labels, dataset.group_ids, seed + 1, recipe.fold_count)
    calibrator, decision = fit_calibrator(
        ensembles_by_k[k].out_of_fold_probabilities,
        labels,
        calibration_folds,
        mce_only=recipe.calibration_criterion == "mce",
    )
    fitted_learners = [futures[name].result() for name in best_by_name]
    return FittedStack(
        recipe, dataset, folds, encoder, train_set, results, fitted_learners, ensembles_by_k, k, calibrator, decision
    )


def _submit_fits(
    hyperparameters: dict[str, Hyperparameters], train_set: TrainingMatrix, pool: ThreadPoolExecutor
) -> dict[str, Future[FittedLearner]]:
    return {
        name: pool.submit(learner.fit, train_set, hyperparameters[name])
        for name, learner in LEARNER_REGISTRY.items()
        if name in hyperparameters
    }


def _has_interactions(cv_results: list[OutOfFoldResult]) -> bool:
    """Return whether any learner clearly outperforms the splines, which model no interactions."""
    losses = {result.name: result.metrics.log_loss for result in cv_results}
    return min(losses.values()) < _INTERACTION_LOSS_RATIO * losses.get("splines", 0)


def _select_k(ensembles_by_k: dict[int, TopKEnsemble], labels: np.ndarray, recipe: Recipe) -> int:
    """With log-loss, a smaller K must win by two standard errors, because the same folds ranked the learners."""
    best_k = max(ensembles_by_k, key=lambda k: ensembles_by_k[k].selection_score)
    max_k = max(ensembles_by_k)
    losses = {k: compute_log_losses(ensembles_by_k[k].out_of_fold_probabilities, labels) for k in (best_k, max_k)}
    gains = losses[max_k] - losses[best_k]
    is_noise = gains.mean() <= 2 * gains.std() / np.sqrt(len(gains))
    return max_k if recipe.selection_metric == "log-loss" and is_noise else best_k


def _fit_top_k(
    results: list[OutOfFoldResult], dataset: LabelledDataset, folds: np.ndarray, recipe: Recipe
) -> TopKEnsemble:
    outputs, labels = np.array([result.margins for result in results]), dataset.labels

    def fit_meta_learner(rows: np.ndarray | slice) -> WeightedMetaLearner | LogisticMetaLearner | BoostedMetaLearner:
        if recipe.meta_learner == "boosting":
            return fit_boosted_meta_learner(outputs[:, rows], labels[rows])
        if recipe.meta_learner != "probabilities":
            return fit_weighted_meta_learner(
                outputs[:, rows], labels[rows], np.array([result.scale for result in results])
            )
        return LogisticMetaLearner.fit(
            outputs[:, rows], labels[rows], [LEARNER_REGISTRY[result.name].output_type for result in results]
        )

    margins = np.empty(outputs.shape[1:])
    for fold in np.unique(folds):
        margins[folds == fold] = fit_meta_learner(folds != fold).predict_margins(outputs[:, folds == fold])
    probabilities = softmax(margins)
    metrics = ClassificationMetrics.from_predictions(probabilities, labels, dataset.at_risk)
    score = compute_selection_score(probabilities, metrics, dataset, folds, recipe)
    return TopKEnsemble(fit_meta_learner(slice(None)), probabilities, metrics, score)
