"""Runs the optional analyses on a model's training cohort. None of them changes the predictor."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...dataset.cohort import build_cohort
from ...dataset.labels.labelling import MIN_TRAINING_STUDENTS, build_labels
from ...dataset.leakage.feature_screening import screen_features
from ...errors import InputError
from ...evaluation.analyses.results import (
    DEFAULT_ANALYSES,
    Ablation,
    AnalysisName,
    BacktestStep,
    RepeatedSplitLosses,
    RfeResult,
    SmoteProjection,
)
from ...evaluation.analyses.rfe import rank_features
from ...evaluation.analyses.smote_projection import project_smote
from ...evaluation.comparison.baselines import Baselines
from ...evaluation.rolling.results import Segment
from ...evaluation.rolling.sampling import sample_holdout
from ...evaluation.statistics.bootstrap import BootstrapEvaluator, estimate_from_resamples
from ...ingestion.table import SourceTables
from ...model_file.model_card import Model, ModelCard
from ...modeling.ensemble.calibration import compute_calibration_errors
from ...modeling.learners.registry import LEARNER_REGISTRY
from ...modeling.predictors.additive import compute_log_losses
from ...modeling.splits import has_min_class_sizes, split_randomly, subsample_rows
from ...modeling.training.cross_validation import ProgressCallback
from ...modeling.training.recipes import Recipe
from ...modeling.training.stacking import FittedStack, fit_stack
from ...modeling.training.training_data import LabelledDataset, build_training_matrix, create_thread_pool
from ..datasets.validation import TrainingPlan, plan_training
from .time_backtest import run_time_backtest

_MAX_SAMPLE_ROWS = 10_000
_MAX_BACKTEST_STEPS = 8
_REPEATED_SPLIT_COUNT = 10


@dataclass(frozen=True, eq=False)
class _AnalysisContext:
    card: ModelCard
    plan: TrainingPlan
    pool: ThreadPoolExecutor
    progress: ProgressCallback

    def sample_training_set(self) -> LabelledDataset:
        dataset = self.plan.build_dataset()
        return dataset.take(subsample_rows(self.plan.split.train, dataset.labels, _MAX_SAMPLE_ROWS, self.card.seed))

    def fit(
        self, dataset: LabelledDataset, train: np.ndarray, test: np.ndarray, recipe: Recipe | None = None
    ) -> tuple[FittedStack, np.ndarray]:
        """Return the stack fitted on the `train` rows, and its learners' outputs for the `test` rows."""
        stack = fit_stack(
            dataset.take(train),
            (recipe or self.card.recipe).copy_with(comparison_learners=()),
            self.card.seed,
            self.pool,
        )
        return stack, stack.predict_base_outputs(stack.encoder.transform(dataset.values.iloc[test]))


def _run_rfe(context: _AnalysisContext) -> RfeResult:
    context.progress(0, "Ranking the features")
    return rank_features(context.sample_training_set(), context.card.recipe, context.card.seed)


def _run_smote_projection(context: _AnalysisContext) -> SmoteProjection:
    context.progress(0, "Projecting the training students")
    return project_smote(
        build_training_matrix(context.sample_training_set(), context.card.seed, context.card.recipe.encoding)[1]
    )


