"""Cross-validation. Each fold is preprocessed once, from its own training rows, and shared by all learners."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from ..ensemble.meta_learners import fit_weighted_meta_learner
from ..ensemble.probability_meta_learner import convert_to_probabilities
from ..learners.base import Hyperparameters, TrainingMatrix
from ..learners.registry import LEARNER_REGISTRY
from ..metrics import ClassificationMetrics, compute_minority_stability_score
from ..predictors.additive import softmax
from ..splits import assign_folds, subsample_rows
from .augmentation import augment_training_matrix
from .recipes import Recipe
from .training_data import LabelledDataset, build_training_matrix

type ProgressCallback = Callable[[float, str], None]
type Candidate = tuple[str, Hyperparameters]
# For each fold, each candidate's margins and seconds.
type FoldFutures = list[list[Future[tuple[np.ndarray, float]]]]


@dataclass(frozen=True, eq=False)
class OutOfFoldResult:
    """A learner's out-of-fold results. `predict_proba` converts its margins to standalone probabilities.

    `cpu_seconds` is its mean thread CPU time per fold. `selection_score` is that of `compute_selection_score`.
    """

    name: str
    hyperparameters: Hyperparameters
    margins: np.ndarray
    predict_proba: Callable[[np.ndarray], np.ndarray]
    scale: float
    metrics: ClassificationMetrics
    cpu_seconds: float
    selection_score: float


def compute_selection_score(
    probabilities: np.ndarray,
    metrics: ClassificationMetrics,
    dataset: LabelledDataset,
    folds: np.ndarray,
    recipe: Recipe,
) -> float:
    """Return the score by which `recipe` ranks out-of-fold `probabilities`, which have `metrics`. Higher is better."""
    if recipe.selection_metric == "minority and stability":
        return compute_minority_stability_score(probabilities, dataset.labels, dataset.at_risk, folds)
    return -metrics.log_loss if recipe.selection_metric == "log-loss" else metrics.balanced_score


class CrossValidator:
    def __init__(
        self, dataset: LabelledDataset, recipe: Recipe, seed: int, pool: ThreadPoolExecutor, progress: ProgressCallback
    ) -> None:
        self._dataset, self._recipe, self._seed, self._pool, self._progress = dataset, recipe, seed, pool, progress
        self.folds = assign_folds(dataset.labels, dataset.group_ids, seed, recipe.fold_count)
        self._fold_count = self.folds.max() + 1
        self._fold_cache: dict[int, tuple[TrainingMatrix, np.ndarray]] = {}

    def submit_fits(self, candidates: Sequence[Candidate]) -> FoldFutures:
        """Return the futures of every candidate's fit on every fold.

        One fold's fits run while the next is preprocessed.
        """
        futures: FoldFutures = []
        for fold in range(self._fold_count):
            train_set, validation_matrix = self._fold_cache.get(fold) or self._prepare_fold(fold)
            futures.append([])
            for name, hyperparameters in candidates:
                # Import here: concurrent imports of overlapping packages can see partially initialised modules.
                import_module(LEARNER_REGISTRY[name].library)
                futures[-1].append(
                    self._pool.submit(_fit_and_predict, name, hyperparameters, train_set, validation_matrix)
                )
        return futures

    def collect_results(
        self, candidates: Sequence[Candidate], futures: FoldFutures, progress_range: tuple[float, float]
    ) -> list[OutOfFoldResult]:
        """Wait for `futures` and return one result per candidate, reporting progress across `progress_range`."""
        outputs = np.empty((len(candidates), len(self.folds), self._fold_cache[0][0].output_count))
        seconds = np.empty((len(candidates), self._fold_count))
        progress_values = iter(np.linspace(*progress_range, seconds.size, endpoint=False).tolist())
        for fold, fold_futures in enumerate(futures):
            for index, ((name, _), future) in enumerate(zip(candidates, fold_futures, strict=True)):
                self._progress(
                    next(progress_values), f"{LEARNER_REGISTRY[name].label}, fold {fold + 1} of {self._fold_count}"
                )
                outputs[index, self.folds == fold], seconds[index, fold] = future.result()
        return [
            self._build_result(*candidate, output, durations.mean())
            for candidate, output, durations in zip(candidates, outputs, seconds, strict=True)
        ]

    def _prepare_fold(self, fold: int) -> tuple[TrainingMatrix, np.ndarray]:
        dataset, recipe, validation_mask = self._dataset, self._recipe, self.folds == fold
        if recipe.augmentation:
            self._progress(0, f"Generating synthetic training rows, fold {fold + 1} of {self._fold_count}")
        rows = subsample_rows(np.flatnonzero(~validation_mask), dataset.labels, recipe.max_fold_rows, self._seed)
        encoder, train_set = build_training_matrix(
            dataset.take(rows), self._seed, recipe.encoding, dataset.effective_row_count, recipe.feature_selection
        )
        multiplier = max(train_set.learning_rate_multiplier, recipe.fold_learning_rate_multiplier)
        train_set = replace(augment_training_matrix(train_set, recipe), learning_rate_multiplier=multiplier)
        self._fold_cache[fold] = train_set, encoder.transform(dataset.values[validation_mask])
        return self._fold_cache[fold]

    def _build_result(
        self, name: str, hyperparameters: Hyperparameters, fold_margins: np.ndarray, seconds: float
    ) -> OutOfFoldResult:
        dataset, output_type = self._dataset, LEARNER_REGISTRY[name].output_type
        initial_scale = 1.0 if output_type == "log-odds" else 1 / max(fold_margins.std(), 1e-3)
        standalone = fit_weighted_meta_learner(fold_margins[None], dataset.labels, np.array([initial_scale]))
        uses_probabilities = self._recipe.meta_learner == "probabilities"

        def predict_proba(margins: np.ndarray) -> np.ndarray:
            if uses_probabilities:
                return convert_to_probabilities(margins, output_type)
            return softmax(standalone.predict_margins(margins[None]))

        probabilities = predict_proba(fold_margins)
        metrics = ClassificationMetrics.from_predictions(probabilities, dataset.labels, dataset.at_risk)
        score = compute_selection_score(probabilities, metrics, dataset, self.folds, self._recipe)
        return OutOfFoldResult(
            name,
            hyperparameters,
            fold_margins,
            predict_proba,
            max(standalone.weights[0], 1e-3),
            metrics,
            seconds,
            score,
        )


def _fit_and_predict(
    name: str, hyperparameters: Hyperparameters, train_set: TrainingMatrix, validation_matrix: np.ndarray
) -> tuple[np.ndarray, float]:
    start_time = time.thread_time()
    margins = LEARNER_REGISTRY[name].fit(train_set, hyperparameters).predict_margins(validation_matrix)
    return margins, time.thread_time() - start_time
