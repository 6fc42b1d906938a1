"""Evaluates a fitted model, such as a loaded one, on another cohort with known outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from ...dataset.cohort import Cohort, build_cohort
from ...dataset.labels.labelling import MIN_TRAINING_STUDENTS, Labels, build_labels
from ...dataset.labels.outcomes import MIN_CLASS_SIZE
from ...dataset.labels.training_snapshots import expand_cohort
from ...errors import InputError, format_names
from ...evaluation.comparison.baselines import Baselines
from ...evaluation.holdout import HoldoutData, evaluate_holdout, sample_shap_rows
from ...evaluation.monitoring.input_validation import require_columns, validate_features
from ...evaluation.results import SplitInfo
from ...evaluation.rolling.sampling import sample_holdout
from ...findings import Cells, Finding, redact_findings
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import SourceTables
from ...model_file.model_card import Model, ModelCard
from ...modeling.explanation.explainer import Explainer
from ...modeling.training.training_data import LabelledDataset, create_thread_pool
from ...scoring.band_policy import compute_student_risks
from ...scoring.risk_list import RiskList
from ..scoring.pipeline import score_cohort
from ..scoring.value_rules import apply_value_rules
from .holdout_list import build_holdout_list
from .pipeline import list_evaluation_warnings


@dataclass(frozen=True, eq=False)
class ExternalValidation:
    """`model` has the same predictor and the new evaluation report. `outcomes` is aligned with `holdout_list`."""

    model: Model
    holdout_list: RiskList
    outcomes: np.ndarray


def validate_externally(sources: SourceTables, model: Model) -> ExternalValidation:
    """Evaluate `model` on the labelled rows of `sources` that it was not trained on.

    Raises `InputError` if too few remain.
    """
    card, predictor = model.card, model.predictor
    cohort = build_cohort(sources, apply_value_rules(card.layout, card.profiles, None))
    require_columns(cohort, [card.layout.get_column(name) for name in card.profiles])
    cohort, cohort_labels = expand_cohort(cohort, build_labels(cohort), card.seed)
    labels = _encode_labels(cohort, cohort_labels, model)
    all_values = cohort.compute_values([cohort.layout.get_column(name) for name in card.value_names])
    values = all_values[list(card.feature_names)]
    matrix = predictor.encoder.transform(values)
    is_tested = select_unseen_rows(cohort, model, matrix, labels >= 0)
    if card.layout.is_rolling:
        rows = np.flatnonzero(is_tested)
        sample = sample_holdout(cohort, rows)
        warnings = validate_features(cohort, all_values, rows, card.profiles, card.evaluation.importance)
        risk_list = replace(build_holdout_list(cohort, sample.rows, all_values, card, predictor), warnings=warnings)
    else:
        risk_list = score_cohort(sources, model, is_tested)
        rows, cohort = risk_list.rows, risk_list.cohort
        sample = sample_holdout(cohort, rows)
    test = LabelledDataset(values, card.feature_columns, labels, card.is_at_risk, cohort.group_ids).take(rows)
    if (
        len(sample) < MIN_TRAINING_STUDENTS
        or np.bincount(labels[sample.rows], minlength=len(card.classes)).min() < MIN_CLASS_SIZE
    ):
        raise InputError(
            f"Not enough to judge: a test needs {MIN_TRAINING_STUDENTS} students who were not in the training set, "
            f"and {MIN_CLASS_SIZE} with each of the outcomes {format_names(card.classes, 20)}. "
            f"{cohort.file.name} has {cohort.count_population(sample.rows)} in all."
        )
    shap_rows = sample_shap_rows(len(sample))
    explanation = Explainer(predictor, list(card.feature_names), card.is_at_risk).explain(
        matrix[sample.rows[shap_rows]], range(len(shap_rows))
    )
    evaluator = sample.create_evaluator(test, card.seed)
    with create_thread_pool():
        baselines = Baselines.cross_fit(test)
    holdout = HoldoutData(
        cohort=cohort,
        sample=sample,
        train_rows=None,
        test=test,
        class_names=card.classes,
        evaluator=evaluator,
        uncalibrated=predictor.compute_uncalibrated_probabilities(predictor.predict_margins(matrix[rows])),
        calibrator=predictor.calibrator,
        calibration_decision=card.evaluation.calibration_decision,
        baselines=baselines,
        explanation=explanation,
        base_rate=card.bands.medium_threshold,
        majority_class=int(np.bincount(test.labels).argmax()),
    )
    intakes = () if cohort.intakes is None else cohort.intakes[rows].remove_unused_categories().categories.tolist()
    train_size = card.train_size if card.evaluation.split == "other-cohort" else card.labelled_size
    split_info = SplitInfo(
        split="other-cohort",
        # Later terms of the students in training can be tested, so their intakes are not held out.
        test_intakes=() if card.evaluation.test_times else intakes,
        train_rows=train_size.row_count,
        train_students=train_size.student_count,
        unlabelled_rows=0,
    )
    report = evaluate_holdout(holdout, split_info)
    risk = risk_list.explanation.risk
    card = card.copy_with(
        evaluation=report,
        bands=card.bands.count_outcomes(risk, evaluator.is_at_risk),
        warnings=[*_get_training_warnings(card), *redact_findings(list_evaluation_warnings(report))],
    )
    student_codes = None if cohort.student_codes is None else cohort.student_codes[sample.rows]
    bands = card.get_band_policy().compute_bands(risk, compute_student_risks(risk, student_codes))
    holdout_list = replace(risk_list, band_rule=bands)
    if not card.layout.is_rolling:
        by_class = dict(zip(shap_rows.tolist(), explanation.class_contributions.values(), strict=True))
        holdout_list = replace(holdout_list, explanation=replace(risk_list.explanation, class_contributions=by_class))
    return ExternalValidation(Model(card, predictor), holdout_list, np.array(card.classes)[labels[sample.rows]])


def _get_training_warnings(card: ModelCard) -> list[Finding]:
    """Return the card's warnings without those about its evaluation report."""
    evaluation_codes = [warning.code for warning in list_evaluation_warnings(card.evaluation)]
    if card.warnings and not card.warnings[-1].is_structured:
        # Model formats 1 and 2 have no codes, and store the evaluation warnings last.
        return list(card.warnings[: len(card.warnings) - len(evaluation_codes)])
    return [warning for warning in card.warnings if warning.code not in evaluation_codes]


