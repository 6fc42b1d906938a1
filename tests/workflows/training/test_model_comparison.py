from dataclasses import replace

import numpy as np
import pytest
from factories import (
    THREE_CLASSES,
    TWO_CLASSES,
    get_small_training,
    make_cohort_frame,
    make_source_tables,
    train_test_model,
)

from core.errors import InputError
from core.scoring.bands import Capacity
from core.workflows.training.analyses import add_analysis_result, run_analyses
from core.workflows.training.model_comparison import compare_models, compare_with_rule
from core.workflows.training.stored_models import store_model
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.models import add_model, load_model, update_card
from core.workspace.repositories.risk_lists.capacity import read_cumulative_risks, set_capacity
from core.workspace.repositories.risk_lists.reader import count_by_group, list_risk_lists
from core.workspace.repositories.risk_lists.writer import add_list


def store_training_result(session, training):
    plan, risk_list = training.plan, training.score_holdout()
    cohort_id = add_cohort(session, "Cohort", make_source_tables(make_cohort_frame()), plan.cohort.layout, plan.labels)
    model_id = add_model(session, "Model", training.model)
    add_list(session, model_id, cohort_id, risk_list, np.asarray(plan.labels.outcomes[risk_list.rows]))
    return model_id


def test_compare_models_uses_shared_holdout_set(session):
    trainings = [get_small_training(), get_small_training(TWO_CLASSES, "hlr-stack")]
    (difference,) = compare_models(session, [store_training_result(session, training) for training in trainings])
    first, second = (training.model.card.evaluation.stack.scores for training in trainings)
    assert difference.log_loss_gain.value == pytest.approx(second.log_loss.value - first.log_loss.value, abs=1e-5)
    assert np.subtract(*difference.discordant_counts) == round(120 * (first.accuracy.value - second.accuracy.value))
    assert difference.resampled_p is None


def test_resampled_t_test_detects_missing_feature(session):
    ids = []
    for excluded in ([], ["gpa"]):
        recipe = get_small_training().model.card.recipe.copy_with(learners=["logistic"])
        training = train_test_model(make_cohort_frame(), recipe=recipe, exclude=excluded)
        ids.append(store_training_result(session, training))
        ((name, result),) = run_analyses(make_source_tables(make_cohort_frame()), training.model.card, ["resampled"])
        update_card(session, ids[-1], lambda card, name=name, result=result: add_analysis_result(card, name, result))
    assert compare_models(session, ids)[0].resampled_p < 0.01


def test_compare_models_rejects_mismatched_or_missing_holdout(session):
    first = store_training_result(session, get_small_training())
    others = {
        "different students": store_training_result(session, train_test_model(make_cohort_frame(), seed=1)),
        "different outcomes": store_training_result(session, get_small_training(THREE_CLASSES)),
        "not here": add_model(session, "Loaded", get_small_training().model),
    }
    for expected_message, other in others.items():
        with pytest.raises(InputError, match=expected_message):
            compare_models(session, [first, other])


def test_compare_with_rule_uses_stored_holdout_set(session):
    holdout = make_cohort_frame().iloc[get_small_training().plan.split.test]
    result = compare_with_rule(
        session, store_training_result(session, get_small_training()), "GPA below 2.5 or fees is overdue"
    )
    flagged = holdout[(holdout["gpa"] < 2.5) | (holdout["fees"] == "Overdue")]
    assert (result.flagged_count, result.true_positives) == (len(flagged), (flagged["outcome"] == "Left").sum())


def test_set_capacity_updates_lists_and_model_and_is_reversible(session):
    model_id = store_training_result(session, get_small_training())

    def count_by_band():
        return count_by_group(session, list_risk_lists(session)[0].id).groupby("band")["students"].sum().to_dict()

    before, capacity = count_by_band(), Capacity(high=11, medium=9, list_size=120)
    set_capacity(session, model_id, capacity)
    assert count_by_band() == {"High": 11, "Medium": 9, "Low": 100}
    assert load_model(session, model_id).card.capacity == list_risk_lists(session)[0].bands.capacity == capacity
    set_capacity(session, model_id, None)
    assert count_by_band() == before


def test_new_model_inherits_capacity_of_its_predecessor(session):
    capacity, model = Capacity(high=11, medium=9, list_size=120), get_small_training().model
    first_id = store_training_result(session, get_small_training())
    set_capacity(session, first_id, capacity)
    assert load_model(session, store_model(session, "Retrained", model)).card.capacity == capacity
    simulated = replace(model, card=model.card.copy_with(layout=model.card.layout.copy_with(simulated=True)))
    assert load_model(session, store_model(session, "Simulated", simulated)).card.capacity is None
    counts, risk_sums = read_cumulative_risks(session, list_risk_lists(session)[0].id)
    assert min(np.diff(counts)) >= 10
    assert risk_sums[-1] == pytest.approx(get_small_training().score_holdout().explanation.risk.sum())
