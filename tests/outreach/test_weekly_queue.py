from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.outreach.contact_log import ContactEntry, EntryHistory, EntryRevision
from core.outreach.weekly_queue import (
    OpenAlerts,
    QueueCandidate,
    QueueSettings,
    RiskScore,
    build_queue,
    get_queue_reason,
)

WEDNESDAY = date(2026, 10, 14)
HIGH, MEDIUM, LOW = RiskScore(0.6, "High"), RiskScore(0.3, "Medium"), RiskScore(0.05, "Low")


def make_history(days_ago, score=HIGH, kind="contact", result="Reached", due_in_days=None, **overrides):
    day = WEDNESDAY - timedelta(days_ago)
    entry = ContactEntry(
        kind,
        day,
        "Email",
        result,
        due_date=None if due_in_days is None else WEDNESDAY + timedelta(due_in_days),
        **overrides,
    )
    return EntryHistory(1, "a", score.risk, score.band, (EntryRevision(datetime.min, "ana", entry),))


@pytest.mark.parametrize(
    ("score", "previous_scores", "log", "expected_reason"),
    [
        (HIGH, None, [], "Not yet contacted"),
        (HIGH, {"a": HIGH}, [], "Not yet contacted"),
        (HIGH, {"a": MEDIUM}, [], "Newly High"),
        (HIGH, {}, [], "Newly High"),
        (HIGH, {"a": RiskScore(0.5, "High")}, [], "Worsened"),
        (LOW, None, [], None),
        (HIGH, None, [make_history(13)], None),
        (HIGH, None, [make_history(14)], "Due another contact"),
        (HIGH, None, [make_history(6, result="No reply yet")], None),
        (HIGH, None, [make_history(7, result="No reply yet")], "No reply yet"),
        (HIGH, None, [make_history(1, is_retracted=True)], "Not yet contacted"),
        (HIGH, None, [make_history(3, RiskScore(0.5, "High"))], "Worsened"),
        (HIGH, None, [make_history(3, MEDIUM)], "Newly High"),
        (HIGH, None, [make_history(3, RiskScore(0.58, "Medium"))], None),
        (LOW, None, [make_history(3, due_in_days=0)], "Follow-up due"),
        (HIGH, None, [make_history(20, due_in_days=1)], None),
        (HIGH, None, [make_history(20, due_in_days=160)], None),
        (HIGH, None, [make_history(20, due_in_days=1800)], "Due another contact"),
        (HIGH, None, [make_history(13, due_in_days=1800)], None),
        (HIGH, None, [make_history(30, due_in_days=1800), make_history(8, result="No reply yet")], "No reply yet"),
        (HIGH, None, [make_history(9, due_in_days=-2), make_history(1)], None),
        (HIGH, None, [make_history(9, due_in_days=-2), make_history(5, result="No reply yet")], "Follow-up due"),
        (HIGH, None, [make_history(9, due_in_days=-2), make_history(1, kind="snooze", due_in_days=3)], None),
        (HIGH, None, [make_history(9, kind="snooze", due_in_days=0)], "Not yet contacted"),
        (HIGH, None, [make_history(1, kind="disagreement", band="Low")], None),
        (HIGH, None, [make_history(9, MEDIUM, kind="disagreement", band="Low")], "Not yet contacted"),
        (LOW, None, [make_history(1, LOW, kind="disagreement", band="High")], "Raised to High"),
        (LOW, None, [make_history(3, LOW), make_history(1, LOW, kind="disagreement", band="High")], "Raised to High"),
        (LOW, None, [make_history(3, LOW, kind="disagreement", band="High"), make_history(1, LOW)], None),
        (
            LOW,
            None,
            [make_history(3, kind="snooze", due_in_days=9), make_history(1, LOW, kind="disagreement", band="High")],
            "Raised to High",
        ),
    ],
)
def test_queue_membership_and_reason(score, previous_scores, log, expected_reason):
    items = build_queue([QueueCandidate("a", score, log)], QueueSettings(), 20, WEDNESDAY).items
    assert [get_queue_reason(item, previous_scores, QueueSettings()) for item in items] == (
        [expected_reason] if expected_reason else []
    )