def _run_ablations(context: _AnalysisContext) -> list[Ablation]:
    plan, recipe, dataset = context.plan, context.card.recipe, context.plan.build_dataset()
    rows, test = (plan.split.train, plan.split.test), dataset.take(plan.split.test)

    def fit_predict(variant_dataset: LabelledDataset, recipe: Recipe) -> np.ndarray:
        stack, outputs = context.fit(variant_dataset, *rows, recipe)
        return stack.compute_probabilities(outputs)

    context.progress(0, "Fitting with each part switched")
    stack, outputs = context.fit(dataset, *rows)
    uncalibrated, best_learner = stack.compute_uncalibrated_probabilities(outputs), stack.cv_results[0]
    variants = {"nothing": ("As trained", stack.compute_probabilities(outputs))}
    context.progress(1 / 3, "Switching SMOTE")
    variants["smote"] = (
        f"With{'out' * recipe.smote} SMOTE",
        fit_predict(dataset, recipe.copy_with(smote=not recipe.smote)),
    )
    variants["calibration"] = (
        ("Without calibration", uncalibrated)
        if stack.calibration_decision.is_accepted
        else ("With calibration", stack.calibrator.transform(uncalibrated))
    )
    if recipe.meta_learner != "best":
        variants["stacking"] = (
            f"Without stacking: {LEARNER_REGISTRY[best_learner.name].label} alone",
            best_learner.predict_proba(outputs[0]),
        )
    if variant := _toggle_protected_features(plan):
        context.progress(2 / 3, "Switching the protected columns")
        variants["protected"] = (variant[0], fit_predict(variant[1], recipe))
    sample = sample_holdout(plan.cohort, plan.split.test)
    evaluator = sample.create_evaluator(test, context.card.seed)
    results = {
        component: evaluator.evaluate(probabilities[sample.indices])
        for component, (_, probabilities) in variants.items()
    }
    reference = results["nothing"]
    return [
        Ablation(
            component=component,
            name=name,
            scores=results[component].scores,
            mce=compute_calibration_errors(probabilities[sample.indices], evaluator.classes)[0],
            true_positives_at_k=evaluator.count_true_positives_at_k(
                sample.rank_risk(evaluator.compute_risk(probabilities)), min(len(sample), context.card.evaluation.top_k)
            ),
            auc_gain=reference.scores.auc and estimate_from_resamples(results[component].aucs - reference.aucs),
            log_loss_gain=estimate_from_resamples(reference.losses - results[component].losses),
            verdict=evaluator.classify_gain(reference.losses - results[component].losses),
        )
        for component, (name, probabilities) in variants.items()
    ]


def _toggle_protected_features(plan: TrainingPlan) -> tuple[str, LabelledDataset] | None:
    layout, features = plan.cohort.layout, plan.screening.features
    if any(column.sensitive for column in features):
        unprotected = [
            column for column in features if not any(source.sensitive for source in layout.get_lineage(column))
        ]
        return ("Without protected columns", plan.build_dataset(unprotected)) if unprotected else None
    columns = [
        column.copy_with(role="input") if column.role == "protected" else column.copy_with(protected_codes=())
        for column in layout.columns
    ]
    cohort = replace(plan.cohort, layout=layout.copy_with(columns=columns))
    all_features = screen_features(cohort, plan.labels, plan.split.train, ask_questions=False).features
    return (
        ("With protected columns", plan.build_dataset(all_features))
        if any(column.sensitive for column in all_features)
        else None
    )


def _run_backtest(context: _AnalysisContext) -> list[BacktestStep] | list[Segment]:
    if context.card.layout.is_rolling:
        return run_time_backtest(context.plan, context.card.seed, context.progress)
    plan, cohort, labelled_rows = context.plan, context.plan.cohort, context.plan.labels.labelled_rows
    if cohort.intakes is None or not cohort.intakes.ordered:
        return []
    intake_codes, steps = cohort.intakes.codes[labelled_rows], []
    intakes = np.unique(intake_codes[intake_codes >= 0])[1:][-_MAX_BACKTEST_STEPS:]
    for index, intake in enumerate(intakes):
        name, test = cohort.intakes.categories[intake], labelled_rows[intake_codes == intake]
        train = labelled_rows[
            (intake_codes >= 0)
            & (intake_codes < intake)
            & ~np.isin(cohort.group_ids[labelled_rows], cohort.group_ids[test])
        ]
        if len(train) < MIN_TRAINING_STUDENTS or not has_min_class_sizes(train, cohort, plan.labels):
            continue
        context.progress(index / len(intakes), f"Testing on intake {name}")
        # Features are screened again, so that their selection does not depend on this intake.
        dataset = plan.build_dataset(screen_features(cohort, plan.labels, train, ask_questions=False).features)
        if np.bincount(dataset.labels[train]).min() < context.card.recipe.min_class_size:
            continue
        stack, outputs = context.fit(dataset, train, test)
        test_set, probabilities = dataset.take(test), stack.compute_probabilities(outputs)
        evaluator = BootstrapEvaluator(test_set.labels, test_set.at_risk, test_set.group_ids, context.card.seed)
        baselines = Baselines.fit(dataset.take(train), test_set.values)
        model_probabilities = (probabilities, baselines.logistic, baselines.rule)
        steps.append(
            BacktestStep(
                intake=name,
                train_rows=len(train),
                test_rows=len(test),
                at_risk_count=int(evaluator.is_at_risk.sum()),
                expected_at_risk_count=evaluator.compute_risk(probabilities).sum(),
                aucs=[evaluator.evaluate(predictions).scores.auc for predictions in model_probabilities]
                if evaluator.has_enough_samples
                else None,
                grade_auc=evaluator.evaluate(baselines.grade).scores.auc
                if evaluator.has_enough_samples and baselines.grade is not None
                else None,
            )
        )
    return steps


