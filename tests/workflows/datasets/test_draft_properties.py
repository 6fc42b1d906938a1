"""Random sequences of corrections, interleaved with changes of files."""

from functools import cache

from factories import make_cohort_frame, make_source_tables, make_term_histories
from hypothesis import given, settings
from hypothesis import strategies as st

from core.dataset.layout_resolution.override_stack import select_active
from core.dataset.layout_resolution.overrides import FieldOverride, RoleOverride
from core.errors import InputError
from core.workflows.datasets.draft import CohortDraft

COLUMNS = st.sampled_from(["student_id", "gpa", "fees", "faculty", "sex", "outcome", "Rate"])
ROLES = st.sampled_from(["id", "contact", "advisor", "intake", "left_on", "outcome", "input", "protected", "ignored"])
FIELD_EDITS = st.one_of(
    st.fixed_dictionaries({"role": ROLES}),
    st.fixed_dictionaries({"kind": st.sampled_from(["number", "category", "text"])}),
    st.fixed_dictionaries({"label": st.sampled_from(["", "A", "B"])}),
    st.fixed_dictionaries({"known_at": st.sampled_from([None, "start", "term:2", "soon"])}),
    st.fixed_dictionaries({"programme": st.booleans()}),
)
COLUMN_EDITS = st.tuples(st.just("with_column_edits"), st.dictionaries(COLUMNS, FIELD_EDITS, min_size=1, max_size=1))
CORRECTIONS = st.one_of(
    COLUMN_EDITS,
    st.tuples(st.just("with_column_edits"), st.builds(lambda name, role: {name: {"role": role}}, COLUMNS, ROLES)),
    st.tuples(st.just("with_outcome_column"), COLUMNS),
    st.tuples(st.just("with_forecast"), st.booleans()),
    st.tuples(st.just("with_persistence"), st.sampled_from([None, 1, 2])),
    st.tuples(st.just("with_cuts"), st.sampled_from(["", "2.5", "x"])),
    st.tuples(st.just("with_checkpoint"), st.sampled_from([None, "start", "term:2"])),
    st.tuples(st.just("with_code_names"), st.just("fees"), st.just({"Paid": "Settled"})),
    st.just(("with_derived_column", "Rate", "ratio", ["gpa", "work_hours"], "other")),
)


@cache
def infer_drafts():
    """The cohort with its records, the cohort alone, and an unrelated file."""
    cohort, terms = make_term_histories(40)
    frame = make_cohort_frame(40).assign(student_id=cohort["student_id"])
    return tuple(
        map(
            CohortDraft.from_upload,
            (make_source_tables(frame, records=[terms]), make_source_tables(frame), make_source_tables(terms)),
        )
    )


@settings(max_examples=60)
@given(st.lists(st.tuples(CORRECTIONS, st.sampled_from([1, 2])), min_size=3, max_size=8))
def test_corrections_survive_inference_and_undo_restores_them(steps):
    inferred = infer_drafts()
    draft = inferred[0]
    for (method, *arguments), other_index in steps:
        try:
            corrected = getattr(draft, method)(*arguments)
        except InputError as error:
            assert "should" not in str(error) and "Value error" not in str(error)
            continue
        if corrected is draft:
            continue
        layout = corrected.layout
        assert not corrected.skipped
        assert corrected.undo().layout == draft.layout
        assert corrected.without_overrides().layout == inferred[0].layout
        assert inferred[0].with_history(inferred[other_index].with_history(corrected.history).history).layout == layout
        outcome_columns = [layout.outcome.column] if layout.outcome and not layout.outcome.table else []
        assert [column.name for column in layout.get_columns_by_role("outcome")] == outcome_columns
        for override in select_active(corrected.overrides):
            if isinstance(override, FieldOverride):
                assert getattr(layout.get_column(override.column), override.field) == override.value
            if isinstance(override, RoleOverride) and override.role != "outcome":
                assert layout.get_column(override.column).role == override.role
        draft = corrected
