import pytest
from table_factories import make_table

from core.dataset.cohort import build_cohort
from core.dataset.layout.storage import load_builtin_layouts
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.errors import InputError
from core.ingestion.table import SourceTables

ROSTER = make_table("student_id,gpa\nS1,3\nS2,2\n")
FIRST, SECOND = "student_id,score\nS1,1\nS2,2\n", "student_id,score\nS2,8\nS1,7\n"


def make_sources(**texts):
    return SourceTables(ROSTER, tuple(make_table(text, f"{name}.csv") for name, text in texts.items()))


def get_joined_features(sources, layout):
    columns = [column for column in layout.get_columns_by_role("input") if column.table]
    return build_cohort(sources, layout).compute_values(columns).to_dict("list")


@pytest.mark.parametrize(
    "texts",
    [
        {"quiz1": FIRST, "quiz2": SECOND},
        {"quiz2": SECOND, "quiz1": FIRST},
        {"2027_quiz_2": SECOND, "2027_quiz_1": FIRST},
        {"a": FIRST, "b": SECOND},
        {"quiz1": FIRST, "quiz2_a": "student_id,score\nS2,8\n", "quiz2_b": "student_id,score\nS1,7\n"},
    ],
    ids=["same", "reversed", "renamed", "in order", "in parts"],
)
def test_joins_with_same_headers_are_matched_by_name_then_order(texts):
    layout = resolve_layout(make_sources(quiz1=FIRST, quiz2=SECOND)).layout
    assert get_joined_features(make_sources(**texts), layout) == {"score (quiz1)": [1, 2], "score (quiz2)": [7, 8]}


def test_further_join_extends_saved_layout_and_is_rejected_by_fixed_layout():
    layout = resolve_layout(make_sources(quiz1=FIRST)).layout
    sources = make_sources(quiz2=SECOND, quiz1=FIRST)
    extended_layout = resolve_layout(sources, LayoutOptions(layout=layout)).layout
    assert get_joined_features(sources, extended_layout) == {"score": [1, 2], "score (quiz2)": [7, 8]}
    with pytest.raises(InputError, match="differing rows"):
        build_cohort(sources, layout)


def test_exports_of_successive_terms_are_not_separate_joins():
    text = "student_id,term,score\nS1,{0},1\nS2,{0},2\n"
    with pytest.raises(InputError, match="--records"):
        resolve_layout(make_sources(a=text.format("Fall 2020"), b=text.format("Spring 2021")))


def test_records_without_their_schedule_ask_for_it():
    students = make_table("code_module,code_presentation,id_student\nAAA,2013J,1\n")
    records = make_table("id_assessment,id_student,date_submitted,is_banked,score\n1,1,5,0,70\n")
    options = LayoutOptions(layout=load_builtin_layouts()["oulad"])
    with pytest.raises(InputError, match=r"needs its schedule, 'assessments', which has the columns.*--join"):
        resolve_layout(SourceTables(students, (), (records,)), options)
