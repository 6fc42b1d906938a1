"""Times `staycourse score --engine spark` on a directory of simulated students, including Spark's start-up.

python -m benchmarks.spark [--students 5000000] [--master 'local-cluster[2,1,2048]'] [--out parquet|csv]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from core.dataset.simulation import simulate_university

from .timing import STAYCOURSE, measure_command, print_header, print_row

ROWS_PER_FILE = 250_000
MAX_SIMULATED_STUDENTS = 50_000


def write_students(directory: Path, count: int) -> None:
    """Write `count` rows sampled from one simulated intake, with unique ids.

    Scoring does not deduplicate equal rows.
    """
    intake = pa.Table.from_pandas(
        simulate_university(6 * min(count, MAX_SIMULATED_STUDENTS), seed=1).current, preserve_index=False
    )
    rng = np.random.default_rng(0)
    directory.mkdir()
    for offset in range(0, count, ROWS_PER_FILE):
        numbers = np.arange(offset, min(offset + ROWS_PER_FILE, count))
        ids = pc.utf8_lpad(pa.array(numbers).cast(pa.string()), 9, "0")
        part = intake.take(rng.integers(len(intake), size=len(numbers)))
        pq.write_table(part.set_column(0, "student_id", ids), directory / f"part-{offset:012}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=5_000_000)
    parser.add_argument("--master", default="local-cluster[2,1,2048]")
    parser.add_argument("--out", choices=("parquet", "csv"), default="parquet")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory, model, output_path = (
            Path(temporary_directory),
            Path(temporary_directory, "m.staycourse"),
            Path(temporary_directory, f"scores.{arguments.out}"),
        )
        write_students(directory / "students", arguments.students)
        simulate_university().past.to_csv(directory / "past.csv", index=False)
        measure_command(*STAYCOURSE, "train", directory / "past.csv", "--out", model)
        engine = ("--engine", "spark", "--master", arguments.master)
        run = measure_command(
            *STAYCOURSE, "score", directory / "students", "--model", model, "--out", output_path, *engine
        )
        print(run.output)
        print_header("Students", "Master", "Seconds", "Students a second", "Driver's Python, MB", "Output, MB")
        values = (run.seconds, arguments.students / run.seconds, run.megabytes, output_path.stat().st_size / 2**20)
        print_row(f"{arguments.students:,}", f"`{arguments.master}`", *(f"{value:,.0f}" for value in values))


if __name__ == "__main__":
    main()
