"""Layout corrections and scoring jobs, for the tests of stored results."""

import workspace_factories

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.jobs.handlers import handle_request
from core.jobs.requests import ScoreRequest
from core.workspace.repositories.cohorts import get_cohort, load_sources, update_cohort
from core.workspace.repositories.risk_lists.reader import list_risk_lists


def make_two_advisor_frame():
    return workspace_factories.make_current_frame().assign(second_staff_member="Tess T.")


def change_layout(session, change, cohort_id=1):
    cohort = get_cohort(session, cohort_id)
    layout = change(cohort.layout)
    update_cohort(
        session, cohort_id, cohort.name, layout, build_labels(build_cohort(load_sources(session, cohort_id), layout))
    )


def change_advisor_column(session, cohort_id=1):
    def swap_roles(layout):
        return layout.replace_column("advisor", role="ignored").replace_column("second_staff_member", role="advisor")

    change_layout(session, swap_roles, cohort_id)


def run_scoring_job(session, cohort_id=1, model_id=1):
    """Score in this process, and return the new list's id."""
    handle_request(session, ScoreRequest(cohort_id=cohort_id, model_id=model_id), lambda *_: None)()
    return list_risk_lists(session)[0].id
