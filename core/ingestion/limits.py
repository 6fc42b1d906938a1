"""Size limits on input files."""

from ..errors import InputError

MAX_COHORT_ROWS = 2_000_000
MAX_RECORD_ROWS = 50_000_000
MAX_COLUMNS = 2_000
MAX_FILE_BYTES = 2**30
MAX_SHEET_CELLS = 100_000_000
MAX_OUTCOME_VALUES = 20


def check_file_size(file_name: str, size_bytes: int) -> None:
    """Raise `InputError` if `size_bytes` exceeds `MAX_FILE_BYTES`."""
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"{file_name} is over the limit of 1 GB when uncompressed. Split it, or drop unused columns.")


def check_shape(file_name: str, row_count: int, column_count: int, max_rows: int) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMNS` or `row_count` exceeds `max_rows`."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"{file_name} has {column_count:,} columns; the limit is {MAX_COLUMNS:,}. Drop unused columns."
        )
    if row_count > max_rows:
        raise InputError(f"{file_name} has over {max_rows:,} rows, which is the limit. Export fewer rows.")
