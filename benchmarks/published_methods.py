"""Four published methods on real holdout sets, with their papers' accuracy and `default` on the same split.

python -m benchmarks.published_methods DATA_DIRECTORY [CASE...]
"""

import json
import resource
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.evaluation.comparison.significance import compute_pairwise_differences
from core.evaluation.results import EvaluationReport
from core.evaluation.statistics.bootstrap import BootstrapEvaluator
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.model_file.archive import serialize_model
from core.modeling.training.recipes import get_recipe
from core.reports.formatting import format_estimate, format_signed_estimate
from core.reports.tables.folds import build_fold_tests_table, describe_friedman_test
from core.workflows.training.pipeline import train_model

from .timing import STAYCOURSE, measure_command, print_header, print_row

SCORING_ROW_COUNT = 5000
_MIDFIELD_SAMPLE_SIZE = 9000


@dataclass(frozen=True)
class CaseFiles:
    """`scoring_file` replaces `cohort` in the timed scoring, which needs more rows than some cases have."""

    cohort: Path
    scoring_file: Path
    joins: tuple[Path, ...] = ()
    records: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Case:
    """`published_accuracy` is the paper's, on its own data."""

    title: str
    recipe: str
    published_accuracy: float
    prepare_files: Callable[[Path, Path], CaseFiles]
    options: LayoutOptions
    test_share: float | None = None


def _write_csv(directory: Path, name: str, frame: pd.DataFrame) -> Path:
    frame.to_csv(directory / name, index=False)
    return directory / name


def _write_scoring_file(directory: Path, students: pd.DataFrame) -> Path:
    return _write_csv(directory, "to_score.csv", students.iloc[np.arange(SCORING_ROW_COUNT) % len(students)])


def _prepare_midfield(data_directory: Path, directory: Path) -> CaseFiles:
    """A sample that leaves about as many students with a fourth term as the paper had."""
    students = pd.read_csv(data_directory / "midfield/student.csv.gz", dtype=str).sample(
        _MIDFIELD_SAMPLE_SIZE, random_state=0
    )
    terms = pd.read_csv(data_directory / "midfield/term.csv.gz", dtype=str)
    records = _write_csv(directory, "term.csv", terms[terms["mcid"].isin(students["mcid"])])
    return CaseFiles(
        _write_csv(directory, "student.csv", students), _write_scoring_file(directory, students), records=(records,)
    )


def _prepare_oulad_module(data_directory: Path, directory: Path) -> CaseFiles:
    """The smallest module, with the paper's two classes."""
    students = pd.read_csv(data_directory / "oulad/studentInfo.csv", dtype=str).query("code_module == 'AAA'")
    students["final_result"] = students["final_result"].replace({"Distinction": "Pass", "Withdrawn": "Fail"})
    joins = (data_directory / "oulad/studentRegistration.csv", data_directory / "oulad/assessments.csv")
    registrations = pd.read_csv(joins[0], dtype={"id_student": str})
    enrolled = students.merge(registrations[registrations["date_unregistration"].isna()][registrations.columns[:3]])
    cohort = _write_csv(directory, "studentInfo.csv", students)
    return CaseFiles(
        cohort, _write_scoring_file(directory, enrolled), joins, (data_directory / "oulad/studentAssessment.csv",)
    )


def _make_flat_file_preparer(name: str) -> Callable[[Path, Path], CaseFiles]:
    return lambda data_directory, directory: CaseFiles(
        data_directory / name, _write_scoring_file(directory, pd.read_csv(data_directory / name, sep=";", dtype=str))
    )


_UCI, _MATHS = _make_flat_file_preparer("uci697/data.csv"), _make_flat_file_preparer("uci_performance/student-mat.csv")
CASES = {
    "classic-stack": Case("UCI 697, 70/30", "classic-stack", 0.988, _UCI, LayoutOptions(), 0.3),
    "course-maths": Case("student-mat", "course", 0.93, _MATHS, LayoutOptions(cut=[10])),
    "course-oulad": Case(
        "OULAD AAA, day 180", "course", 0.93, _prepare_oulad_module, LayoutOptions(checkpoint="day:180")
    ),
    "deeps3vm": Case("UCI 697, 75/25", "deeps3vm", 0.925, _UCI, LayoutOptions(), 0.25),
    "bilstm": Case(
        "MIDFIELD, term 4", "bilstm", 0.882, _prepare_midfield, LayoutOptions(next_term_gpa=True, checkpoint="term:3")
    ),
}


def _train_case(name: str, recipe: str, output_path: str, files: str) -> None:
    """Runs in a child process, so that its time and memory are measured in isolation."""
    case, (cohort, joins, records) = CASES[name], json.loads(files)
    join_files, record_files = ([InputFile.from_path(Path(path)) for path in paths] for paths in (joins, records))
    sources = read_sources(InputFile.from_path(Path(cohort)), join_files, record_files)
    training = train_model(
        sources,
        resolve_layout(sources, case.options).layout,
        get_recipe(recipe, test_share=case.test_share),
    )
    Path(output_path).write_bytes(serialize_model(training.model))
    test = training.plan.build_dataset().take(training.plan.split.test)
    result = {
        "report": training.model.card.evaluation.model_dump(mode="json"),
        "fit_seconds": training.fit_seconds,
        "test": [array.tolist() for array in (test.labels, test.at_risk, test.group_ids)],
        "probabilities": training.holdout_predictor.predict(test.values).tolist(),
    }
    print(json.dumps(result))


