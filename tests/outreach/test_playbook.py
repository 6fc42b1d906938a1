from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import workspace_factories
from factories import get_simulated_training, make_source_tables
from hypothesis import given
from hypothesis import strategies as st

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.outreach.alerts import AlertRules
from core.outreach.message_templates import MessageTemplate
from core.outreach.playbook import Playbook, get_default_playbook, read_playbook
from core.reports.exports.scores import build_score_table
from core.scoring.band_rule import BandRule
from core.workflows.scoring.pipeline import score_cohort

TOML = get_default_playbook().to_toml()


def test_actions_depend_on_top_reason_theme():
    model = get_simulated_training().model
    risk_list = score_cohort(make_source_tables(workspace_factories.make_current_frame()), model)
    table = build_score_table(risk_list, model.card.classes, get_default_playbook()).assign(
        theme=[themes[:1] for themes in risk_list.themes]
    )
    actions = table.query("band == 'High'").groupby("theme")["actions"].first()
    assert actions[("finance",)].startswith("Mentoring: Set up a payment plan or an emergency grant (Financial Aid)")
    assert actions[("academic",)].startswith("Mentoring: Arrange weekly tutoring and a catch-up plan (Learning Centre)")


@given(st.text(min_size=1).filter(str.strip))
def test_playbook_round_trips_through_toml(office):
    default = get_default_playbook()
    themes = default.themes | {"finance": default.themes["finance"].copy_with(office=f"The {office} office")}
    playbook = default.copy_with(themes=themes, rule=BandRule(by="percent", high=5, medium=10))
    assert read_playbook(InputFile("playbook.toml", playbook.to_toml())) == playbook


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"", "bands"),
        (b"\x89PNG\xff", "not a valid playbook"),
        (TOML.replace(b"Checking in", b"You are at RISK"), "must not mention a score or a risk"),
        (TOML.replace(b"free tutoring", b"your score"), "says 'score'"),
        (TOML.replace(b"{name}", b"{band}"), "not {band}"),
        (TOML.replace(b'office = "Financial Aid"', b'office = " "'), "finance.office"),
        (TOML + b'[rule]\nby = "risk"\nhigh = 20\nmedium = 40\n', "no lower than Medium"),
    ],
)
def test_read_playbook_rejects_invalid_file(data, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_playbook(InputFile("playbook.toml", data))


@given(st.text(min_size=1), st.text())
def test_mailto_escapes_name_and_address(name, contact):
    contact = f"555 0100 · o'neil@example.edu?bcc=x@example.org {contact}"
    email = MessageTemplate().render_email("Hello & welcome", name=name, contact=contact, advisor="Ana", office="Aid")
    link = urlsplit(email.mailto)
    assert unquote(link.path) == "o'neil@example.edu" and not link.fragment
    assert parse_qs(link.query) == {"subject": ["Checking in"], "body": [email.body.replace("\n", "\r\n")]}
    assert email.body == f"Hello {name},\n\nHello & welcome\n\nBest wishes,\nAna"


def test_playbook_without_value_themes_gets_default_actions_at_its_own_office():
    default = get_default_playbook()
    themes = {
        "engagement": default.themes["engagement"].copy_with(office="Vie étudiante"),
        "other": default.themes["other"].copy_with(office="Orientation", message="Bonjour"),
    }
    playbook = default.copy_with(themes=themes)
    dismissal, coursework, general = playbook.get_interventions("High", ["dismissal", "coursework", "finance", "other"])
    assert dismissal.action == default.themes["dismissal"].actions["High"]
    assert (dismissal.office, dismissal.message) == ("Orientation", "Bonjour")
    assert (coursework.office, general.kind) == ("Vie étudiante", "General advising")


def test_playbook_without_alerts_has_default_rules():
    document = get_default_playbook().model_dump(mode="json", exclude={"alert_rules"})
    assert "alerts" not in document
    assert Playbook.model_validate(document).alert_rules == AlertRules()


def test_read_playbook_rejects_empty_missed_work_range():
    with pytest.raises(InputError, match=r"days_overdue \(30\) must not exceed within_days \(28\)"):
        read_playbook(InputFile("playbook.toml", TOML.replace(b"days_overdue = 1", b"days_overdue = 30")))
