from functools import cache

import numpy as np
import pytest
from factories import get_small_training, make_cohort_frame, make_source_tables, train_test_model

from core.workflows.training.analyses import run_analyses, run_default_analyses


@cache
def build_report_with_analyses():
    cohort = make_cohort_frame(900).assign(intake=np.repeat([2021, 2022, 2023], 300))
    rng = np.random.default_rng(1)
    cohort = cohort.assign(
        **{f"noise_{letter}{other}": rng.normal(size=900).round(2) for letter in "abcdef" for other in "uvwxyz"}
    )
    cohort.loc[(cohort["sex"] == "Male") & (rng.random(900) < 0.5), "outcome"] = "Left"
    model = train_test_model(cohort).model
    assert model.card.evaluation.analyses.rfe is None
    return run_default_analyses(make_source_tables(cohort), model).card.evaluation


def test_rfe_selects_informative_feature_in_every_fold():
    rfe = build_report_with_analyses().analyses.rfe
    assert len(rfe.ranking) == 30
    assert (rfe.ranking[0].input, rfe.ranking[0].selected_fold_count) == ("gpa", rfe.fold_count) and rfe.ranking[
        0
    ].value < 0
    assert min(coefficient.selected_fold_count for coefficient in rfe.ranking) < rfe.fold_count


def test_smote_projection_has_balanced_classes():
    projection = build_report_with_analyses().analyses.smote_map
    before, after = (
        [sum(count for *_, count in histogram) for histogram in histograms]
        for histograms in (projection.before, projection.after)
    )
    assert sum(before) == build_report_with_analyses().train_rows and after == [max(before)] * 2


def test_ablations_match_model_and_measure_protected_features():
    ablations = {ablation.component: ablation for ablation in build_report_with_analyses().analyses.ablations}
    assert list(ablations) == ["nothing", "smote", "calibration", "stacking", "protected"]
    assert ablations["nothing"].scores == build_report_with_analyses().stack.scores
    assert len({ablation.scores.log_loss.value for ablation in ablations.values()}) == 5
    assert ablations["protected"].verdict == "better" and ablations["protected"].auc_gain.low > 0


def test_backtest_trains_only_on_earlier_intakes():
    steps = build_report_with_analyses().analyses.backtest
    assert [(step.intake, step.train_rows, step.test_rows) for step in steps] == [
        ("2022", 300, 300),
        ("2023", 600, 300),
    ]
    assert steps[-1].aucs[0].value == pytest.approx(build_report_with_analyses().stack.scores.auc.value)


def test_backtest_is_empty_without_intakes():
    assert dict(
        run_analyses(make_source_tables(make_cohort_frame()), get_small_training().model.card, ["backtest"])
    ) == {"backtest": []}
