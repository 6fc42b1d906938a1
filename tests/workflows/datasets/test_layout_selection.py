import pytest
from factories import make_cohort_frame, make_input_file

from core.workflows.datasets.draft_files import DraftFiles
from core.workflows.datasets.upload_state import UploadState


def open_upload(session, frame):
    return UploadState().with_files(session, DraftFiles().add_file("cohort", make_input_file(frame))).draft


def make_coded_cohort(seed):
    frame = make_cohort_frame(seed=seed)
    return frame.drop(columns="outcome").assign(kept=(frame["outcome"] == "Stayed").astype(int))


def test_past_file_keeps_training_outcome_after_current_export(session):
    past = open_upload(session, make_coded_cohort(1)).with_outcome_column("kept").with_outcome_values(at_risk=["0"])
    past.save(session, "Past")
    current = open_upload(session, make_coded_cohort(2).drop(columns="kept"))
    current.with_column_edits({"faculty": {"role": "advisor"}}).save(session, "Current")
    assert open_upload(session, make_coded_cohort(3)).layout == past.layout
    assert (
        open_upload(session, make_coded_cohort(4).drop(columns="kept")).layout.get_column("faculty").role == "advisor"
    )


@pytest.mark.parametrize("has_training_cohort", [True, False])
def test_past_stayers_are_not_open_after_current_export(session, has_training_cohort):
    classes = ("Dropout", "Enrolled")
    if has_training_cohort:
        open_upload(session, make_cohort_frame(classes=classes)).save(session, "Past")
    current = make_cohort_frame(seed=1).assign(outcome="Enrolled")
    open_upload(session, current).with_outcome_values(open_values=["Enrolled"]).save(session, "Current")
    labels = open_upload(session, make_cohort_frame(classes=classes, seed=2)).validation.labels
    assert (len(labels.labelled_rows), labels.at_risk) == (600, ["Dropout"])
    assert open_upload(session, current).is_all_current
