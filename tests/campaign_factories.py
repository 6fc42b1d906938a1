"""Campaigns on the current list, and uploads of their outcomes."""

import uuid
from dataclasses import replace
from datetime import date
from functools import cache

from factories import get_simulated_training, make_source_tables
from sqlalchemy import select

from core.dataset.as_of import AsOf
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.outreach.campaigns.message import CampaignText
from core.outreach.list_names import DEFAULT_LIST_NAME
from core.workflows.advising.campaigns import start_campaign
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.publish import publish_files
from core.workspace.database.schema import campaign_members, students
from core.workspace.permissions import Permission
from core.workspace.repositories.campaigns.writer import CampaignAudience
from core.workspace.repositories.risk_lists.reader import StudentFilter


def make_audience(includes_reserved=False, **filters):
    return CampaignAudience(DEFAULT_LIST_NAME, StudentFilter(**filters), includes_reserved)


def create_campaign(session, audience=None, text=None, **options):
    text = text or CampaignText("Check-in")
    return start_campaign(session, audience or make_audience(), text, uuid.uuid4().hex, **options)


def get_arm_ids(session, campaign_id, arm):
    query = select(students.c.student_key).join(campaign_members)
    query = query.where(campaign_members.c.campaign_id == campaign_id, campaign_members.c.arm == arm)
    with session.transaction(Permission.ADMINISTER) as connection:
        return sorted(key.partition(":")[2] for key in connection.scalars(query))


@cache
def get_real_model():
    """Return the shared model with its `simulated` flag cleared, so that its students can be sent e-mail."""
    model = get_simulated_training().model
    return replace(model, card=model.card.copy_with(layout=model.card.layout.copy_with(simulated=False)))


def publish_real_frame(session, frame):
    model_file = InputFile("real.staycourse", serialize_model(get_real_model()))
    publish_files(session, make_source_tables(frame), [model_file], AsOf(date.today()))


def upload_frame(session, frame):
    return CohortDraft.from_upload(make_source_tables(frame)).save(session, "Outcomes")
