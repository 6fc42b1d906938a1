from datetime import date

from core.outreach.contact_log import CONTACT_LABELS, ContactEntry, ContactMethod, ContactResult


def test_stored_contact_values_are_unchanged():
    assert set(ContactMethod) >= {"Email", "Phone", "Text", "In person", "Video call"}
    assert set(ContactResult) >= {"Reached", "Meeting booked", "Declined help", "No reply yet"}
    assert set(CONTACT_LABELS) == {*ContactMethod, *ContactResult}


def test_rewording_label_changes_only_summary(monkeypatch):
    monkeypatch.setitem(CONTACT_LABELS, ContactResult.NO_REPLY, "Awaiting an answer")
    entry = ContactEntry("contact", date.today(), "Email", "No reply yet").validate(date.today(), is_new=True)
    assert (entry.summary, entry.reached) == ("Email, awaiting an answer", False)
