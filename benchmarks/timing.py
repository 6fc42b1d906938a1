"""Runs a command and measures its time and peak memory. Unix only."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STAYCOURSE = (sys.executable, "-m", "core")
# A process inherits its parent's peak memory, so a small launcher process starts the command.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    output: str


def measure_command(*command: object, expected_exit_code: int = 0) -> Measurement:
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        tempfile.NamedTemporaryFile("w+") as usage,
    ):
        arguments = [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, command)]
        process = subprocess.run(arguments, cwd=ROOT, stdout=output, stderr=errors)
        output.seek(0)
        errors.seek(0)
        if process.returncode != expected_exit_code:
            raise SystemExit(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{errors.read()}")
        seconds, peak = map(float, usage.read().split())
        return Measurement(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output.read())


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))
