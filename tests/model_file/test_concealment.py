"""Every route by which a rare cell could reach a model file or a report. Each rare value contains SECRET."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from factories import make_cohort_frame, make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.concealment import compute_digest
from core.dataset.labels.labelling import build_labels
from core.dataset.layout_resolution.resolution import resolve_layout
from core.evaluation.analyses.rfe import _format_feature_label
from core.evaluation.statistics.binning import BinnedColumn
from core.findings import render_messages
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model
from core.modeling.preprocessing.encoder import EncodedFeature
from core.modeling.training.recipes import get_recipe
from core.reports.html.model_reports import render_report
from core.scoring.what_if import find_mutable_features
from core.workflows.scoring.pipeline import score_cohort
from core.workflows.training import pipeline as train_module
from core.workflows.training.analyses import run_default_analyses

SECRET = "Zofia"
RARE_OUTCOME, RARE_UNLABELLED_OUTCOME = f"Dropout, see note on {SECRET}", f"Not yet known, ask {SECRET}"


def make_sources():
    rng, frame = np.random.default_rng(0), make_cohort_frame(900)
    frame["aid"] = rng.choice(["Grant", "Loan"], len(frame))
    # More levels than get a feature each, so that the encoder stores an effect for each.
    frame["school"] = [
        f"School {2 * n + left}"
        for n, left in zip(
            rng.integers(20, size=900), (frame["outcome"] == "Left") & (rng.random(900) < 0.6), strict=True
        )
    ]
    frame.loc[0, "outcome"], frame.loc[1, "outcome"] = RARE_OUTCOME, RARE_UNLABELLED_OUTCOME
    frame.loc[2, "faculty"] = f"Law, {SECRET} transferred"
    frame.loc[3:10, "faculty"] = f"Seminar of {SECRET}"
    frame.loc[11, "aid"] = f"Disability grant for {SECRET}"
    frame.loc[frame.index[frame["outcome"] == "Left"][-8:], "school"] = f"Home school of {SECRET}"
    frame["gpa"] = frame["gpa"].astype(object)
    frame.loc[12, "gpa"] = f"ask {SECRET}"
    # One student whose rows alone outnumber the threshold.
    repeated_rows = frame.iloc[[20] * 12].assign(fees=f"Waived for {SECRET}", work_hours=np.arange(12.0))
    records = pd.DataFrame({"student_id": np.repeat(frame["student_id"], 2), "week": [1, 2] * 900})
    records = records.reset_index(drop=True).assign(result=rng.choice(["Passed", "Failed"], 1800))
    records.loc[0, "result"] = f"Failed, {SECRET} was ill"
    return make_source_tables(pd.concat([frame.drop(20), repeated_rows]), records=[records])


def train_with_rare_codes(sources):
    layout = resolve_layout(sources).layout.copy_with(checkpoint="day:14")
    codes = {f"Seminar of {SECRET}": "Seminar", f"Law, {SECRET} transferred": f"Law, {SECRET} transferred"}
    layout = layout.replace_column("faculty", codes=codes, changeable=True, theme="programme")
    layout = layout.replace_column("school", role="input", kind="category")
    return train_module.train_model(sources, layout, get_recipe())


@pytest.fixture(scope="module")
def sources():
    return make_sources()


@pytest.fixture(scope="module")
def training(sources):
    return train_with_rare_codes(sources)


@pytest.fixture(scope="module")
def unconcealed_model(sources):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train_module, "conceal_rare_values", lambda model, *_: model)
        return train_with_rare_codes(sources).model


def has_secret(value):
    return SECRET.lower() in str(value).lower()


def test_unconcealed_model_contains_secret_in_every_field(training, unconcealed_model):
    layout, encoder = unconcealed_model.card.layout, unconcealed_model.predictor.encoder
    fields = {
        "findings": render_messages(training.warnings),
        "at_risk": layout.outcome.at_risk,
        "open": layout.outcome.open_values,
        "codes": layout.get_column("faculty").codes,
        "protected_codes": layout.get_column("aid").protected_codes,
        "among": [column.matching_values for column in layout.columns],
        "profile": unconcealed_model.card.profiles["faculty"],
        "profile of one student's rows": unconcealed_model.card.profiles["fees"],
        "levels": [feature.level for feature in encoder.features],
        "effects": [feature.effects for feature in encoder.features],
        "stand_ins": encoder.code_replacements,
    }
    assert [name for name, value in fields.items() if not has_secret(value)] == []


def test_model_file_and_reports_quote_no_rare_value(sources, training):
    model = run_default_analyses(sources, training.model, lambda *_: None)
    with zipfile.ZipFile(io.BytesIO(serialize_model(model))) as archive:
        assert not any(has_secret(archive.read(name)) for name in archive.namelist())
    assert not has_secret(render_report("card", model.card, "Model")) and not has_secret(
        render_report("brief", model.card, "Model")
    )
    assert {"rare-outcomes", "unreadable-numbers"} <= {warning.code for warning in model.card.warnings}


def test_concealment_changes_no_score_note_or_label(sources, training, unconcealed_model):
    model = read_model(InputFile("model", serialize_model(training.model)))
    actual, expected = score_cohort(sources, model), score_cohort(sources, unconcealed_model)
    np.testing.assert_array_equal(actual.explanation.risk, expected.explanation.risk)
    assert (list(actual.notes), actual.warnings) == (list(expected.notes), expected.warnings)
    labels = build_labels(build_cohort(sources, model.card.layout))
    assert np.flatnonzero(labels.unlabelled).tolist() == [1]
    assert model.card.layout.get_column("faculty").get_value_name(f"seminar of {SECRET}") == "Seminar"


def test_concealed_outcome_is_at_risk_where_it_is_common(training):
    outcome = training.model.card.layout.outcome
    assert compute_digest(RARE_OUTCOME) in outcome.at_risk
    frame = make_cohort_frame(200).replace({"outcome": {"Left": RARE_OUTCOME}})
    assert build_labels(build_cohort(make_source_tables(frame), training.model.card.layout)).at_risk == [RARE_OUTCOME]


def test_mutable_features_offer_no_digest(training):
    card = training.model.card
    (mutable_feature,) = find_mutable_features(card.layout, card.profiles, {"faculty": "Law"})
    assert mutable_feature.choices == ("arts", "law", "science")


def test_evaluation_names_no_value_of_one_student_with_many_rows(training):
    dataset, column = training.plan.build_dataset(), training.model.card.layout.get_column("fees")
    assert not has_secret(BinnedColumn.from_series(column, dataset.values["fees"], 5, dataset.group_ids).names)
    feature = EncodedFeature(source_column="fees", kind="level", level=f"waived for {SECRET.lower()}")
    assert _format_feature_label(feature, column, dataset) == "Fees: a rare value"


def test_card_report_omits_warnings_stored_as_plain_strings(training):
    card = training.model.card.copy_with(warnings=[f"Fewer than 10 students have the outcome '{RARE_OUTCOME}'."])
    assert has_secret(card.warnings[0])
    assert not has_secret(render_report("card", card, "Model"))
