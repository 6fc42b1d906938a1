"""What the simulated staff do after a list is published. Each action goes through the workflow that screens use."""

import uuid
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from ...outreach.alerts import InstructorReason
from ...outreach.campaigns.message import CampaignText
from ...outreach.contact_log import ContactEntry, ContactMethod, ContactResult
from ...outreach.playbook import Playbook
from ...outreach.referrals import ReferralStatus
from ...scoring.scored_student import ScoredStudent
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.alerts.instructors import load_roster
from ...workspace.repositories.campaigns.members import log_campaign_contacts
from ...workspace.repositories.campaigns.writer import CampaignAudience, preview_audience, start_campaign
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.publications import Publication
from ...workspace.repositories.risk_lists.reader import StudentFilter
from ...workspace.repositories.simulated_data import (
    backdate_campaign,
    backdate_instructor_alerts,
    backdate_referrals,
    select_last_referral_id,
    select_later_referrals,
)
from ...workspace.repositories.weekly_queue import build_weekly_queue
from ..advising.alerts import raise_alert
from ..advising.contact_log import log_entry
from ..advising.referrals import add_reply, mark_replies_read
from .calendar import CURRENT_LIST_AGE
from .staff import DEMO_ADMINISTRATOR, INSTRUCTOR_COURSE, build_actor, list_staff, use_actor


class _Conversation(NamedTuple):
    note: str
    referral_message: str
    reply: str


_GENERAL_CONVERSATION = _Conversation(
    "Talked through the term and agreed a plan for the next one.",
    "Could you review their plan for next term with them?",
    "We met and agreed next term's courses.",
)
_CONVERSATIONS = {
    "academic": _Conversation(
        "Fell behind after the midterm. Willing to try tutoring.",
        "Could you offer weekly tutoring from the start of term?",
        "Booked into weekly tutoring on Tuesdays.",
    ),
    "probation": _Conversation(
        "Went over what probation means. Wants to stay, and will retake the failed course.",
        "Could you agree a plan to regain good standing?",
        "Recovery plan signed, with a check-in every two weeks.",
    ),
    "finance": _Conversation(
        "Worried about the overdue balance, and did not know about payment plans.",
        "Could you go over a payment plan or an emergency grant?",
        "A payment plan is in place, and the hold is lifted.",
    ),
    "workload": _Conversation(
        "Shifts at work clash with two courses. Considering a lighter load.",
        "Could you help plan a lighter timetable?",
        "Moved to three courses next term.",
    ),
    "engagement": _Conversation(
        "Has missed many classes and knows few people here. Open to a peer mentor.",
        "Could you pair them with a peer mentor?",
        "Paired with a third-year mentor. They have met once.",
    ),
    "programme": _Conversation(
        "Unsure about the programme, and asked about switching.",
        "Could you talk through routes to switch?",
        "Went over two options. They will decide before registration.",
    ),
}
_INSTRUCTOR_NOTES = {
    InstructorReason.ATTENDANCE: "Has not been to a lab since week 9.",
    InstructorReason.LOW_MARKS: "Struggled with the final, and may need to retake.",
    InstructorReason.WELLBEING: "Seemed exhausted in the last weeks of term.",
}
_RESULT_SHARES = {
    ContactResult.REACHED: 0.45,
    ContactResult.MEETING_BOOKED: 0.3,
    ContactResult.DECLINED_HELP: 0.05,
    ContactResult.NO_REPLY: 0.2,
}
_INSTRUCTOR_ALERT_COUNT = 9
_CURRENT_CONTACT_SHARE, _PAST_CONTACT_SHARE = 0.8, 0.25
_REFERRAL_SHARE, _REPLY_SHARE, _READ_SHARE = 0.25, 0.7, 0.8


def simulate_instructor_alerts(session: WorkspaceSession, publication: Publication, keys_by_risk: list[str]) -> None:
    """Raise alerts about students of `INSTRUCTOR_COURSE` who are early in `keys_by_risk`, dated as `publication`."""
    reasons = list(_INSTRUCTOR_NOTES)
    with session.transaction(Permission.EDIT_DATA) as connection:
        (instructor,) = list_staff(session, "instructor")
        with use_actor(session, build_actor(instructor, "instructor")):
            roster_keys = {student.student_key for student in load_roster(session, INSTRUCTOR_COURSE).students}
            keys = [key for key in keys_by_risk if key in roster_keys][::3][:_INSTRUCTOR_ALERT_COUNT]
            for index, key in enumerate(keys):
                reason = reasons[index % len(reasons)]
                raise_alert(session, INSTRUCTOR_COURSE, key, reason, _INSTRUCTOR_NOTES[reason])
        backdate_instructor_alerts(connection, instructor.id, publication.as_of)


