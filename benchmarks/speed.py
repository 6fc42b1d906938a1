"""Small jobs, scaling, explanations and the published recipe: python -m benchmarks.speed DATA_DIRECTORY [PART...]"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shap

from core import api
from core.dataset.cohort import build_cohort
from core.dataset.simulation import simulate_university
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.model_file.archive import read_model
from core.modeling.explanation.approximate_tree_shap import convert_to_shap_model
from core.modeling.explanation.explainer import Explainer
from core.modeling.explanation.tree_shap import TreeShap
from core.modeling.predictors.additive import AdditiveModel
from core.modeling.predictors.tree_ensemble import TreeEnsemble

from .timing import STAYCOURSE, Measurement, measure_command, print_header, print_row
from .wide_cohort import write_wide_cohort


def print_result(task: str, run: Measurement, remark: str = "") -> None:
    print_row(task, f"{run.seconds:.2f} s", f"{run.megabytes:,.0f} MB", remark)


def measure_median_run(*arguments: object) -> Measurement:
    return sorted((measure_command(*STAYCOURSE, *arguments) for _ in range(5)), key=lambda run: run.seconds)[2]


def time_small_jobs(data_directory: Path, directory: Path) -> None:
    print_result("`--help`", measure_median_run("--help"))
    simulate_university(360, seed=2).past.to_csv(directory / "class.csv", index=False)
    print_result(
        "`train`, a class of 300", measure_median_run("train", directory / "class.csv", "--out", directory / "model")
    )
    frame = pd.read_csv(data_directory / "uci697/data.csv", sep=";")
    times = []
    for _ in range(3):
        start_time = time.perf_counter()
        model = api.train(frame)
        train_end_time = time.perf_counter()
        api.score(frame, model)
        times.append((train_end_time - start_time, time.perf_counter() - train_end_time))
    for name, seconds in zip(("train", "score"), zip(*times, strict=True), strict=True):
        print_row(f"`staycourse.{name}` in a running Python, UCI 697", f"{statistics.median(seconds):.2f} s", "", "")


def time_scaling(data_directory: Path, directory: Path) -> None:
    previous_run = None
    for size in (10_000, 100_000, 1_000_000):
        file, model = directory / f"{size}.csv", directory / f"{size}.staycourse"
        write_wide_cohort(file, size)
        run = measure_command(*STAYCOURSE, "train", file, "--out", model)
        ratios = previous_run and (
            f"{run.seconds / previous_run.seconds:.1f}× the time, "
            f"{run.megabytes / previous_run.megabytes:.1f}× the memory"
        )
        print_result(f"`train`, {size:,} students × 40 inputs", run, ratios or "")
        previous_run = run
    scoring = measure_command(
        *STAYCOURSE, "score", directory / "100000.csv", "--model", model, "--out", directory / "list.csv"
    )
    print_result("`score`, 100,000 students with reasons, by the largest model", scoring)


def time_explanations(data_directory: Path, directory: Path) -> None:
    """Both explain the same stack's margin. shap gets its defaults, and 100 students as its background."""
    file = data_directory / "uci697/data.csv"
    measure_command(*STAYCOURSE, "train", file, "--out", directory / "model")
    model = read_model(InputFile.from_path(directory / "model"))
    cohort = build_cohort(read_sources(InputFile.from_path(file)), model.card.layout)
    matrix = model.predictor.encoder.transform(cohort.compute_values(model.card.feature_columns))
    start_time = time.perf_counter()
    Explainer(model.predictor, list(model.card.feature_names), model.card.is_at_risk).explain(matrix)
    exact_seconds = (time.perf_counter() - start_time) / len(matrix)
    explainer = shap.PermutationExplainer(
        lambda rows: model.predictor.predict_margins(rows.astype(np.float32))[:, 0], matrix[:100], seed=0
    )
    # Its first call compiles, which is not counted.
    explainer(matrix[100:101], silent=True)
    start_time = time.perf_counter()
    explainer(matrix[101:131], silent=True)
    permutation_seconds = (time.perf_counter() - start_time) / 30
    time_ratio = permutation_seconds / exact_seconds
    remark = f"shap's permutation explainer: {1000 * permutation_seconds:.0f} ms, {time_ratio:,.0f}× as long"
    print_row("Exact reasons for one student, UCI 697", f"{1000 * exact_seconds:.3f} ms", "", remark)
    stack = model.predictor.base_predictors[0]
    assert isinstance(stack, AdditiveModel)
    compare_tree_shap(stack.trees, matrix)


def compare_tree_shap(trees: TreeEnsemble, matrix: np.ndarray) -> None:
    """Print the time per row of both exact algorithms, including setup. Raises `AssertionError` if values differ."""
    shap_model = convert_to_shap_model(trees)
    start_time = time.perf_counter()
    actual = TreeShap(trees).compute_shap_values(matrix)
    table_seconds = time.perf_counter() - start_time
    start_time = time.perf_counter()
    expected = shap.TreeExplainer(shap_model).shap_values(matrix, check_additivity=False)
    shap_seconds = time.perf_counter() - start_time
    np.testing.assert_allclose(actual, expected.reshape(actual.shape), atol=1e-5)
    table_ms, shap_ms = (1000 * seconds / len(matrix) for seconds in (table_seconds, shap_seconds))
    remark = f"shap's `TreeExplainer`: {shap_ms:.3f} ms, {shap_seconds / table_seconds:,.0f}× as long"
    print_row("TreeSHAP for one student, on the same trees", f"{table_ms:.3f} ms", "", remark)


def time_published_recipe(data_directory: Path, directory: Path) -> None:
    for recipe in ("default", "hlr-stack"):
        options = ("--recipe", recipe, "--out", directory / "model", "--json")
        run = measure_command(*STAYCOURSE, "train", data_directory / "uci697/data.csv", *options)
        print_result(
            f"`train --recipe {recipe}`, UCI 697", run, f"Log-loss {json.loads(run.output)['test']['log_loss']:.4f}"
        )


PARTS = {
    "small": time_small_jobs,
    "growth": time_scaling,
    "reasons": time_explanations,
    "published": time_published_recipe,
}


def main(data_directory: str, *parts: str) -> None:
    print_header("What", "Time", "Peak memory", "")
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as directory:
            PARTS[part](Path(data_directory).resolve(), Path(directory))


if __name__ == "__main__":
    main(*sys.argv[1:])
