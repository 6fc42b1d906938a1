"""Trains and evaluates five public cases from their raw files: python -m benchmarks.raw_files DATA_DIRECTORY"""

import json
import sys
import tempfile
from pathlib import Path

from .timing import STAYCOURSE, measure_command, print_header, print_row

_OULAD = (
    "oulad/studentInfo.csv --join oulad/studentRegistration.csv --join oulad/assessments.csv "
    "--records oulad/studentAssessment.csv"
)
CASES = {
    "OULAD, day 30": f"{_OULAD} --checkpoint day:30",
    "OULAD, day 90": f"{_OULAD} --checkpoint day:90",
    "MIDFIELD, term 1": (
        "midfield/student.csv.gz --join midfield/degree.csv.gz --records midfield/term.csv.gz "
        "--enrolled-after 1 --checkpoint term:1"
    ),
    "US attrition, term 1": (
        "us_attrition/Student.xlsx --records us_attrition/course_grades.csv --at-risk 0 --checkpoint term:1"
    ),
    "student-mat": "uci_performance/student-mat.csv --cut 10",
}


def build_arguments(case: str, data_directory: Path) -> list[str]:
    return [str(data_directory / argument) if "/" in argument else argument for argument in CASES[case].split()]


def main(data_directory: Path) -> None:
    print_header("Case", "Split", "Train", "Test", "Open", "AUC", "Log-loss", "Baselines: AUC, log-loss", "Seconds")
    with tempfile.TemporaryDirectory() as directory:
        for case in CASES:
            run = measure_command(
                *STAYCOURSE,
                "train",
                *build_arguments(case, data_directory),
                "--out",
                Path(directory, "model"),
                "--json",
            )
            result = json.loads(run.output)
            baselines = [
                f"{name} {metrics['auc']:.3f}, {metrics['log_loss']:.3f}"
                for name, metrics in result["baselines"].items()
            ]
            print_row(
                case,
                result["split"],
                *(f"{result['rows'][part]:,}" for part in ("train", "test", "open")),
                *(f"{result['test'][metric]:.3f}" for metric in ("auc", "log_loss")),
                "; ".join(baselines),
                f"{run.seconds:.1f}",
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).resolve())
