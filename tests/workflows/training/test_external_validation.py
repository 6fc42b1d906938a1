from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from factories import get_small_training, make_cohort_frame, make_source_tables, train_test_model
from sklearn.metrics import roc_auc_score

from core.errors import InputError
from core.evaluation.monitoring.overlap_sketch import CountSketch
from core.findings import render_messages
from core.workflows.training.external_validation import validate_externally


def test_external_validation_evaluates_new_cohort():
    model, new_cohort = get_small_training().model, make_cohort_frame(500, seed=7)
    result = validate_externally(make_source_tables(new_cohort), model)
    report, risk = result.model.card.evaluation, result.holdout_list.explanation.risk
    assert (report.split, report.test_rows, report.train_rows) == ("other-cohort", 500, 600)
    assert report.stack.scores.auc.value == pytest.approx(roc_auc_score(new_cohort["outcome"] == "Left", risk))
    assert report.rule_column == "gpa" and report.logistic.scores.auc.value > 0.7
    assert result.outcomes.tolist() == new_cohort["outcome"].tolist()
    assert result.model.predictor is model.predictor and not report.learners


def test_external_validation_excludes_training_intakes():
    past = make_cohort_frame(800).assign(intake=np.repeat([2022, 2023], 400))
    extended_cohort = pd.concat([past, make_cohort_frame(400, seed=3).assign(intake=2024)])
    report = validate_externally(
        make_source_tables(extended_cohort), train_test_model(past).model
    ).model.card.evaluation
    assert (report.test_intakes, report.test_rows) == (("2024",), 400)


@pytest.mark.parametrize(
    ("cohort", "expected_message"),
    [
        (make_cohort_frame(), "was trained on"),
        (make_cohort_frame().sample(300, random_state=0).assign(student_id=range(300)), "was trained on"),
        (make_cohort_frame(30, seed=7), "Not enough to judge"),
        (make_cohort_frame(seed=7).drop(columns="outcome"), "no known outcomes"),
        (make_cohort_frame(seed=7).drop(columns="gpa"), "gpa"),
        (make_cohort_frame(seed=7).replace({"Stayed": "Finished"}), "Finished"),
    ],
)
def test_external_validation_rejects_unusable_cohort(cohort, expected_message):
    with pytest.raises(InputError, match=expected_message):
        validate_externally(make_source_tables(cohort), get_small_training().model)


@pytest.mark.parametrize("cardinality", [2, 4, 1000])
def test_count_sketch_reports_no_overlap_for_new_rows(cardinality):
    rng = np.random.default_rng(0)
    sketch = CountSketch.from_matrix(rng.integers(cardinality, size=(3000, 6)).astype(np.float32))
    assert not any(sketch.has_overlap(rng.integers(cardinality, size=(500, 6)).astype(np.float32)) for _ in range(50))


@pytest.mark.parametrize("is_structured", [True, False])
def test_external_validation_replaces_only_evaluation_warnings(is_structured):
    past = make_cohort_frame(300)
    past.loc[past.index[past["outcome"] == "Left"][40:], "outcome"] = "Stayed"
    past.loc[0, "outcome"] = "Died"
    model = train_test_model(past, at_risk=["Left"]).model
    assert model.card.warnings[-1].code == "test-too-small" and len(model.card.warnings) > 1
    if not is_structured:
        model = replace(model, card=model.card.copy_with(warnings=render_messages(model.card.warnings)))
    assert (
        validate_externally(make_source_tables(make_cohort_frame(seed=3)), model).model.card.warnings
        == model.card.warnings[:-1]
    )
