"""The publication gate: what it refuses, what it passes, and how a finding is accepted."""

import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pytest
from factories import get_simulated_dataset, get_simulated_training, make_source_tables, train_test_model
from workspace_factories import (
    ANA,
    DEAN,
    create_accounts,
    get_model_file,
    get_past_date,
    make_current_frame,
    publish_frame,
    set_high_risk_values,
    sign_in_as,
)

from core.dataset.as_of import AsOf
from core.dataset.layout.schema import ColumnSpec
from core.errors import InputError
from core.findings import Finding, Severity
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.model_file.archive import serialize_model
from core.outreach.playbook import get_default_playbook
from core.scoring.band_rule import BandRule
from core.workflows.publishing.gate import PublicationBlockedError
from core.workflows.publishing.publish import publish_files, publish_list
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import list_cohorts
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.publications import get_current_publication, list_notices, withdraw_publication

ROW_COUNT = 80


def make_frame(start=0, stop=ROW_COUNT, **columns):
    return make_current_frame()[start:stop].assign(**columns)


@contextmanager
def expect_refusal(*codes):
    with pytest.raises(PublicationBlockedError) as error_info:
        yield
    assert {finding.code for finding in error_info.value.blocking} == set(codes)


def test_refusal_stores_nothing_and_acceptance_is_audited(session):
    first = publish_frame(session, make_frame())
    damaged = make_frame(stop=40, advisor="")
    with expect_refusal("students-vanished", "advisors-missing"):
        publish_frame(session, damaged)
    with expect_refusal("advisors-missing"):
        publish_frame(session, damaged, accept=["students-vanished"])
    with pytest.raises(InputError, match="Unknown finding code 'vanished'"):
        publish_frame(session, make_frame(1), accept=["vanished"])
    assert get_current_publication(session) == first and len(list_cohorts(session)) == 1
    assert read_audit_log(session, actions=("accepted",)).empty

    publish_frame(session, damaged, accept=["students-vanished", "advisors-missing", "file-truncated"])
    details = " ".join(read_audit_log(session, actions=("accepted",))["what"])
    assert "students-vanished" in details and "advisors-missing" in details and "file-truncated" not in details
    restored = publish_frame(session, make_frame())
    assert restored.student_count == ROW_COUNT and list_notices(session, restored.list_id) == []


def test_list_notices_are_redacted_for_every_role(session):
    create_accounts(session)
    frame = make_current_frame().assign(commute_minutes=lambda rows: rows["commute_minutes"] + 25)
    frame.loc[:1, "student_id"] = ["2.02601E+11", "2.02602E+11"]
    list_id = publish_frame(session, frame, accept=["ids-damaged"]).list_id
    for email in (ANA, DEAN):
        accepted, drift = list_notices(sign_in_as(session, email), list_id)
        assert (accepted.code, drift.code) == ("ids-damaged", "input-drift")
        assert "under 10" in str(accepted) and "E+11" not in str(accepted)
    assert not read_audit_log(session, actions=("accepted",))["what"].str.contains("2.0260").any()


@pytest.mark.parametrize(
    ("current", "update", "codes"),
    [
        pytest.param({}, {"start": 16, "stop": 90}, (), id="a fifth vanish"),
        pytest.param({}, {"start": 17}, ("students-vanished",), id="over a fifth vanish"),
        pytest.param({}, {"outcome": ["Left"] * 12 + ["Stayed"] * 28 + [""] * 40}, (), id="known outcomes"),
        pytest.param({}, {"start": 80, "stop": 160}, ("students-vanished",), id="other students of the intake"),
        pytest.param({"intake": "Fall 2024"}, {"start": 80, "stop": 160}, (), id="new intake"),
        pytest.param({}, {"start": 80, "stop": 160, "intake": "Fall 2023"}, ("students-vanished",), id="old intake"),
        pytest.param(
            {"intake": "Fall 2024"},
            {"student_id": lambda rows: "U" + rows["student_id"]},
            ("students-vanished",),
            id="changed ids",
        ),
        pytest.param(
            {"intake": ["Fall 2024"] * 40 + ["Fall 2025"] * 40},
            {"start": 40, "intake": "Fall 2025"},
            ("students-vanished",),
            id="one intake filtered out",
        ),
        pytest.param({"Kursende": ["2020-06-30"] * 40 + ["2060-06-30"] * 40}, {"start": 40}, (), id="finished course"),
        pytest.param({"end_date": "2020-06-30"}, {"start": 40}, ("students-vanished",), id="every end date passed"),
        pytest.param({}, {"advisor": ["Ana A."] * 10 + ["N/A"] * 70}, ("advisors-missing",), id="few advisors"),
        pytest.param({"advisor": ""}, {"start": 1, "advisor": ""}, (), id="never any advisor"),
        pytest.param({}, {"student_id": lambda rows: rows["student_id"].astype(int)}, ("ids-leading-zeros",), id="0s"),
    ],
)
def test_gate_compares_update_with_current_list(session, current, update, codes):
    publish_frame(session, make_frame(**current))
    if codes:
        with expect_refusal(*codes):
            publish_frame(session, make_frame(**update))
    else:
        assert publish_frame(session, make_frame(**update)) == get_current_publication(session)