def simulate_contacts(session: WorkspaceSession, publication: Publication, *, is_current: bool) -> None:
    """Log each advisor's contacts with most of their queue, in the days after `publication`, and offices' replies.

    Unless `is_current`, the referrals are all finished and their replies read.
    """
    rng, playbook = np.random.default_rng(publication.student_count), load_playbook(session)
    contact_share = _CURRENT_CONTACT_SHARE if is_current else _PAST_CONTACT_SHARE
    with session.transaction(Permission.EDIT_DATA) as connection:
        previous_id = select_last_referral_id(connection)
        for advisor in list_staff(session, "advisor"):
            actor = build_actor(advisor, "advisor")
            with use_actor(session, actor):
                queue = build_weekly_queue(session, playbook, publication.as_of)
            # The queue is of their caseload, and checking that again for each student is slow.
            with use_actor(session, replace(actor, permissions=actor.permissions | {Permission.ADVISE_ALL})):
                for row in queue.rows if queue else ():
                    if rng.random() < contact_share:
                        entry = _sample_contact(rng, row.student, publication.as_of, playbook)
                        log_entry(session, row.student.student_key, entry, uuid.uuid4().hex)
        _simulate_replies(session, rng, previous_id, is_current=is_current)


def _simulate_replies(
    session: WorkspaceSession, rng: np.random.Generator, previous_id: int, *, is_current: bool
) -> None:
    """Answer and backdate the referrals whose id is above `previous_id`."""
    replies = {item.referral_message: item.reply for item in (_GENERAL_CONVERSATION, *_CONVERSATIONS.values())}
    with session.transaction(Permission.EDIT_DATA) as connection:
        offices = {office: account for account in list_staff(session, "office") for office in account.offices}
        new_referrals = select_later_referrals(connection, previous_id)
        for referral in new_referrals:
            if referral.office in offices and (not is_current or rng.random() < _REPLY_SHARE):
                with use_actor(session, build_actor(offices[referral.office], "office")):
                    add_reply(session, referral.id, ReferralStatus.DONE, replies[referral.message])
        with use_actor(session, DEMO_ADMINISTRATOR):
            for referral in select_later_referrals(connection, previous_id):
                if referral.replies and (not is_current or rng.random() < _READ_SHARE):
                    mark_replies_read(session, referral.id, referral.replies[-1].id)
        backdate_referrals(connection, [referral.id for referral in new_referrals])


def _select_conversation(student: ScoredStudent) -> _Conversation:
    return _CONVERSATIONS.get(student.themes[0] if student.themes else "", _GENERAL_CONVERSATION)


def _sample_contact(
    rng: np.random.Generator, student: ScoredStudent, list_date: date, playbook: Playbook
) -> ContactEntry:
    day = list_date + timedelta(days=int(rng.triangular(0, 0, CURRENT_LIST_AGE.days)))
    result = list(_RESULT_SHARES)[rng.choice(len(_RESULT_SHARES), p=list(_RESULT_SHARES.values()))]
    if result in (ContactResult.NO_REPLY, ContactResult.DECLINED_HELP):
        return ContactEntry("contact", day, ContactMethod.EMAIL, result)
    method = (ContactMethod.PHONE, ContactMethod.IN_PERSON, ContactMethod.VIDEO_CALL)[rng.integers(3)]
    conversation = _select_conversation(student)
    office = playbook.get_interventions(student.band, student.themes)[0].office
    if not office or rng.random() > _REFERRAL_SHARE:
        return ContactEntry("contact", day, method, result, note=conversation.note)
    message = conversation.referral_message
    return ContactEntry("contact", day, method, result, office, conversation.note, referral_message=message)


def simulate_experiment(session: WorkspaceSession, publication: Publication) -> None:
    """Draw half of the High and Medium students of `publication` by lottery, and log an invitation to each."""
    audience = CampaignAudience(publication.list_name, StudentFilter(bands=("High", "Medium")))
    text, day = CampaignText("Invitation to a study-plan review"), publication.as_of
    with session.transaction(Permission.EDIT_DATA) as connection, use_actor(session, DEMO_ADMINISTRATOR):
        treatment_count = preview_audience(session, audience).eligible_count // 2
        campaign_id = start_campaign(
            session, audience, text, uuid.uuid4().hex, treatment_count=treatment_count, started_on=day, seed=0
        )
        log_campaign_contacts(session, campaign_id, ContactMethod.TEXT, day)
        backdate_campaign(connection, campaign_id, day)
