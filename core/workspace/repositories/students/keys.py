"""Normalized keys that match students across lists, and advisors and programmes to accounts."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from ....dataset.cip_codes import split_cip_name
from ....dataset.cohort import Cohort
from ....dataset.linkage.joins import normalize_join_keys
from ....ingestion.table import Table, TextColumn

# Stands for the id of a cohort that is not stored yet.
PENDING_COHORT_ID = 0


def build_student_keys(cohort: Cohort, cohort_id: int, *, simulated: bool) -> np.ndarray:
    """Return a key for each row. A row with no id is keyed by its line number, and so only within its own upload."""
    keys = np.array([f"{get_row_key_prefix(cohort_id)}{line}" for line in cohort.file.frame.index.tolist()], object)
    for ids in cohort.id_columns[:1]:
        keys[ids.is_filled] = build_id_keys(ids, simulated=simulated)[ids.is_filled]
    return keys


def join_secondary_ids(cohort: Cohort) -> np.ndarray:
    """Return each row's secondary ids, such as a course, which distinguish one student's rows."""
    return join_text_columns(cohort.id_columns[1:], " · ", len(cohort))


def join_text_columns(columns: list[TextColumn], separator: str, row_count: int) -> np.ndarray:
    texts = [text_column.to_strings() for text_column in columns] or [np.full(row_count, "")]
    return np.array([separator.join(filter(None, parts)) for parts in zip(*texts, strict=True)], object)


def build_id_keys(ids: TextColumn, *, simulated: bool) -> np.ndarray:
    """Return a key for each id. The prefix keeps a simulated student apart from a real one with the same id."""
    return ids.expand_to_rows((("simulated:" if simulated else "id:") + normalize_join_keys(ids)).to_numpy(object), "")


def build_lookup_keys(student_id: str) -> list[str]:
    """Return the real and the simulated key of an id that a user entered."""
    ids = Table("", pd.DataFrame({"id": pd.Categorical([student_id.replace("\0", "").strip()])}))["id"]
    return [build_id_keys(ids, simulated=simulated)[0] for simulated in (False, True)]


def extract_student_id(student_key: str) -> str:
    return student_key.partition(":")[2]


def get_row_key_prefix(cohort_id: int) -> str:
    return f"row:{cohort_id}:"


def assign_row_keys(student_keys: Iterable[str], cohort_id: int) -> list[str]:
    """Return `student_keys`, with those of PENDING_COHORT_ID's rows moved to `cohort_id`."""
    pending_prefix, prefix = map(get_row_key_prefix, (PENDING_COHORT_ID, cohort_id))
    return [
        prefix + key.removeprefix(pending_prefix) if key.startswith(pending_prefix) else key for key in student_keys
    ]


def is_row_key(student_key: str) -> bool:
    return student_key.startswith("row:")


def is_simulated_key(student_key: str) -> bool:
    return student_key.startswith("simulated:")


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Normalize case, whitespace and Unicode form. Leading zeros are kept: 007 and 7 may be two people."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def normalize_programme(name: str) -> str:
    """Return the key of a programme. That of a CIP code is the code, with or without its family's name."""
    return normalize_name(split_cip_name(name)[1])