def test_unpadded_ids_are_accepted_once(session):
    frame = make_frame(student_id=lambda rows: rows["student_id"].astype(int))
    with expect_refusal("ids-leading-zeros"):
        publish_frame(session, frame)
    publish_frame(session, frame, accept=["ids-leading-zeros"])
    assert publish_frame(session, frame[1:]).student_count == ROW_COUNT - 1


def test_gate_refuses_truncated_file_and_any_other_blocking_finding(session):
    sources = read_sources(InputFile("cut.csv", make_frame().to_csv(index=False).encode()[:-30]))
    notes = (*sources.cohort.notes, Finding("other-check", Severity.BLOCKING, t"Text."))
    arguments = (replace(sources, cohort=replace(sources.cohort, notes=notes)), [get_model_file()], AsOf(date.today()))
    with expect_refusal("file-truncated", "other-check"):
        publish_files(session, *arguments)
    assert len(publish_files(session, *arguments, accept=["file-truncated", "other-check"]).report.blocking) == 2


@pytest.mark.parametrize(
    "rule", [None, BandRule(by="percent", high=10, medium=20), BandRule(by="count", high=999, medium=0)]
)
def test_gate_checks_risks_whatever_the_band_rule(session, rule):
    save_playbook(session, get_default_playbook().copy_with(rule=rule))
    with expect_refusal("single-band"):
        publish_frame(session, set_high_risk_values(make_frame(), slice(None)))
    with expect_refusal("band-shares-shifted"):
        publish_frame(session, set_high_risk_values(make_frame(), range(40)))
    assert publish_frame(session, make_frame()).student_count == ROW_COUNT


def test_small_list_is_not_judged_by_band_shares(session):
    assert publish_frame(session, set_high_risk_values(make_frame(stop=12), range(3))).band_counts["High"] >= 3


@cache
def get_records_model_file():
    dataset = get_simulated_dataset()
    past = dataset.past[:500].filter(regex="^(?!term1_)")
    model = train_test_model(past, records=[dataset.records], checkpoint="term:1").model
    return InputFile("records", serialize_model(model))


def test_gate_refuses_records_that_omit_many_students(session):
    frame, records = make_current_frame().filter(regex="^(?!term1_)"), get_simulated_dataset().records

    def publish_without_records(student_count):
        partial_records = records[~records["student_id"].isin(frame["student_id"][:student_count])]
        sources = make_source_tables(frame, records=[partial_records])
        return publish_files(session, sources, [get_records_model_file()], AsOf(date.today()))

    with pytest.raises(PublicationBlockedError, match=r"\[records-missing\] 90 of 300 students"):
        publish_without_records(90)
    assert publish_without_records(9).report.blocking == []


@cache
def get_dated_model_file():
    model = get_simulated_training().model
    columns = [*model.card.layout.columns, ColumnSpec(name="began", kind="date", role="ignored")]
    layout = model.card.layout.copy_with(columns=columns, start=["began"])
    return InputFile("dated", serialize_model(replace(model, card=model.card.copy_with(layout=layout))))


def publish_two_intakes(session, recent_count, recent_days, checkpoint=None):
    began = [get_past_date(recent_days)] * recent_count + [get_past_date(300)] * (ROW_COUNT - recent_count)
    sources = make_source_tables(make_frame(began=began))
    return publish_files(session, sources, [get_dated_model_file()], AsOf(date.today(), checkpoint))


@pytest.mark.parametrize(("recent_count", "checkpoint"), [(20, None), (60, None), (60, "term:1")])
def test_publish_holds_back_students_before_checkpoint(session, recent_count, checkpoint):
    result = publish_two_intakes(session, recent_count, 3, checkpoint)
    assert result.publication.student_count == ROW_COUNT - recent_count
    (notice,) = list_notices(session, result.publication.list_id)
    assert f"Students held back: {recent_count}." in str(notice)


def test_earlier_export_date_blocks_list_scored_at_upload(session):
    publication = publish_two_intakes(session, 20, 130).publication
    withdraw_publication(session, publication.id)
    with expect_refusal("checkpoint-not-reached"):
        publish_list(session, publication.list_id, get_past_date(100))
    assert publish_list(session, publication.list_id, get_past_date(5)).publication.student_count == ROW_COUNT


def test_publish_command_reports_codes(cli, tmp_path):
    (tmp_path / "model").write_bytes(get_model_file().data)
    frame = make_frame(student_id=np.resize(["2.02601E+11", "2.02607E+11"], ROW_COUNT))
    frame.to_csv(tmp_path / "current.csv", index=False)
    arguments = ("publish", tmp_path / "current.csv", "--model", tmp_path / "model", "--json")
    result = cli(*arguments)
    summary = json.loads(result.stdout)
    assert result.exit_code == 2 and "--accept ids-damaged" in result.stderr
    assert (summary["status"], [finding["code"] for finding in summary["blocking"]]) == ("refused", ["ids-damaged"])
    assert ["share their id" in warning for warning in summary["warnings"]] == [True]
    published = cli(*arguments, "--accept", "ids-damaged").json
    assert (published["accepted"], published["warnings"]) == (summary["blocking"], summary["warnings"])
