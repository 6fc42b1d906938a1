"""Converts a Moodle log to a table of events."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...findings import Count, Finding, Severity
from ..table import Table, TextColumn, build_categorical

type CellReducer = Callable[[pa.Array], pa.Array]

# Moodle translates its headers, but never its descriptions.
_USER_PREFIX = r"(?:the\s)?user\swith\s(?:the\s)?id\s['‘’]?"
_USER_ID_PATTERN = rf"(?i)^{_USER_PREFIX}(\d+)"
# What follows the user id in an event that is administrative, social or automatic. Valid in both `re` and RE2.
_NON_LEARNING_ACTION = (
    r"['‘’]?\s(?:has\s)?(?:"
    r"logged\s(?:in|out)|(?:un)?enrolled|(?:un)?subscribed|graded|(?:un)?assigned\sthe\srole|(?:added|removed)\sthe\suser"
    r"|updated\sthe\s(?:completion\sstate|profile|grade)|changed\stheir\spassword|accepted\sthe\sstatement"
    r"|viewed\s(?:the\s(?:list\sof\susers|profile|[a-z]+\sreport)|their\sdashboard)"
    r"|(?:sent|read|viewed|deleted)\s(?:a|the)\s(?:message|notification)|(?:started|ended|viewed)\sthe\stour"
    r")"
)
PURPOSE_HEADER = "Event purpose"
LEARNING_PURPOSE = "Learning"
# The time is the first column of a course's log, and the second of a site's.
_TIME_COLUMN_COUNT = 2


def convert_moodle_log(table: Table) -> Table | None:
    """Return a row for each event, with the user id and purpose in its description, or None if `table` is no log."""
    columns = list(table.columns.values())
    description = next(
        (column for column in columns if _are_descriptions(column.sample().unique_values.tolist())), None
    )
    if description is None:
        return None
    user_ids = description.unique_values.str.extract(_USER_ID_PATTERN)[0]
    is_non_learning = description.unique_values.str.contains(rf"(?i)^{_USER_PREFIX}\d+{_NON_LEARNING_ACTION}")
    purposes = is_non_learning.map({False: LEARNING_PURPOSE, True: "Other"})
    time_column = table.get("Time") or max(columns[:_TIME_COLUMN_COUNT], key=_compute_time_fraction)
    frame = pd.DataFrame(
        {
            "Moodle user id": build_categorical(description.codes, user_ids),
            "Time": table.frame[time_column.name],
            "Actions": build_categorical(np.zeros(len(table), int), ["1"]),
            PURPOSE_HEADER: build_categorical(description.codes, purposes),
        },
        index=table.frame.index,
    ).dropna(subset="Moodle user id")
    note = Finding(
        "moodle-log-recognised",
        Severity.NOTE,
        t"{table.name} was read as a Moodle log: {Count(len(frame))} of {Count(len(table))} events name their user.",
    )
    return replace(table, frame=frame, notes=(*table.notes, note))


def select_cell_reducers(rows: Sequence[Sequence[str]]) -> dict[int, CellReducer]:
    """Return, by column index, functions that cut cells to the part that `convert_moodle_log` reads.

    The result is empty unless the leading data `rows` are those of a log. Its descriptions and times are nearly
    unique, and pandas keeps every category of a categorical as a Python string.
    """
    for index in range(max(map(len, rows), default=0)):
        if _are_descriptions([row[index] for row in rows if index < len(row)]):
            return dict.fromkeys(range(_TIME_COLUMN_COUNT), _strip_seconds) | {index: _extract_user_prefix}
    return {}


def _are_descriptions(texts: Sequence[str]) -> bool:
    return sum(bool(re.match(_USER_ID_PATTERN, text)) for text in texts) > len(texts) / 3


def _extract_user_prefix(descriptions: pa.Array) -> pa.Array:
    matches = pc.extract_regex(descriptions, rf"(?i)^\s*(?P<prefix>{_USER_PREFIX}\d+(?:{_NON_LEARNING_ACTION})?)")
    return pc.struct_field(matches, "prefix").fill_null("")


def _strip_seconds(times: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(times, r"(:[0-9]{2}):[0-9]{2}", r"\1", max_replacements=1)


def _compute_time_fraction(text_column: TextColumn) -> float:
    sample = text_column.sample().unique_values
    return sample.str.contains("[0-9][:.][0-9]{2}").sum() / max(1, len(sample))