def _run_repeated_splits(context: _AnalysisContext) -> RepeatedSplitLosses:
    dataset, rows, losses = context.plan.build_dataset(), context.plan.split.train, []
    labels, group_ids = dataset.labels[rows], dataset.group_ids[rows]
    for index in range(_REPEATED_SPLIT_COUNT):
        context.progress(index / _REPEATED_SPLIT_COUNT, f"Refitting on split {index + 1} of {_REPEATED_SPLIT_COUNT}")
        # Seeded by `index`, not by the model's seed, so that all models of this cohort get the same splits.
        train, test = split_randomly(rows, labels, group_ids, index)
        stack, outputs = context.fit(dataset, train, test)
        losses.append(compute_log_losses(stack.compute_probabilities(outputs), dataset.labels[test]).mean())
    digest = zlib.crc32(np.array([rows, labels, group_ids], np.int64).tobytes())
    return RepeatedSplitLosses(digest=digest, test_train_ratio=len(test) / len(train), losses=losses)


_RUNNERS: dict[AnalysisName, Callable[[_AnalysisContext], Any]] = {
    "rfe": _run_rfe,
    "smote_map": _run_smote_projection,
    "ablations": _run_ablations,
    "backtest": _run_backtest,
    "resampled": _run_repeated_splits,
}


def run_analyses(
    sources: SourceTables, card: ModelCard, names: Iterable[AnalysisName], progress: ProgressCallback = lambda *_: None
) -> Iterator[tuple[AnalysisName, Any]]:
    """Yield (name, result) as each analysis finishes. Raises `InputError` if the card has no training set."""
    if not card.evaluation.supports_analyses:
        raise InputError("The analyses need the model's training cohort. Train the model on that cohort to run them.")
    cohort, requested_names = build_cohort(sources, card.layout), list(names)
    plan = plan_training(
        cohort,
        build_labels(cohort),
        card.seed,
        uses_unlabelled=card.recipe.semi_supervised,
        test_share=card.recipe.test_share,
        ask_questions=False,
    )
    with create_thread_pool() as pool:
        for index, name in enumerate(requested_names):

            def report_progress(fraction: float, step: str, index: int = index) -> None:
                progress((index + fraction) / len(requested_names), step)

            yield name, _RUNNERS[name](_AnalysisContext(card, plan, pool, report_progress))


def add_analysis_result(card: ModelCard, name: AnalysisName, result: Any) -> ModelCard:
    field_name = "time_backtest" if name == "backtest" and card.layout.is_rolling else name
    return card.copy_with(
        evaluation=card.evaluation.copy_with(analyses=card.evaluation.analyses.copy_with(**{field_name: result}))
    )


def run_default_analyses(sources: SourceTables, model: Model, progress: ProgressCallback = lambda *_: None) -> Model:
    """Return `model` with the results of `DEFAULT_ANALYSES` in its card."""
    for name, result in run_analyses(sources, model.card, DEFAULT_ANALYSES, progress):
        model = replace(model, card=add_analysis_result(model.card, name, result))
    return model
