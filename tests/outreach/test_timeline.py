from datetime import date, datetime, timedelta

from core.outreach.contact_log import ContactEntry, EntryHistory, EntryRevision
from core.outreach.timeline import RiskChange, build_timeline


def test_build_timeline_orders_events_and_omits_small_risk_changes():
    days = [date(2026, 10, 1) + timedelta(weeks=index) for index in range(5)]
    risks = zip(days, (0.2, 0.26, 0.32, 0.33, 0.34), ("Low", "Low", "Low", "Medium", "Medium"), strict=True)
    revision = EntryRevision(datetime(2026, 11, 1), "Ana", ContactEntry("contact", days[2], "Email", "Reached"))
    contact = EntryHistory(1, "id:1", 0.32, "Low", (revision,))
    assert [event.subject for event in build_timeline([*risks], [], [contact], [])] == [
        RiskChange(0.33, "Medium", 0.32),
        contact,
        RiskChange(0.32, "Low", 0.2),
        RiskChange(0.2, "Low", None),
    ]
