import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import insert

from core.errors import InputError
from core.outreach.message_templates import MessageTemplate
from core.outreach.placeholders import find_invalid_placeholder, repair_template
from core.outreach.playbook import Playbook, get_default_playbook, validate_playbook
from core.workspace.database.schema import playbooks
from core.workspace.permissions import Permission
from core.workspace.repositories.playbooks import load_playbook, save_playbook

MALFORMED = ["{first name}", "{ name }", "{{name}}", "{name", "name}", "{course-code}", "{name!r}", "{"]


def build_playbook_data(message):
    data = get_default_playbook().model_dump(mode="json")
    data["themes"]["finance"]["message"] = message
    return data


@pytest.mark.parametrize("placeholder", MALFORMED)
def test_invalid_placeholder_is_rejected_on_saving(session, placeholder):
    data = build_playbook_data(f"Dear {placeholder} and {{advisor}}")
    for save in (lambda: validate_playbook(data), lambda: save_playbook(session, Playbook.model_validate(data))):
        with pytest.raises(InputError, match=r"themes\.finance\.message") as raised:
            save()
        assert f"'{placeholder}'" in str(raised.value)
    assert load_playbook(session) == get_default_playbook()


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("Dear {first name}, see {{ office }}.", "Dear Sam, see Aid."),
        ("Ask {advisor name}, {name.", "Ask Ana, Sam."),
        ("We can help. Book at {booking link}. Thanks, {name}.", "We can help. Thanks, Sam."),
    ],
)
def test_stored_invalid_placeholder_loads_and_is_not_sent(session, template, expected):
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(insert(playbooks).values(created_by="0.2.0", playbook=build_playbook_data(template)))
    playbook = load_playbook(session)
    message = playbook.themes["finance"].message
    email = playbook.message_template.render_email(message, name="Sam", contact="", advisor="Ana", office="Aid")
    assert message == template and email.body.split("\n\n")[1] == expected


def test_unusable_subject_and_greeting_fall_back_to_defaults():
    template = MessageTemplate(subject="About {course code}", greeting="Hi {nick name},")
    email = template.render_email("Text", name="{office}", contact="", advisor="Ana", office="Aid")
    assert (email.subject, email.body) == ("Checking in", "Hello {office},\n\nText\n\nBest wishes,\nAna")


@given(st.lists(st.sampled_from(["{", "}", "name", "{name}", "x", " ", ".", "\n", "!"])).map("".join))
def test_repaired_template_has_no_stray_brace(template):
    repaired = repair_template(template)
    assert find_invalid_placeholder(repaired) is None and not {"{", "}"} & set(repaired.replace("{name}", ""))