def test_build_queue_counts_contacts_against_capacity_and_keeps_follow_ups():
    contacted = [QueueCandidate("monday", HIGH, [make_history(2)]), QueueCandidate("sunday", HIGH, [make_history(3)])]
    due = QueueCandidate("due", LOW, [make_history(9, due_in_days=0)])
    uncontacted = [QueueCandidate("medium", MEDIUM), QueueCandidate("high", HIGH)]

    def get_queue_keys(capacity, extra_capacity=0):
        return [
            item.student_key
            for item in build_queue(
                [*contacted, due, *uncontacted], QueueSettings(), capacity, WEDNESDAY, extra_capacity
            ).items
        ]

    assert (get_queue_keys(1), get_queue_keys(3), get_queue_keys(3, extra_capacity=1)) == (
        ["due"],
        ["high", "due"],
        ["high", "medium", "due"],
    )


@given(st.lists(st.tuples(st.floats(0, 1), st.none() | st.integers(0, 30)), max_size=40), st.integers(1, 25))
def test_build_queue_selects_highest_risks_and_counts_every_student(students, capacity):
    candidates = []
    for number, (risk, days_ago) in enumerate(students):
        score = RiskScore(risk, "High" if risk > 0.5 else "Medium")
        candidates.append(
            QueueCandidate(str(number), score, [] if days_ago is None else [make_history(days_ago, score)])
        )
    plan = build_queue(candidates, QueueSettings(), capacity, WEDNESDAY)
    eligible_risks = sorted((risk for risk, days_ago in students if days_ago is None or days_ago >= 14), reverse=True)
    assert plan.contacted_count == sum(days_ago in (0, 1, 2) for _, days_ago in students)
    assert [item.score.risk for item in plan.items] == eligible_risks[: max(0, capacity - plan.contacted_count)]
    assert len(plan.items) + plan.waiting_count + plan.deferred_count == len(students)


def test_build_queue_puts_dismissed_students_last_in_their_band():
    scores = {"dismissed": RiskScore(0.95, "High", is_dismissed=True), "high": HIGH, "medium": MEDIUM}
    plan = build_queue([QueueCandidate(*item) for item in scores.items()], QueueSettings(), 3, WEDNESDAY)
    assert [item.student_key for item in plan.items] == ["high", "dismissed", "medium"]


def list_queue_keys(candidates, capacity, extra_capacity=0):
    plan = build_queue(candidates, QueueSettings(), capacity, WEDNESDAY, extra_capacity)
    return [item.student_key for item in plan.items]


def test_raised_student_precedes_higher_risks_before_and_after_a_contact():
    high = [QueueCandidate(f"high{number}", HIGH) for number in range(5)]
    raise_entry = make_history(30, LOW, kind="disagreement", band="High")
    assert list_queue_keys([*high, QueueCandidate("raised", LOW, [raise_entry])], 2) == ["raised", "high0"]
    contacted = QueueCandidate("raised", LOW, [raise_entry, make_history(14, LOW)])
    assert list_queue_keys([*high, contacted], 2) == ["raised", "high0"]


def test_requests_and_alerts_enter_a_full_week():
    candidates = [
        QueueCandidate("contacted", HIGH, [make_history(1)]),
        QueueCandidate("high", HIGH),
        QueueCandidate("raised", LOW, [make_history(0, LOW, kind="disagreement", band="High")]),
        QueueCandidate("rule", LOW, alerts=OpenAlerts(0)),
        QueueCandidate("instructor", LOW, alerts=OpenAlerts(0, has_instructor_alert=True)),
    ]
    assert list_queue_keys(candidates, 1) == ["instructor", "raised", "rule"]


def test_rule_alerts_displace_medium_but_not_high_students():
    candidates = [QueueCandidate("high", HIGH), QueueCandidate("medium", MEDIUM)]
    candidates += [QueueCandidate(f"alert{number}", LOW, alerts=OpenAlerts(0)) for number in range(3)]
    assert list_queue_keys(candidates, 2) == ["high", "alert0", "alert1"]
    assert list_queue_keys(candidates, 2, extra_capacity=2) == ["high", "alert0", "alert1", "alert2"]


@pytest.mark.parametrize(("last_entry_id", "expected_keys"), [(1, ["a"]), (0, [])])
def test_snooze_defers_only_earlier_alerts(last_entry_id, expected_keys):
    snooze = make_history(1, kind="snooze", due_in_days=5)
    assert list_queue_keys([QueueCandidate("a", LOW, [snooze], OpenAlerts(last_entry_id))], 5) == expected_keys
