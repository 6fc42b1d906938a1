"""Row batches that bound the memory of vectorised operations."""

from collections.abc import Iterator

MAX_BATCH_ELEMENTS = 1_000_000


def iter_batches(row_count: int, batch_size: int) -> Iterator[slice]:
    """Return consecutive row slices of `batch_size`, or of one row if `batch_size` is 0."""
    batch_size = max(1, batch_size)
    return (slice(start, start + batch_size) for start in range(0, row_count, batch_size))
