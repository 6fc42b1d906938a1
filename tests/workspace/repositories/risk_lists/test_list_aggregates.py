import pandas as pd
from workspace_factories import list_students, log_contact, make_current_frame, publish_frame, set_high_risk_values

from core.workflows.overview.current_lists import load_overview
from core.workspace.repositories.outreach_statistics import compute_outreach_statistics
from core.workspace.repositories.publications import read_primary_rows
from core.workspace.repositories.students.erasure import erase_student


def test_student_on_two_lists_counts_once(session):
    frame = make_current_frame()
    publications = [
        publish_frame(session, frame[:200]),
        publish_frame(session, set_high_risk_values(frame, range(150, 160))[150:], list_name="Evening"),
    ]
    rows = pd.concat(read_primary_rows(session, publication.list_id) for publication in publications)
    high_count = rows["student_key"][rows["band"] == "High"].nunique()
    assert max(item.band_counts["High"] for item in publications) < high_count < (rows["band"] == "High").sum()
    log_contact(session, list_students(session)[0])
    overview = load_overview(session)
    assert overview.headline == f"{high_count} of 300 students are at high risk"
    expected = 300 - rows.drop_duplicates("student_key")["risk"].sum()
    assert overview.panels[0].answer.startswith(f"About {expected:.0f} of 300 students")
    assert compute_outreach_statistics(session).high_count == high_count
    assert f"1 of {high_count} High students" in overview.panels[3].answer


def test_erased_student_leaves_the_forecast(session):
    publish_frame(session)
    assert "of 300 students" in load_overview(session).panels[0].answer
    erase_student(session, list_students(session)[0].student_id)
    overview = load_overview(session)
    assert "of 299 students" in overview.panels[0].answer and "of 299 students" in overview.headline
