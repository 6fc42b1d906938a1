"""Small cohorts and models for tests."""

from functools import cache

import numpy as np
import pandas as pd

from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.dataset.simulation import simulate_university
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.modeling.learners.neural.learners import NEURAL_LEARNERS
from core.modeling.training.recipes import get_recipe
from core.workflows.training.pipeline import train_model


def make_input_file(frame: pd.DataFrame, name="cohort.csv"):
    return InputFile(name, frame.to_csv(index=False).encode())


def make_source_tables(frame, *, joins=(), records=()):
    return read_sources(
        make_input_file(frame),
        [make_input_file(table, f"joined{i}.csv") for i, table in enumerate(joins)],
        [make_input_file(table, f"records{i}.csv") for i, table in enumerate(records)],
    )


def train_test_model(frame, *, joins=(), records=(), recipe=None, seed=0, **options):
    sources = make_source_tables(frame, joins=joins, records=records)
    return train_model(sources, resolve_layout(sources, LayoutOptions(**options)).layout, recipe or get_recipe(), seed)


@cache
def get_simulated_dataset():
    """Shared between tests, so copy a frame before changing it."""
    return simulate_university(1800, seed=1)


@cache
def get_simulated_training():
    return train_test_model(get_simulated_dataset().past)


def make_cohort_frame(count=600, classes=("Left", "Stayed"), seed=0):
    """Return a small cohort with numbers, categories and missing values, in which `gpa` and `fees` are predictive."""
    rng = np.random.default_rng(seed)
    gpa, fees = rng.normal(2.8, 0.6, count).round(2), rng.choice(["Paid", "Overdue"], count, p=[0.8, 0.2])
    latent_score = 2 * gpa - (fees == "Overdue") + rng.logistic(size=count)
    cuts = np.quantile(latent_score, np.linspace(0.3, 1, len(classes))[:-1])
    return pd.DataFrame(
        {
            "student_id": [f"{seed}{number:05}" for number in rng.permutation(count)],
            "gpa": gpa,
            "fees": fees,
            "work_hours": np.where(rng.random(count) < 0.1, np.nan, rng.gamma(2, 5, count).round(1)),
            "faculty": rng.choice(["Arts", "Law", "Science"], count),
            "sex": rng.choice(["Female", "Male"], count),
            "outcome": np.array(classes)[np.searchsorted(cuts, latent_score)],
        }
    )


def make_small_hlr_stack_recipe(**changes):
    """Return the published recipe with a fiftieth of its trees."""
    recipe = get_recipe("hlr-stack", **changes)
    tree_count_keys = ("rounds", "n_estimators", "iterations")

    def reduce_tree_counts(learners, shrink):
        return {
            name: {key: shrink(value) if key in tree_count_keys else value for key, value in parameters.items()}
            for name, parameters in learners.items()
        }

    return recipe.copy_with(
        settings=reduce_tree_counts(recipe.settings, lambda count: count // 50),
        multiclass_settings=reduce_tree_counts(recipe.multiclass_settings, lambda count: count // 50),
        grid=reduce_tree_counts(recipe.grid, lambda options: [count // 50 for count in options]),
    )


TWO_CLASSES, THREE_CLASSES = ("Left", "Stayed"), ("Left", "Paused", "Stayed")
ALL_LEARNERS_RECIPE = get_recipe(more_learners=["gradient-boosting", "random-forest", "adaboost"])


@cache
def get_small_training(classes=TWO_CLASSES, recipe="default"):
    recipes = {
        "default": get_recipe(),
        "every learner": ALL_LEARNERS_RECIPE,
        "hlr-stack": make_small_hlr_stack_recipe(),
    }
    return train_test_model(make_cohort_frame(classes=classes), recipe=recipes[recipe], at_risk=["Left"])


def make_fast_recipe(name, **changes):
    """Return a published recipe with fewer folds and epochs, and a smaller search grid."""
    recipe = get_recipe(name)
    network_settings = {learner: {"epochs": 50, "width": 16} for learner in NEURAL_LEARNERS}
    settings = (
        recipe.settings
        | network_settings
        | {"random-forest": {"n_estimators": 10, "max_depth": 4}, "mlp": {"max_iter": 15}}
    )
    grid = {learner: parameters for learner, parameters in recipe.grid.items() if learner in ("knn", "svm")}
    return recipe.copy_with(**{"fold_count": 3, "settings": settings, "grid": grid} | changes)


def append_unlabelled(cohort, count=120):
    return pd.concat([cohort, make_cohort_frame(count, seed=7).assign(outcome="")], ignore_index=True)


def make_term_histories(count=900, seed=0):
    """Return students and their GPAs in three terms. The third extrapolates the first two."""
    rng = np.random.default_rng(seed)
    first, second = rng.uniform(1.6, 3.4, (2, count))
    gpas = np.column_stack([first, second, 2 * second - first + rng.normal(0, 0.1, count)]).clip(0, 4).round(2)
    years, ids = 2018 + np.arange(count) % 4, [f"S{number:04}" for number in range(count)]
    terms = pd.DataFrame(
        {
            "student_id": ids[i],
            "term": f"{season} {years[i] + year_offset}",
            "credits": 15,
            "term_gpa": gpas[i, term_index],
        }
        for i in range(count)
        for term_index, (season, year_offset) in enumerate((("Fall", 0), ("Spring", 1), ("Fall", 1)))
        if years[i] < 2021 or term_index < 2
    )
    return pd.DataFrame({"student_id": ids, "faculty": rng.choice(["Arts", "Law"], count)}), terms


@cache
def get_published_training(name, classes=TWO_CLASSES):
    if name == "bilstm":
        cohort, terms = make_term_histories()
        recipe = make_fast_recipe(
            name, comparison_learners=["histogram-boosting"], settings={"bilstm": {"epochs": 60, "width": 16}}
        )
        return train_test_model(cohort, records=[terms], recipe=recipe, checkpoint="term:2")
    return train_test_model(
        append_unlabelled(make_cohort_frame(800, classes)), recipe=make_fast_recipe(name), at_risk=["Left"]
    )


def get_holdout_data(training):
    """Return the holdout matrix and labels, encoded as for the stack before its refit."""
    rows = training.plan.split.test
    matrix = training.holdout_predictor.encoder.transform(training.values.iloc[rows])
    return matrix, training.plan.labels.outcomes.codes[rows]
