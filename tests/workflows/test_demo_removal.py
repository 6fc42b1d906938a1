import pytest
from factories import get_simulated_training, make_source_tables
from workspace_factories import make_current_frame

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.errors import InputError
from core.workflows.demo.removal import remove_demo
from core.workspace.repositories.cohorts import add_cohort, delete_cohort, list_cohorts


def add_simulated_cohort(session, frame):
    sources, layout = make_source_tables(frame.assign(outcome="")), get_simulated_training().model.card.layout
    return add_cohort(session, "Current", sources, layout, build_labels(build_cohort(sources, layout)))


def test_removal_rejects_simulated_cohort_with_real_addresses(session):
    frame = make_current_frame()
    add_simulated_cohort(session, frame.iloc[:100])
    real_frame = frame.iloc[100:].assign(email=frame["email"].str.replace("example.edu", "college.test"))
    cohort_id = add_simulated_cohort(session, real_frame)
    with pytest.raises(InputError, match=f"cohort {cohort_id} is labelled as simulated"):
        remove_demo(session)
    assert len(list_cohorts(session)) == 2
    delete_cohort(session, cohort_id)
    remove_demo(session)
    assert list_cohorts(session) == []
