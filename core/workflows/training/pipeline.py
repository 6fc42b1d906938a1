"""The entry point for training: split, screen features, fit, evaluate on the holdout set once, and refit."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...dataset.cohort import build_cohort
from ...dataset.labels.labelling import Labels, build_labels
from ...dataset.layout.schema import Layout
from ...dataset.layout_inference.outcome import infer_outcome_verb
from ...evaluation.comparison.baselines import Baselines
from ...evaluation.comparison.learners import compare_learners
from ...evaluation.forecast_drift import estimate_drift
from ...evaluation.holdout import (
    HoldoutData,
    evaluate_holdout,
    evaluate_learners,
    evaluate_top_k_ensembles,
    sample_shap_rows,
)
from ...evaluation.monitoring.class_profiles import build_class_profiles
from ...evaluation.monitoring.feature_profiles import build_profiles
from ...evaluation.monitoring.id_integrity import IdProfile
from ...evaluation.monitoring.overlap_sketch import CountSketch
from ...evaluation.monitoring.record_coverage import compute_unrecorded_rate
from ...evaluation.results import EvaluationReport, SplitInfo
from ...evaluation.rolling.sampling import HoldoutSample, sample_holdout
from ...evaluation.statistics.bootstrap import BootstrapEvaluator
from ...evaluation.statistics.estimates import MIN_EVALUATION_CLASS_SIZE, Estimate
from ...findings import Count, Finding, Severity, redact_findings
from ...ingestion.table import SourceTables
from ...model_file.concealment import conceal_rare_values
from ...model_file.model_card import Model, ModelCard
from ...modeling.ensemble.predictor import Predictor
from ...modeling.explanation.explainer import Explainer
from ...modeling.learners.registry import LEARNER_REGISTRY
from ...modeling.learners.standard import STANDARD_LEARNERS
from ...modeling.predictors.additive import softmax
from ...modeling.training.cross_validation import ProgressCallback
from ...modeling.training.recipes import Recipe
from ...modeling.training.stacking import fit_stack
from ...modeling.training.training_data import build_training_matrix, create_thread_pool
from ...population import PopulationSize
from ...reports.text.evaluation import format_student_rows_warning
from ...scoring.bands import Bands
from ...scoring.risk_list import RiskList
from ..datasets.validation import TrainingPlan, plan_training
from .analyses import run_default_analyses
from .drift import adjust_for_drift
from .holdout_list import build_holdout_list
from .recipe_requirements import extend_layout, list_recipe_warnings, require_outcome, require_sample_sizes
from .stage_profiles import add_stage_profiles


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """`holdout_predictor` is the stack before its refit, which was not trained on the holdout set.

    `file_labels` has a label for each row of the file. `seconds` excludes the analyses. `fit_seconds` is each
    learner's CPU time for one fold. `holdout_rows` are those of the pooled figures, at most one for each enrolment.
    """

    model: Model
    plan: TrainingPlan
    file_labels: Labels
    holdout_predictor: Predictor
    holdout_rows: np.ndarray
    values: pd.DataFrame
    seconds: float
    fit_seconds: dict[str, float]
    notes: list[Finding]

    @property
    def warnings(self) -> list[Finding]:
        card = self.model.card
        warnings = self.plan.warnings + self.notes + list_evaluation_warnings(card.evaluation)
        if card.student_row_count:
            warnings.append(Finding("model-holds-rows", Severity.WARNING, t"{format_student_rows_warning(card)}"))
        return warnings

    @property
    def holdout_outcomes(self) -> np.ndarray:
        """The class of each row of `score_holdout`."""
        return np.asarray(self.plan.labels.outcomes[self.holdout_rows])

    def score_holdout(self) -> RiskList:
        """Return the risk list of `holdout_rows`, scored by `holdout_predictor`. Its rows index the file."""
        card = self.model.card
        return build_holdout_list(self.plan.cohort, self.holdout_rows, self.values, card, self.holdout_predictor)


def train_model(
    sources: SourceTables,
    layout: Layout,
    recipe: Recipe,
    seed: int = 0,
    progress: ProgressCallback = lambda *_: None,
    *,
    include_analyses: bool = False,
) -> TrainingResult:
    """Train and evaluate a model. Raises `InputError` if the cohort does not meet the recipe's requirements.

    `include_analyses` adds the results of `DEFAULT_ANALYSES` to the card.
    """
    start_time = time.perf_counter()
    progress(0.0, "Checking the columns")
    layout = extend_layout(recipe, layout, (sources.cohort, *sources.joins, *sources.records))
    cohort = build_cohort(sources, layout)
    require_outcome(recipe, cohort)
    file_labels = build_labels(cohort)
    plan = plan_training(
        cohort, file_labels, seed, uses_unlabelled=recipe.semi_supervised, test_share=recipe.test_share
    )
    cohort, labels, split, dataset = plan.cohort, plan.labels, plan.split, plan.build_dataset()
    train, test, labelled = (dataset.take(rows) for rows in (split.train, split.test, labels.labelled_rows))
    require_sample_sizes(recipe, train, labels, cohort.count_population(split.train))
    sample = sample_holdout(cohort, split.test)
    base_rate = float(train.is_at_risk.mean())
    with create_thread_pool() as pool:
        stack = fit_stack(train, recipe, seed, pool, lambda fraction, step: progress(0.05 + 0.75 * fraction, step))
        progress(0.8, "Measuring on the held-out students")
        wait_for_refit = stack.refit(labelled, pool)
        evaluator = sample.create_evaluator(test, seed)
        holdout_predictor = stack.build_predictor()
        matrix = stack.encoder.transform(test.values)
        test_outputs = stack.predict_base_outputs(matrix)
        outputs, sampled_test = test_outputs[:, sample.indices], test.take(sample.indices)
        shap_matrix = matrix[sample.indices[sample_shap_rows(len(sample))]]
        has_default_encoding = (recipe.encoding, recipe.feature_selection) == ("compact", "all")
        holdout = HoldoutData(
            cohort=cohort,
            sample=sample,
            train_rows=split.train,
            test=test,
            class_names=labels.classes,
            evaluator=evaluator,
            uncalibrated=stack.compute_uncalibrated_probabilities(test_outputs),
            calibrator=stack.calibrator,
            calibration_decision=stack.calibration_decision,
            baselines=Baselines.fit(
                train, test.values, (stack.encoder, stack.train_set) if has_default_encoding else None
            ),
            explanation=Explainer(holdout_predictor, list(test.values), test.at_risk).explain(
                shap_matrix, range(len(shap_matrix))
            ),
            base_rate=base_rate,
            majority_class=int(np.bincount(train.labels).argmax()),
        )
        report = evaluate_holdout(holdout, _build_split_info(plan)).copy_with(
            learners=evaluate_learners(stack, outputs, sampled_test, evaluator),
            by_k=evaluate_top_k_ensembles(stack, outputs, sampled_test, evaluator.times),
            comparison=None if recipe.selects_k else compare_learners(stack, outputs, sampled_test, evaluator),
            auc_with_leaks=_compute_auc_with_leaks(plan, sample, evaluator, seed),
        )
        progress(0.9, "Refitting on every known outcome")
        predictor = adjust_for_drift(wait_for_refit(), plan, dataset.values)
    source_columns = {source.name: source for column in dataset.columns for source in layout.get_lineage(column)}
    extra_columns = [column for name, column in source_columns.items() if name not in dataset.values]
    values = pd.concat([dataset.values, cohort.compute_values(extra_columns)], axis=1)
    assert layout.outcome is not None
    notes = list_recipe_warnings(recipe, train)
    out_of_sample = np.concatenate([stack.ensembles_by_k[stack.k].out_of_fold_probabilities, holdout.probabilities])
    drift = estimate_drift(
        cohort,
        np.concatenate([split.train, split.test]),
        evaluator.compute_risk(out_of_sample),
        np.concatenate([train.is_at_risk, test.is_at_risk]),
    )
    card = ModelCard(
        recipe=recipe,
        seed=seed,
        layout=layout,
        classes=labels.classes,
        at_risk=labels.at_risk,
        outcome_verb=infer_outcome_verb(layout.outcome),
        feature_names=list(dataset.values),
        profiles=build_profiles(values.iloc[labels.labelled_rows], dataset.columns, labelled.is_at_risk),
        excluded_columns=plan.screening.exclusion_reasons,
        warnings=redact_findings(plan.model_warnings + notes + list_evaluation_warnings(report)),
        bands=Bands.fit(base_rate, evaluator.compute_risk(stack.compute_probabilities(outputs)), evaluator.is_at_risk),
        evaluation=report,
        sketch=CountSketch.from_matrix(predictor.encoder.transform(labelled.values)),
        has_exact_shap=predictor.has_exact_shap,
        student_row_count=predictor.stored_row_count,
        class_profiles=build_class_profiles(cohort, source_columns.values()),
        id_profile=IdProfile.from_cohort(cohort.enrolments),
        unrecorded_rate=compute_unrecorded_rate(cohort.enrolments),
        drift=drift,
    )
    card = add_stage_profiles(card, plan, values, predictor)
    fit_seconds = {LEARNER_REGISTRY[member.name].label: member.cpu_seconds for member in stack.cv_results}
    model = conceal_rare_values(Model(card, predictor), cohort, values)
    model = Model(model.card.copy_with(protected_names=model.card.find_protected_names()), model.predictor)
    seconds = time.perf_counter() - start_time
    if include_analyses:
        model = run_default_analyses(sources, model, progress)
    return TrainingResult(model, plan, file_labels, holdout_predictor, sample.rows, values, seconds, fit_seconds, notes)


def _build_split_info(plan: TrainingPlan) -> SplitInfo:
    cohort, split = plan.cohort, plan.split
    train_size = cohort.count_population(split.train)
    labelled_size = cohort.count_population(plan.labels.labelled_rows) if cohort.layout.is_rolling else None
    return SplitInfo(
        split=split.kind,
        test_intakes=split.test_intakes,
        test_times=split.test_times,
        train_rows=train_size.row_count,
        train_students=train_size.student_count,
        labelled_rows=labelled_size and labelled_size.row_count,
        labelled_students=labelled_size and labelled_size.student_count,
        unlabelled_rows=int(plan.labels.unlabelled.sum()),
    )


def _compute_auc_with_leaks(
    plan: TrainingPlan, sample: HoldoutSample, evaluator: BootstrapEvaluator, seed: int
) -> Estimate | None:
    """Return LightGBM's AUC with the leaking features included, which shows how much they would inflate a model's."""
    if not plan.screening.leaks:
        return None
    leaky_dataset = plan.build_dataset(plan.screening.features + plan.screening.leaks)
    encoder, training_matrix = build_training_matrix(leaky_dataset.take(plan.split.train), seed)
    learner = STANDARD_LEARNERS["lightgbm"].fit(training_matrix, {})
    margins = learner.predict_margins(encoder.transform(leaky_dataset.values.iloc[sample.rows]))
    return evaluator.evaluate(softmax(margins)).scores.auc


def list_evaluation_warnings(report: EvaluationReport) -> list[Finding]:
    unit = PopulationSize(report.test_rows, report.test_students).unit
    if not report.has_enough_samples:
        return [
            Finding(
                "test-too-small",
                Severity.WARNING,
                t"Not enough to judge: {Count(report.test_at_risk)} of the {Count(report.test_rows)} held-out "
                t"{unit}s were at risk, and a test needs {MIN_EVALUATION_CLASS_SIZE} at risk and as many not at "
                t"risk. Add past intakes before relying on this model.",
            )
        ]
    auc = report.stack.scores.auc
    if auc and auc.low <= 0.5:
        return [
            Finding(
                "no-better-than-chance",
                Severity.WARNING,
                t"This model ranks students no better than chance. Do not rely on it.",
            )
        ]
    return []
