"""Read time and memory by file size: python -m benchmarks.reading [STUDENTS [RECORDS]]"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from core.ingestion import limits

from .timing import STAYCOURSE, Measurement, measure_command, print_header, print_row

_PANDAS_READ_SCRIPT = "import sys, pandas; pandas.read_csv(sys.argv[1], dtype=str)"
_FIRST_DAY = np.datetime64("2020-09-01")


def write_cohort(path: Path, row_count: int) -> None:
    """50 columns: an id, a start date, an outcome, and decimals, counts and categories with some blanks."""
    rng = np.random.default_rng(0)
    columns = {
        "student_id": [f"{n:08}" for n in range(row_count)],
        "start_date": _FIRST_DAY + 365 * (np.arange(row_count) % 4),
        "outcome": rng.choice(["Dropout", "Graduate"], row_count),
    }
    for n in range(47):
        kinds = (
            rng.normal(500, 90, row_count).round(2),
            rng.poisson(9, row_count),
            rng.choice(list("pqrstuvw"), row_count),
        )
        columns[f"measure_{n}"] = pd.Series(kinds[n % 3], dtype=object).mask(rng.random(row_count) < 0.03)
    pd.DataFrame(columns).to_csv(path, index=False)


def write_records(path: Path, row_count: int, student_count: int, has_timestamps: bool) -> None:
    """Courses by term, or a log with a time to the second, which has as many distinct values as rows."""
    rng = np.random.default_rng(1)
    student_indices = rng.integers(0, student_count, row_count)
    columns = {"student_id": pc.utf8_lpad(pa.array(student_indices).cast(pa.string()), 8, "0")}
    if has_timestamps:
        seconds = rng.integers(0, 200 * 86_400, row_count) + 365 * 86_400 * (student_indices % 4)
        columns |= {"time": _FIRST_DAY + seconds.astype("timedelta64[s]"), "clicks": rng.poisson(3, row_count)}
    else:
        columns |= {
            "term": 100 * (2020 + student_indices % 4 + rng.integers(0, 3, row_count)) + rng.choice([1, 8], row_count),
            "credits": rng.integers(1, 6, row_count),
            "grade": pa.array(list("ABCDFW")).take(rng.integers(0, 6, row_count)),
        }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_zip_bomb(path: Path) -> None:
    block = b"1,1\n" * 2**20
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.csv", "w") as member:
        for _ in range(limits.MAX_FILE_BYTES // len(block) + 1):
            member.write(block)


def write_files(directory: Path, student_count: int, record_count: int) -> None:
    write_cohort(directory / "cohort.csv", student_count)
    write_records(directory / "courses.csv", record_count, student_count, has_timestamps=False)
    write_records(directory / "log.csv", record_count, student_count, has_timestamps=True)
    write_zip_bomb(directory / "bomb.zip")


def print_result(task: str, run: Measurement, target: str) -> None:
    print_row(task, f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB", target)


def main(student_count: int = 100_000, record_count: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_files(directory, student_count, record_count)
        check = (*STAYCOURSE, "check", directory / "cohort.csv")
        print_header("Task", "Time", "Peak memory", "Target")
        pandas_run = measure_command(sys.executable, "-c", _PANDAS_READ_SCRIPT, directory / "cohort.csv")
        print_result(f"`pandas.read_csv(dtype=str)`, {student_count:,} students × 50 columns", pandas_run, "")
        print_result("`check`, the same file", measure_command(*check), f"{3 * pandas_run.seconds + 2:.1f} s")
        for kind, file, checkpoint in (("course", "courses.csv", "term:2"), ("log", "log.csv", "day:90")):
            run = measure_command(*check, "--records", directory / file, "--checkpoint", checkpoint)
            print_result(f"`check` with {record_count:,} {kind} records", run, "60 s, 4,096 MB")
        print_result(
            "Refusing a zip of over 1 GB",
            measure_command(*STAYCOURSE, "check", directory / "bomb.zip", expected_exit_code=2),
            "",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
