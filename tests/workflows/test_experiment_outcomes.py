"""An experiment's outcome is that of its own list and horizon, whatever the layout of a later upload."""

from datetime import date

import numpy as np
import pytest
from campaign_factories import create_campaign, get_arm_ids, publish_real_frame
from rolling_factories import cut_term_export, make_term_sources, train_term_model
from snapshot_factories import TERMS, get_term_indices, resolve_term_export
from workspace_factories import make_current_frame, publish_frame

from core.dataset.as_of import AsOf
from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.outreach.campaigns.outcomes import OutcomeDefinition
from core.outreach.campaigns.results import ExperimentStatus
from core.workflows.advising.campaigns import delete_campaign
from core.workflows.publishing.publish import publish_files
from core.workspace.repositories.campaigns.experiments import list_experiments
from core.workspace.repositories.campaigns.messages import enqueue_campaign_messages, preview_messages
from core.workspace.repositories.campaigns.reader import list_campaigns
from core.workspace.repositories.cohorts import add_cohort


def upload_export(session, term, **options):
    sources, layout = resolve_term_export(*cut_term_export(term)[:3], **options)
    add_cohort(session, term, sources, layout, build_labels(build_cohort(sources, layout)))


def find_retained_ids(term):
    _, degrees, _, enrolled_ids = cut_term_export(term)
    return {student_id.casefold() for student_id in (*enrolled_ids, *degrees["student_id"])}


def test_rolling_experiment_uses_horizon_from_its_own_term(session):
    model_file = InputFile("model.staycourse", serialize_model(train_term_model()))
    publish_files(session, make_term_sources("Spring 2020"), [model_file], AsOf(date.today()))
    campaign_id = create_campaign(session, treatment_count=95, seed=0)
    upload_export(session, "Fall 2020")
    assert list_experiments(session)[0].result.known_count == 0
    # This layout has another horizon and checkpoint, and its records run past the experiment's horizon.
    upload_export(session, "Fall 2021", enrolled_after=2, checkpoint="term:2")
    (experiment,) = list_experiments(session)
    assert (experiment.result.status, experiment.result.known_count) == (
        ExperimentStatus.ESTIMATED,
        experiment.student_count,
    )
    retained_ids = find_retained_ids("Spring 2021")
    expected = [
        sum(student_id.casefold() not in retained_ids for student_id in get_arm_ids(session, campaign_id, arm))
        for arm in ("treatment", "control")
    ]
    assert [experiment.result.treatment_at_risk_count, experiment.result.control_at_risk_count] == expected


def test_fixed_retention_counts_from_first_term():
    students, degrees, records, _ = cut_term_export("Fall 2021")
    layout = resolve_term_export(students, degrees, records, checkpoint="term:1")[1]
    definition = OutcomeDefinition.from_layout(layout, ("Left", "Stayed"), ("Left",))
    cohort = definition.build_cohort(*resolve_term_export(students, degrees, records))
    first_terms = students["student_id"].map(records.groupby("student_id")["term"].first()).to_numpy()
    rows, pending_rows = (np.flatnonzero(first_terms == term) for term in ("Fall 2019", "Fall 2021"))
    expected = ~students["student_id"].iloc[rows].str.casefold().isin(find_retained_ids("Fall 2020"))
    assert definition.read_outcomes(cohort, rows, np.ones(len(rows), int)).tolist() == expected.tolist()
    assert np.isnan(definition.read_outcomes(cohort, pending_rows, np.ones(len(pending_rows), int))).all()


def test_next_term_gpa_counts_leavers_as_at_risk():
    students, degrees, records, enrolled_ids = cut_term_export("Fall 2020")
    rows = np.flatnonzero(students["student_id"].isin(enrolled_ids))
    ids = students["student_id"].iloc[rows]
    first_terms = ids.map(records.groupby("student_id")["term"].first())
    stages = TERMS.index("Fall 2020") - get_term_indices(first_terms) + 1

    def read_outcomes(records):
        sources, layout = resolve_term_export(students, degrees, records, enrolled_after=None, next_term_gpa=True)
        classes = tuple(build_labels(build_cohort(sources, layout)).classes)
        definition = OutcomeDefinition.from_layout(layout, classes, ("below 2",))
        return definition.read_outcomes(definition.build_cohort(sources, layout), rows, stages)

    assert np.isnan(read_outcomes(records)).all()
    later_records = cut_term_export("Spring 2021")[2]
    later_records = later_records[later_records["student_id"].isin(students["student_id"])]
    gpas = ids.map(later_records[later_records["term"] == "Spring 2021"].set_index("student_id")["term_gpa"])
    assert gpas.isna().any() and read_outcomes(later_records).tolist() == (gpas.isna() | (gpas < 2)).tolist()


def test_simulated_campaign_sends_nothing_and_is_hidden_by_real_list(session):
    publish_frame(session)
    delete_campaign(session, create_campaign(session, treatment_count=100))
    campaign_id = create_campaign(session, treatment_count=100)
    digest = preview_messages(session, campaign_id, "me@example.edu").digest
    with pytest.raises(InputError, match="simulated"):
        enqueue_campaign_messages(session, campaign_id, digest, "me@example.edu")
    publish_real_frame(session, make_current_frame()[1:])
    assert list_campaigns(session) == list_experiments(session) == []
