"""Log-loss and whole-command time against AutoGluon's default preset, in one run.

python -m benchmarks.against_autogluon DATA_DIRECTORY AUTOGLUON_PYTHON [best_quality]

`best_quality` gets 5 minutes for each of the first four cases, on one split.
"""

import sys
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from .cases import Case, load_derived_cases, load_tabular_cases
from .other_cohorts import load_other_cohorts
from .timing import ROOT, STAYCOURSE, measure_command, print_header, print_row


def run_case(case: Case, autogluon_python: str, preset: str, directory: Path) -> dict[str, object]:
    train, test, model, staycourse_scores, autogluon_scores = (
        directory / name for name in ("train.csv", "test.csv", "model", "staycourse.csv", "autogluon.csv")
    )
    case.train.to_csv(train, index=False)
    case.test.drop(columns=case.outcome).to_csv(test, index=False)
    options = ["--outcome", case.outcome, "--at-risk", case.at_risk, "--include-protected"]
    options += [argument for name in case.categories for argument in ("--category", name)]
    # Otherwise leakage detection could exclude a column that AutoGluon uses.
    options += [argument for name in case.train if name != case.outcome for argument in ("--include", name)]
    staycourse_run = measure_command(*STAYCOURSE, "train", train, "--out", model, *options)
    measure_command(*STAYCOURSE, "score", test, "--model", model, "--out", staycourse_scores)
    autogluon = (autogluon_python, ROOT / "benchmarks/autogluon_command.py")
    autogluon_run = measure_command(*autogluon, preset, train, directory / "autogluon", case.outcome, *case.categories)
    measure_command(*autogluon, "predict", test, directory / "autogluon", autogluon_scores, *case.categories)
    labels = case.test[case.outcome].astype(str)
    classes = sorted(labels.unique())
    staycourse_loss, autogluon_loss = (
        log_loss(labels, pd.read_csv(path)[[f"p_{name}" for name in classes]])
        for path in (staycourse_scores, autogluon_scores)
    )
    return {
        "case": case.name,
        "loss": staycourse_loss,
        "autogluon_loss": autogluon_loss,
        "seconds": staycourse_run.seconds,
        "autogluon_seconds": autogluon_run.seconds,
        "megabytes": staycourse_run.megabytes,
        "autogluon_megabytes": autogluon_run.megabytes,
    }


def main(data_directory: str, autogluon_python: str, preset: str = "medium_quality") -> None:
    results, is_default = [], preset == "medium_quality"
    all_cases = chain(
        load_tabular_cases(Path(data_directory), 5), load_derived_cases(Path(data_directory)), load_other_cohorts()
    )
    for case in all_cases if is_default else load_tabular_cases(Path(data_directory), 1):
        with tempfile.TemporaryDirectory() as directory:
            results.append(run_case(case, autogluon_python, preset, Path(directory)))
        print(results[-1], file=sys.stderr)
    print_header("Case", "Log-loss", "AutoGluon", "Difference", "`train`", "AutoGluon", "Faster", "Memory", "AutoGluon")
    means = pd.DataFrame(results).groupby("case", sort=False).mean()
    means.loc["Geometric mean"] = np.exp(np.log(means).mean())
    for name, mean in means.iterrows():
        print_row(
            name,
            f"{mean.loss:.4f}",
            f"{mean.autogluon_loss:.4f}",
            f"{mean.loss / mean.autogluon_loss - 1:+.1%}",
            f"{mean.seconds:.1f} s",
            f"{mean.autogluon_seconds:.1f} s",
            f"{mean.autogluon_seconds / mean.seconds:.1f}×",
            f"{mean.megabytes:,.0f} MB",
            f"{mean.autogluon_megabytes:,.0f} MB",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