def _measure_cpu_time(*command: object) -> tuple[str, str]:
    """Return the command's output, and its CPU time and peak memory as text."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run, after = measure_command(*command), resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return run.output, f"{seconds:.0f} s, {run.megabytes:,.0f} MB"


def _run_case(name: str, data_directory: Path, directory: Path) -> list[str]:
    """Print the case's tables, and return its row of the summary."""
    case, files = CASES[name], CASES[name].prepare_files(data_directory, directory)
    paths = json.dumps([files.cohort, files.joins, files.records], default=str)
    runs = [
        _measure_cpu_time(sys.executable, "-m", __spec__.name, "--train", name, recipe, directory / recipe, paths)
        for recipe in (case.recipe, "default")
    ]
    recipe_result, default_result = (json.loads(output) for output, _ in runs)
    assert recipe_result["test"] == default_result["test"], "both recipes must be tested on the same students"
    table_arguments = [
        argument
        for option, table_paths in (("--join", files.joins), ("--records", files.records))
        for path in table_paths
        for argument in (option, path)
    ]
    scoring = _measure_cpu_time(
        *STAYCOURSE,
        "score",
        files.scoring_file,
        *table_arguments,
        "--model",
        directory / case.recipe,
        "--out",
        directory / "scores.csv",
    )[1]
    report, default_report = (
        EvaluationReport.model_validate(result["report"]) for result in (recipe_result, default_result)
    )
    labels, at_risk, group_ids = map(np.array, recipe_result["test"])
    probabilities = [np.array(result["probabilities"]) for result in (recipe_result, default_result)]
    difference = compute_pairwise_differences(
        BootstrapEvaluator(labels, at_risk, group_ids, 0), probabilities, [None, None]
    )[0]
    print(f"\n`{case.recipe}` on {case.title}: {report.train_rows:,} students, {report.unlabelled_rows:,} open.")
    print(f"Gain in log-loss over `default`: {format_signed_estimate(difference.log_loss_gain)}.\n")
    # JAX runs in its own threads, which a learner's CPU time omits.
    _print_learners(report, {} if get_recipe(case.recipe).has_networks else recipe_result["fit_seconds"])
    if report.dummy_baselines.same_band and report.comparison:
        print(f"\nSame band as last term: accuracy {report.dummy_baselines.same_band.estimate.value:.3f}.\n")
        fold_table = build_fold_tests_table(report)
        print_header(*fold_table.columns)
        for row in fold_table.to_numpy():
            print_row(*row)
        print(f"\n{describe_friedman_test(report)}")
    return [
        f"`{case.recipe}`",
        case.title,
        f"{report.test_rows:,}",
        f"{case.published_accuracy:.3f}",
        format_estimate(report.stack.scores.accuracy),
        f"{report.dummy_baselines.majority.estimate.value:.3f}",
        f"{default_report.stack.scores.accuracy.value:.3f}",
        ", ".join(f"{case_report.stack.scores.log_loss.value:.3f}" for case_report in (report, default_report)),
        difference.verdict,
        runs[0][1],
        runs[1][1],
        scoring,
    ]


def _print_learners(report: EvaluationReport, seconds: dict[str, float]) -> None:
    comparison = report.comparison
    assert comparison is not None
    print_header(
        "Learner",
        "Accuracy",
        "AUC",
        "Log-loss",
        "G-mean",
        "The model's gain in log-loss",
        "McNemar p",
        "CPU seconds a fold",
    )
    for learner in comparison.learners:
        pair, metrics = comparison.find_pairwise_test(learner.name), learner.holdout_metrics
        print_row(
            learner.name,
            *(f"{value:.3f}" for value in (metrics.accuracy, metrics.auc, metrics.log_loss, learner.g_mean)),
            format_signed_estimate(pair.log_loss_gain) if pair else "",
            f"{pair.mcnemar_p:.3f}" if pair else "",
            f"{seconds[learner.name]:.2f}" if learner.name in seconds else "",
        )


def main(data_directory: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = [_run_case(name, Path(data_directory).resolve(), Path(directory)) for name in names or CASES]
    print()
    print_header(
        *("Recipe", "Data", "Held out", "Published accuracy", "Accuracy here", "Majority class", "`default`"),
        *(
            "Log-loss: recipe, `default`",
            "Against `default`",
            "Training",
            "Training `default`",
            f"Scoring {SCORING_ROW_COUNT:,}",
        ),
    )
    for row in rows:
        print_row(*row)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        _train_case(*sys.argv[2:])
    elif len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(CASES):
        raise SystemExit(f"{__doc__}\nCases: {', '.join(CASES)}")
    else:
        main(*sys.argv[1:])
