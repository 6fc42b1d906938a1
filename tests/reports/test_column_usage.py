from factories import make_cohort_frame, make_source_tables

from core.reports.tables.column_usage import ColumnUsage, group_columns_by_usage
from core.workflows.datasets.draft import CohortDraft


def test_group_columns_by_usage_lists_each_column_once_with_its_reason():
    frame = make_cohort_frame(300)
    frame = frame.assign(gender=["F", "M"] * 150, flag=(frame["outcome"] == "Left") * 1, campus="Main")
    draft = CohortDraft.from_upload(make_source_tables(frame))
    groups = group_columns_by_usage(draft.layout, draft.validation.exclusion_reasons)
    rows = [(name, usage, reason) for usage in groups for reason, names in groups[usage].items() for name in names]
    assert sorted(name for name, *_ in rows) == sorted(draft.layout.column_names)
    used_names = {name for name, usage, _ in rows if usage is ColumnUsage.USED}
    assert used_names == {column.name for column in draft.validation.plan.screening.features}
    assert "gender" in {name for name, usage, _ in rows if usage is ColumnUsage.PROTECTED}
    reasons = {name: reason for name, usage, reason in rows if usage is ColumnUsage.EXCLUDED}
    assert "leak" in reasons["flag"] and reasons["campus"].startswith("The same for every")
