"""Writes output files atomically, and never over their input files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from ..errors import InputError
from .temporary_files import open_atomic

_SIMULATED_ADDRESS = b"@example.edu"


def validate_output_path(path: Path, input_paths: Sequence[Path] = ()) -> None:
    """Raise `InputError` if `path` is not a file name in an existing directory, or is or lies in an input path."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written. Give a file name in an existing directory.")
    if path.exists() and any(input_path.exists() and path.samefile(input_path) for input_path in input_paths):
        raise InputError(f"{path} is one of the input files. Choose another name, so that it is not overwritten.")
    if any(input_path.is_dir() and path.resolve().is_relative_to(input_path.resolve()) for input_path in input_paths):
        raise InputError(f"{path} is in the input directory, and would be read as students. Choose another directory.")


@contextmanager
def open_output_file(path: Path, input_paths: Sequence[Path] = ()) -> Iterator[IO[bytes]]:
    """Yield an owner-only file that replaces `path` on success, since most outputs contain student data.

    Raises `InputError` if `path` cannot be written.
    """
    validate_output_path(path, input_paths)
    try:
        with open_atomic(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def write_files(files: Mapping[Path, bytes], input_paths: Sequence[Path] = ()) -> None:
    """Write `files`, renaming none into place until all are written. Raises `InputError`."""
    with ExitStack() as stack:
        for path, data in files.items():
            file = stack.enter_context(open_output_file(path, input_paths))
            file.write(data)
            file.flush()


def write_demo_files(output_directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, replacing an earlier demo. Raises `InputError` if another file has the same name."""
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            if (output_directory / name).exists():
                with (output_directory / name).open("rb") as existing_file:
                    header, first_row = existing_file.readline(), existing_file.readline()
                if header != data[: len(header)] or (_SIMULATED_ADDRESS in data) != (_SIMULATED_ADDRESS in first_row):
                    raise InputError(
                        f"{output_directory / name} exists and is not from the demo. Choose another directory."
                    )
    except OSError as error:
        raise InputError(f"{output_directory} cannot be written: {error.strerror}.") from error
    write_files({output_directory / name: data for name, data in files.items()})
