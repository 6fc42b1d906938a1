"""Rolling models from raw files, through `train` and `score`: python -m benchmarks.rolling DATA_DIRECTORY [PART]...

midfield  MIDFIELD cut at --term, against sorting by cumulative GPA
oulad     OULAD trained on the presentations before --presentation, which is cut at each of --days
scoring   scores --students simulated students with 100 weekly records each
growth    trains on and scores a tenth of --students, and then all of them

With --autogluon, its default preset gets the snapshots and features of the first two parts as a ready-made table.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.ingestion.readers.dispatch import InputFile
from core.ingestion.table import SourceTables
from core.model_file.archive import read_model
from core.workflows.datasets.file_options import FileOptions
from core.workflows.datasets.validation import plan_training

from .rolling_cases import Cut, Export, RollingCase, cut_midfield, cut_oulad
from .rolling_simulation import RECORDS_PER_STUDENT, TRAINING_OPTIONS, simulate_export
from .timing import ROOT, STAYCOURSE, Measurement, measure_command, print_header, print_row

_PARTS = ("midfield", "oulad", "scoring", "growth")
_LABEL_COLUMN = "is_at_risk"
_DEFAULT_LEARNER_COUNT = 11
# AutoGluon stops a learner a little before the limit, so that it does not overrun.
_TIME_LIMIT_FRACTION = 0.9
_SCORING_MODEL_STUDENTS = 2_000


def format_cost(run: Measurement) -> str:
    return f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB"


def compute_top_tenth_recall(risk: np.ndarray, is_at_risk: np.ndarray) -> float:
    """Students who are tied at the threshold count proportionally."""
    count = max(1, round(len(risk) / 10))
    threshold = np.sort(risk)[-count]
    above, tied = risk > threshold, risk == threshold
    return float((is_at_risk[above].sum() + (count - above.sum()) * is_at_risk[tied].mean()) / is_at_risk.sum())


def print_metrics(method: str, cut: Cut, risk: np.ndarray, cost: str = "", *, is_probability: bool = True) -> float:
    """Print a row for `risk`, which is NaN for a row that is not listed. Return the log-loss, or NaN for a ranking."""
    is_listed, is_enrolled = ~np.isnan(risk), cut.truth["is_enrolled"].to_numpy()
    risk, labels = risk[is_listed & is_enrolled], cut.truth["is_at_risk"].to_numpy()[is_listed & is_enrolled]
    loss = log_loss(labels, risk) if is_probability else np.nan
    print_row(
        cut.name,
        method,
        f"{is_listed.sum():,}",
        f"{(is_enrolled & ~is_listed).sum():,}; {(is_listed & ~is_enrolled).sum():,}",
        f"{roc_auc_score(labels, risk):.3f}",
        f"{loss:.4f}" if is_probability else "",
        f"{compute_top_tenth_recall(risk, labels):.1%}",
        f"{risk.mean():.1%}" if is_probability else "",
        f"{labels.mean():.1%}",
        cost,
    )
    return float(loss)


def print_metrics_header() -> None:
    print_header(
        *("Cut", "Method", "Listed", "Omitted; not enrolled", "AUC", "Log-loss", "At risk in the top tenth"),
        *("Mean risk", "Actual", "Scoring"),
    )


def print_mean_loss(losses: list[float]) -> None:
    print(f"\nLog-loss, geometric mean: {np.exp(np.log(losses).mean()):.4f}\n" if len(losses) > 1 else "", flush=True)


def score_export(export: Export, model_path: Path, as_of: str | None = None) -> tuple[Measurement, pd.DataFrame]:
    scores_path = model_path.with_name("scores.csv")
    options = ("--as-of", as_of) if as_of else ()
    run = measure_command(
        *STAYCOURSE, "score", *export.arguments, "--model", model_path, "--out", scores_path, *options
    )
    scores = pd.read_csv(scores_path, usecols=["student_id", "risk"], dtype={"student_id": str})
    scores_path.unlink()
    return run, scores


def train_export(export: Export, model_path: Path, options: tuple[str, ...]) -> Measurement:
    return measure_command(*STAYCOURSE, "train", *export.arguments, *options, "--out", model_path, "--json")


def run_case(case: RollingCase, model_path: Path) -> Measurement:
    training_run = train_export(case.training_export, model_path, case.training_options)
    print(f"## {case.name}\n\n`train`: {format_cost(training_run)}\n")
    print_metrics_header()
    losses = []
    for cut in case.cuts:
        run, scores = score_export(cut.export, model_path, cut.as_of)
        if scores["student_id"].tolist() != cut.truth["id"].tolist():
            raise SystemExit(f"The rows that `score` wrote for {cut.name} are not those of {cut.export.cohort.name}.")
        losses.append(print_metrics("StayCourse", cut, scores["risk"].to_numpy(), format_cost(run)))
        if "grade" in cut.truth:
            # A student without a GPA sorts as the lowest.
            ranks = (-cut.truth["grade"].fillna(-1)).where(cut.truth["is_enrolled"])
            print_metrics("Sorting by cumulative GPA", cut, ranks.to_numpy(), is_probability=False)
    print_mean_loss(losses)
    return training_run


def read_sources(export: Export) -> SourceTables:
    return FileOptions(export.joins, [export.records], None, None, None, None).read_sources(export.cohort)


def run_autogluon(case: RollingCase, model_path: Path, training_run: Measurement, python: str, time_limit: int) -> None:
    card = read_model(InputFile.from_path(model_path)).card
    cohort = build_cohort(read_sources(case.training_export), card.layout)
    plan = plan_training(cohort, build_labels(cohort), card.seed, ask_questions=False)
    train = plan.build_dataset(card.feature_columns).take(plan.labels.labelled_rows)
    table_path, scores_path = model_path.with_name("snapshots.csv"), model_path.with_name("autogluon.csv")
    model_directory, command = model_path.with_name("autogluon"), (python, ROOT / "benchmarks/autogluon_command.py")
    categories = list(train.values.select_dtypes("category"))

    def write_table(values: pd.DataFrame) -> None:
        # The prefix keeps a numeric code the same text in every file, whether or not its column has blanks.
        values.assign(**{name: values[name].cat.rename_categories("c{}".format) for name in categories}).to_csv(
            table_path, index=False
        )

    write_table(train.values.assign(**{_LABEL_COLUMN: train.is_at_risk.astype(int)}))
    action = f"medium_quality:{time_limit}" if time_limit else "medium_quality"
    run = measure_command(*command, action, table_path, model_directory, _LABEL_COLUMN, *categories)
    learners = json.loads(run.output.splitlines()[-1])
    fitted_names = [name for name in learners["fitted"] if not name.startswith("WeightedEnsemble")]
    has_stopped = 0 < _TIME_LIMIT_FRACTION * time_limit <= run.seconds
    time_ratio = run.seconds / training_run.seconds
    print(
        f"AutoGluon on {len(train):,} snapshots: {format_cost(run)}, {time_ratio:.1f}× `train`. "
        f"It {f'stopped at its {time_limit} s limit' if has_stopped else 'did not reach a time limit'}, and fitted "
        f"{len(fitted_names)} of {_DEFAULT_LEARNER_COUNT} learners: {', '.join(fitted_names)}. "
        f"Failed: {', '.join(learners['failed']) or 'none'}.\n"
    )
    print_metrics_header()
    losses = []
    for cut in case.cuts:
        cohort = build_cohort(read_sources(cut.export), card.layout, cut.as_of)
        is_enrolled, risk = cohort.snapshots.is_enrolled, np.full(len(cohort), np.nan)
        write_table(cohort.compute_values(card.feature_columns)[is_enrolled])
        run = measure_command(*command, "predict", table_path, model_directory, scores_path, *categories)
        risk[is_enrolled] = pd.read_csv(scores_path)["p_1"]
        losses.append(print_metrics("AutoGluon", cut, risk, format_cost(run)))
    print_mean_loss(losses)


def score_simulation(directory: Path, model_path: Path, student_count: int) -> Measurement:
    export = simulate_export(directory / f"current_{student_count}", student_count, is_past=False)
    run, scores = score_export(export, model_path)
    if (scored_count := scores["risk"].notna().sum()) != student_count:
        raise SystemExit(f"`score` listed {scored_count:,} of {student_count:,} enrolled students.")
    return run


def train_simulation(directory: Path, model_path: Path, student_count: int) -> Measurement:
    export = simulate_export(directory / f"past_{student_count}", student_count, is_past=True)
    return train_export(export, model_path, TRAINING_OPTIONS)


def run_scoring(directory: Path, student_count: int) -> None:
    train_simulation(directory, directory / "model", min(student_count, _SCORING_MODEL_STUDENTS))
    run = score_simulation(directory, directory / "model", student_count)
    size_text = f"{student_count:,} students with {student_count * RECORDS_PER_STUDENT:,} weekly records"
    print(f"## Scoring\n\n{size_text}: {format_cost(run)}\n", flush=True)


def run_growth(directory: Path, student_count: int) -> None:
    counts = (student_count // 10, student_count)
    model_paths = [directory / f"model_{count}" for count in counts]
    runs = {
        "`train`": [train_simulation(directory, *arguments) for arguments in zip(model_paths, counts, strict=True)],
        # One model for both sizes, so that only the records differ.
        "`score`": [score_simulation(directory, model_paths[0], count) for count in counts],
    }
    print("## Growth\n")
    print_header("Command", *(f"{count * RECORDS_PER_STUDENT:,} records" for count in counts), "Time", "Memory")
    for command, (small, large) in runs.items():
        ratios = (f"{large.seconds / small.seconds:.1f}×", f"{large.megabytes / small.megabytes:.1f}×")
        print_row(command, format_cost(small), format_cost(large), *ratios)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("parts", nargs="*", choices=_PARTS, help="default: all")
    parser.add_argument("--term", type=int, default=20081)
    parser.add_argument("--presentation", default="2014J")
    parser.add_argument("--days", type=int, nargs="+", default=[30, 60, 90, 150])
    parser.add_argument("--sample", type=float, default=1.0, help="the fraction of the real students to use")
    parser.add_argument("--students", type=int, default=50_000, help="the number of simulated students")
    parser.add_argument("--autogluon", metavar="PYTHON", help="the interpreter of AutoGluon's environment")
    parser.add_argument("--time-limit", type=int, default=900, help="AutoGluon's, in seconds; 0 for none")
    return parser.parse_args()


def run_part(part: str, arguments: argparse.Namespace, directory: Path) -> None:
    if part in ("scoring", "growth"):
        (run_scoring if part == "scoring" else run_growth)(directory, arguments.students)
        return
    if part == "midfield":
        case = cut_midfield(arguments.data_directory, directory, arguments.term, arguments.sample)
    else:
        case = cut_oulad(arguments.data_directory, directory, arguments.presentation, arguments.days, arguments.sample)
    training_run = run_case(case, directory / "model")
    if arguments.autogluon:
        run_autogluon(case, directory / "model", training_run, arguments.autogluon, arguments.time_limit)


def main() -> None:
    arguments = parse_arguments()
    for part in arguments.parts or _PARTS:
        with tempfile.TemporaryDirectory() as directory:
            run_part(part, arguments, Path(directory))


if __name__ == "__main__":
    main()
