from table_factories import make_table

from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.table import SourceTables

CANVAS = """Student,ID,SIS User ID,Section,Lab (3),Lab (4),Current Score,Final Grade
Points Possible,,,,10,10,(read only),(read only)
Ada,1,S1,BIO-F25-01,3,4,35,F
Bo,2,S2,BIO-F25-02,9,8,85,B
"""
MOODLE = """ID number,Quiz: A (Real),Quiz: A (Feedback),Oral (Real),Course total (Real),Course total (Letter)
S1,3.50,See me,2.50,6.00,F
S2,9.50,,5.50,15.00,B
"""


def resolve_roles(sources, **options):
    return {column.name: column.role for column in resolve_layout(sources, LayoutOptions(**options)).layout.columns}


def test_canvas_section_and_restated_grades_are_ignored_unless_included():
    sources = SourceTables(make_table("student_id,age\nS1,18\nS2,19\n"), (make_table(CANVAS),))
    roles = resolve_roles(sources)
    assert {roles[name] for name in ("Section", "Final Grade", "Lab (4) (%)")} == {"ignored"}
    assert {roles[name] for name in ("Current Score", "Lab (%)", "Lab #2 (%)")} == {"input"}
    assert resolve_roles(sources, include=["Section"])["Section"] == "input"


def test_canvas_score_is_leak_if_final_grade_is_outcome():
    roles = resolve_roles(SourceTables(make_table(CANVAS)), outcome="Final Grade", at_risk=["F"])
    assert (roles["Final Grade"], roles["Current Score"], roles["Lab (%)"]) == ("outcome", "leak", "input")


def test_moodle_totals_are_leaks_if_course_total_is_outcome():
    roles = resolve_roles(SourceTables(make_table(MOODLE)), outcome="Course total (Letter)", at_risk=["F"])
    assert {roles[name] for name in ("Course total (Real)", "Quiz total (Real)")} == {"leak"}
    assert (roles["Oral (Real)"], roles["Quiz: A (Feedback)"]) == ("input", "ignored")