def _encode_labels(cohort: Cohort, labels: Labels, model: Model) -> np.ndarray:
    """Return each row's index in the model's classes, or -1 if it is unlabelled."""
    class_indices = {normalize_category(name): index for index, name in enumerate(model.card.classes)}
    if not len(labels.labelled_rows):
        outcome = model.card.layout.outcome
        raise InputError(f"{cohort.file.name} has no known outcomes in '{outcome and outcome.column}' to test against.")
    if unknown_classes := [name for name in labels.classes if normalize_category(name) not in class_indices]:
        raise InputError(
            t"{cohort.file.name} has the outcome {Cells(unknown_classes)}, and the model's outcomes are "
            t"{format_names(model.card.classes, 20)}."
        )
    return np.array([*(class_indices[normalize_category(name)] for name in labels.classes), -1])[labels.outcomes.codes]


def select_unseen_rows(cohort: Cohort, model: Model, matrix: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """Return a mask of the labelled rows, without the terms or intakes that overlap the training set.

    Raises `InputError` if none remains, or if the rest overlap it too.
    """
    sketch, is_unseen = model.card.sketch, is_labelled.copy()
    if (test_times := model.card.evaluation.test_times) and cohort.timeline:
        # The sketch has a sample of the snapshots, so it cannot judge a single term. Training ended with the test.
        times = cohort.snapshots.times
        last_times = [time for time in np.unique(times).tolist() if cohort.timeline.format_time(time) == test_times[-1]]
        if last_times and sketch.has_overlap(matrix[is_labelled]):
            is_unseen &= times > last_times[0]
    elif cohort.intakes is not None:
        for intake in np.unique(cohort.intakes.codes[is_labelled]):
            rows = is_labelled & (cohort.intakes.codes == intake)
            is_unseen[rows] = not sketch.has_overlap(matrix[rows])
    if not is_unseen.any() or sketch.has_overlap(matrix[is_unseen]):
        raise InputError(
            f"The model was trained on students in {cohort.file.name}, so a test on them would overstate its "
            "performance. Choose a cohort of other students."
        )
    return is_unseen
