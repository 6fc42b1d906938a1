"""Writes a small model file for every recipe, learner and predictor kind, with its expected scores."""

import gzip
import json
from dataclasses import replace
from typing import get_args

import factories
from factories import THREE_CLASSES, TWO_CLASSES

from core.dataset.simulation import simulate_university
from core.evaluation.analyses.results import AnalysisName
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.model_file.archive import serialize_model
from core.modeling.training.recipes import get_recipe
from core.scoring.bands import Capacity
from core.workflows.scoring.pipeline import score_cohort
from core.workflows.training.analyses import add_analysis_result, run_analyses

SCORED_ROW_COUNT = 20


def read_scoring_inputs(directory, dataset):
    records = [InputFile.from_path(path) for path in directory.glob(f"{dataset}.records.csv.gz")]
    return read_sources(InputFile.from_path(directory / f"{dataset}.csv.gz"), records=records)


def compute_scores(sources, model):
    risk_list = score_cohort(sources, model)
    return {
        "student_ids": risk_list.cohort.student_ids[risk_list.rows].tolist(),
        "bands": risk_list.bands.tolist(),
        "probabilities": risk_list.explanation.probabilities.round(12).tolist(),
        "contributions": risk_list.explanation.contributions.round(12).tolist(),
    }


def _train_tabular_model(recipe, classes=TWO_CLASSES, seed=0):
    cohort = factories.append_unlabelled(factories.make_cohort_frame(400, classes), 60)
    return factories.train_test_model(cohort, recipe=recipe, seed=seed, at_risk=["Left"]).model


def _train_calibrated_model(classes):
    """Calibration is kept only where it helps, so this tries seeds until it is."""
    recipe = factories.make_small_hlr_stack_recipe().copy_with(fold_count=3)
    models = (_train_tabular_model(recipe, classes, seed) for seed in range(20))
    return next(model for model in models if model.predictor.calibrator)


def _make_classic_recipe(meta_learner, **settings):
    learners = {
        "meta_learner": meta_learner,
        "learners": [name.replace("_", "-") for name in settings],
        "search": False,
    }
    return factories.make_fast_recipe(
        "course", settings={name.replace("_", "-"): values for name, values in settings.items()}, **learners
    )


def _train_tabular_models():
    tree_learners = factories.ALL_LEARNERS_RECIPE.copy_with(
        learners=[*factories.ALL_LEARNERS_RECIPE.learners, "deep-xgboost"]
    )
    classic_learners = _make_classic_recipe(
        "boosting", logistic={}, svm={"kernel": "rbf"}, mlp={"max_iter": 15}, knn={}, naive_bayes={}
    )
    cnn = factories.make_fast_recipe(
        "deeps3vm", learners=["cnn"], comparison_learners=[], augmentation=None, semi_supervised=False
    )
    return {
        "default-multiclass": _train_tabular_model(get_recipe(smote=True), THREE_CLASSES),
        "tree-learners": _train_tabular_model(tree_learners.copy_with(fold_count=3)),
        "hlr-stack": _train_calibrated_model(TWO_CLASSES),
        "hlr-stack-multiclass": _train_calibrated_model(THREE_CLASSES),
        "classic-stack": _train_tabular_model(factories.make_fast_recipe("classic-stack")),
        "course": _train_tabular_model(factories.make_fast_recipe("course")),
        "classic-learners": _train_tabular_model(classic_learners),
        "classic-learners-multiclass": _train_tabular_model(classic_learners, THREE_CLASSES),
        "linear-svm": _train_tabular_model(_make_classic_recipe("best", svm={"kernel": "linear"})),
        "weighted-meta-learner": _train_tabular_model(_make_classic_recipe("margins", knn={}, naive_bayes={})),
        "deeps3vm": _train_tabular_model(
            factories.make_fast_recipe("deeps3vm", comparison_learners=["deeps3vm-known", "deeps3vm-real"])
        ),
        "cnn": _train_tabular_model(cnn),
    }


def _train_university_models(university):
    model = factories.train_test_model(university.past, records=[university.records]).model
    card = model.card.copy_with(capacity=Capacity(high=3, medium=5, list_size=SCORED_ROW_COUNT))
    sources = factories.make_source_tables(university.past, records=[university.records])
    for analysis_name, result in run_analyses(sources, model.card, get_args(AnalysisName)):
        card = add_analysis_result(card, analysis_name, result)
    return {
        "default-analyses-capacity": replace(model, card=card),
        "default-within-intake": factories.train_test_model(
            university.past, recipe=get_recipe(within_intake=True)
        ).model,
    }


def _train_forecast_models(cohort, terms):
    bilstm = factories.make_fast_recipe(
        "bilstm", comparison_learners=["histogram-boosting"], settings={"bilstm": {"epochs": 10, "width": 16}}
    )
    return {
        name: factories.train_test_model(
            cohort, records=[terms], recipe=recipe, checkpoint="term:2", next_term_gpa=True
        ).model
        for name, recipe in {"default-forecast": get_recipe(), "bilstm": bilstm}.items()
    }


def write_model_fixtures(output_directory):
    """Writes NAME.staycourse and NAME.json for each model, and the CSV files that the JSON names as `dataset`."""
    output_directory.mkdir()
    university, (cohort, terms) = simulate_university(900), factories.make_term_histories()
    datasets = {
        "tabular": (
            factories.make_cohort_frame(SCORED_ROW_COUNT, seed=3).drop(columns="outcome"),
            None,
            _train_tabular_models(),
        ),
        "university": (university.current, university.records, _train_university_models(university)),
        "terms": (cohort[3::4], terms, _train_forecast_models(cohort, terms)),
    }
    for dataset, (students, records, models) in datasets.items():
        frames = {dataset: students.head(SCORED_ROW_COUNT)}
        if records is not None:
            frames[f"{dataset}.records"] = records[records["student_id"].isin(frames[dataset]["student_id"])]
        for name, frame in frames.items():
            (output_directory / f"{name}.csv.gz").write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
        sources = read_scoring_inputs(output_directory, dataset)
        for name, model in models.items():
            (output_directory / f"{name}.staycourse").write_bytes(serialize_model(model))
            expected = {"dataset": dataset} | compute_scores(sources, model)
            (output_directory / f"{name}.json").write_text(json.dumps(expected) + "\n")
