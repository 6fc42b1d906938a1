"""The contact log as a table to download."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ...outreach.contact_log import EntryHistory
from ...scoring.scored_student import ScoredStudent

_COLUMNS = (
    *("entry", "status", "student_id", "name", "kind", "date", "how", "result", "referral", "note"),
    *("follow_up_or_snooze_end", "advisor_band", "listed_band", "written_by", "written_at_utc"),
    *("referral_message", "referral_due_date"),
)


def build_contact_log_table(
    log: Sequence[EntryHistory], students: Mapping[str, ScoredStudent], fallback_ids: Mapping[str, str]
) -> pd.DataFrame:
    """Return a row for each revision of each entry. `fallback_ids` identifies students on no published list."""
    rows = []
    for history in log:
        student = students.get(history.student_key)
        student_fields = (student.student_id, student.name) if student else (fallback_ids[history.student_key], "")
        for revision in reversed(history.revisions):
            entry = revision.entry
            status = (
                "amended"
                if revision is not history.revisions[-1]
                else "struck out"
                if entry.is_retracted
                else "current"
            )
            entry_fields = (entry.kind, str(entry.day), entry.method, entry.result, entry.referral, entry.note)
            bands = (entry.band or "", history.listed_band)
            author_fields = (revision.author, f"{revision.written_at_utc:%Y-%m-%d %H:%M}")
            row = (history.id, status, *student_fields, *entry_fields, str(entry.due_date or ""), *bands)
            rows.append((*row, *author_fields, entry.referral_message, str(entry.referral_due_date or "")))
    return pd.DataFrame(rows, columns=list(_COLUMNS))
