"""Starts a campaign from a filter on a current list, with or without a lottery, and edits or deletes one."""

import hashlib
import secrets
import uuid
from dataclasses import asdict, dataclass
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection, Row, delete, insert, select, update

from ....errors import InputError
from ....outreach.campaigns.lottery import Arm, compute_detectable_effect, compute_strata, draw_lottery
from ....outreach.campaigns.message import CampaignText
from ....outreach.campaigns.outcomes import OutcomeDefinition
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode, refresh_statistics
from ...database.schema import campaign_members, campaigns, experiments, list_rows, outbox, students
from ...permissions import Permission, PermissionDeniedError
from ..audit_log import write_audit_event
from ..publications import Publication, get_current_publication
from ..risk_lists.reader import StudentFilter
from ..risk_lists.student_detail import get_list_model_card
from ..row_access import build_visible_rows_condition
from ..students.keys import is_row_key
from .experiments import build_reserved_condition
from .reader import format_batch, get_campaign

# Outcomes may never be uploaded, and that must not keep an experiment's students out of campaigns for good.
RESERVATION_PERIOD = timedelta(days=180)
# The limit of PostgreSQL's integer column.
_SEED_LIMIT = 2**31


@dataclass(frozen=True)
class CampaignAudience:
    """Selects the students of the current list `list_name` whom the actor advises and who match `student_filter`.

    Both arms of a running experiment are left out, unless `includes_reserved`.
    """

    list_name: str
    student_filter: StudentFilter
    includes_reserved: bool = False


@dataclass(frozen=True, eq=False)
class AudiencePreview:
    """`risks` has an item for each eligible student. `digest` identifies them. It reveals no assignment.

    `reserved_count` counts the matching students who are in a running experiment, whether or not they are eligible.
    """

    risks: np.ndarray
    reserved_count: int
    has_ids: bool
    outcome_verb: str
    simulated: bool
    digest: str

    @property
    def eligible_count(self) -> int:
        return len(self.risks)


def preview_audience(session: WorkspaceSession, audience: CampaignAudience) -> AudiencePreview:
    """Return who is eligible today. Raises InputError if the list is not current."""
    with session.transaction(Permission.ADVISE) as connection:
        return _select_audience(session, connection, audience, date.today())[2]


def _select_audience(
    session: WorkspaceSession, connection: Connection, audience: CampaignAudience, day: date
) -> tuple[Publication, list[Row], AudiencePreview]:
    """Return each student's riskiest matching row, ordered by student key so that a seed reproduces its lottery."""
    publication = get_current_publication(session, audience.list_name)
    if publication is None:
        raise InputError("That list has ended or been withdrawn. Choose students from a current list.")
    list_id, columns = publication.list_id, list_rows.c
    query = select(*columns["student_key", "other_ids", "risk", "checkpoint"], students.c.alias)
    query = query.outerjoin_from(list_rows, students, students.c.student_key == columns.student_key).where(
        audience.student_filter.build_condition(session, connection, list_id),
        build_visible_rows_condition(session, connection, list_id, permission=Permission.ADVISE),
    )
    # Adding 0 disables the rank index, which would scan the whole list to find one caseload.
    rows_by_key = {row.student_key: row for row in connection.execute(query.order_by((columns.rank + 0).desc()))}
    running_ids = select(experiments.c.campaign_id).where(build_reserved_condition(day))
    reserved_query = select(campaign_members.c.alias).where(campaign_members.c.campaign_id.in_(running_ids))
    reserved_aliases = set(connection.scalars(reserved_query))
    matches = [rows_by_key[key] for key in sorted(rows_by_key)]
    rows = [row for row in matches if audience.includes_reserved or row.alias not in reserved_aliases]
    card = get_list_model_card(session, list_id)
    has_next_term = card.layout.outcome is not None and card.layout.outcome.next_term is not None
    preview = AudiencePreview(
        risks=np.array([row.risk for row in rows], float),
        reserved_count=sum(row.alias in reserved_aliases for row in matches),
        has_ids=not any(is_row_key(row.student_key) for row in rows),
        outcome_verb=card.outcome_verb + " or left" * has_next_term,
        simulated=publication.simulated,
        digest=hashlib.sha256(ascii([row.student_key for row in rows]).encode()).hexdigest(),
    )
    return publication, rows, preview


def start_campaign(
    session: WorkspaceSession,
    audience: CampaignAudience,
    text: CampaignText,
    token: str,
    *,
    treatment_count: int | None = None,
    expected_digest: str | None = None,
    started_on: date | None = None,
    seed: int | None = None,
) -> int:
    """Store a campaign and return its id. Sending the same `token` again returns the same campaign.

    With `treatment_count`, a lottery gives that many students a place, and the rest are the control group. Screens omit
    `seed`, so that nobody can know the assignment before it is final. `started_on` defaults to today. Raises InputError
    for invalid values, or if the eligible students differ from those of `expected_digest`.
    """
    with session.transaction(Permission.ADVISE, LockMode.EXCLUSIVE) as connection:
        if existing_id := connection.scalar(select(campaigns.c.id).where(campaigns.c.token == token)):
            return get_campaign(session, existing_id).id
        text, day = text.validate(), started_on or date.today()
        publication, rows, preview = _select_audience(session, connection, audience, day)
        if expected_digest not in (None, preview.digest):
            raise InputError("The students who match have changed, so nothing was started. Check them, then try again.")
        if not rows:
            raise InputError("No eligible student whom you advise matches that filter.")
        if not publication.as_of <= day <= date.today():
            raise InputError(f"started_on must be from the list's date, {publication.as_of}, to today; got {day}.")
        strata, is_treated = compute_strata(preview.risks), np.ones(len(rows), bool)
        seed = secrets.randbelow(_SEED_LIMIT) if seed is None else seed
        if treatment_count is not None:
            _validate_lottery(audience, preview)
            is_treated = draw_lottery(strata, treatment_count, seed)
        values = asdict(text) | {"token": token, "list_name": publication.list_name, "started_on": day}
        values |= {"created_by": session.actor.name, "author_id": session.actor.account_id}
        statement = insert(campaigns).values(simulated=publication.simulated, **values)
        campaign_id: int = connection.execute(statement.returning(campaigns.c.id)).scalar_one()
        card = get_list_model_card(session, publication.list_id)
        _insert_members(connection, campaign_id, rows, strata, is_treated, card.layout.checkpoint)
        detail = f"Campaign {campaign_id}, for {int(is_treated.sum()):,} students of list {publication.list_id}"
        if treatment_count is not None:
            design = {
                "campaign_id": campaign_id,
                "seed": seed,
                "treatment_count": treatment_count,
                "control_count": len(rows) - treatment_count,
                "detectable_effect": compute_detectable_effect(preview.risks, treatment_count),
                "reserved_until": day + RESERVATION_PERIOD,
                "outcome": OutcomeDefinition.from_layout(card.layout, card.classes, card.at_risk).model_dump(
                    mode="json"
                ),
                "outcome_verb": preview.outcome_verb,
            }
            connection.execute(insert(experiments).values(design))
            detail += f", drawn from {len(rows):,} with seed {seed}"
        elif audience.includes_reserved and preview.reserved_count:
            detail += f", of whom {preview.reserved_count:,} are in a running experiment"
        write_audit_event(session, "added", detail)
        return campaign_id


def _validate_lottery(audience: CampaignAudience, preview: AudiencePreview) -> None:
    if audience.includes_reserved and preview.reserved_count:
        raise InputError("Students in a running experiment cannot enter another lottery.")
    if not preview.has_ids:
        raise InputError("A lottery needs an id for every student, by which their outcomes are found later.")


def _insert_members(
    connection: Connection,
    campaign_id: int,
    rows: list[Row],
    strata: np.ndarray,
    is_treated: np.ndarray,
    model_checkpoint: str | None,
) -> None:
    """A student without an id is not yet in `students`, and a list that 0.2.0 scored has no checkpoints."""
    new_aliases = {row.student_key: uuid.uuid4().hex for row in rows if row.alias is None}
    if new_aliases:
        connection.execute(insert(students), [{"student_key": key, "alias": new_aliases[key]} for key in new_aliases])
    members = [
        {
            "alias": row.alias or new_aliases[row.student_key],
            "arm": (Arm.TREATMENT if has_place else Arm.CONTROL).value,
            "other_ids": row.other_ids,
            "risk": row.risk,
            "stratum": stratum,
            "stage": _parse_stage(row.checkpoint or model_checkpoint or ""),
        }
        for row, stratum, has_place in zip(rows, strata.tolist(), is_treated.tolist(), strict=True)
    ]
    connection.execute(insert(campaign_members).values(campaign_id=campaign_id), members)
    refresh_statistics(connection, campaign_members)


def _parse_stage(checkpoint: str) -> int:
    unit, _, count = checkpoint.partition(":")
    return int(count) if unit == "term" else 0


def _require_editable(session: WorkspaceSession, campaign_id: int) -> None:
    if not get_campaign(session, campaign_id).is_editable:
        raise PermissionDeniedError("Only its author or an administrator can change a campaign.")


def update_campaign(session: WorkspaceSession, campaign_id: int, text: CampaignText) -> None:
    """Replace the campaign's text. Messages already queued keep theirs. Raises InputError if `text` is invalid."""
    with session.transaction(Permission.ADVISE, LockMode.EXCLUSIVE) as connection:
        _require_editable(session, campaign_id)
        connection.execute(update(campaigns).where(campaigns.c.id == campaign_id).values(asdict(text.validate())))
        write_audit_event(session, "changed", f"The text of campaign {campaign_id}")


def delete_campaign(session: WorkspaceSession, campaign_id: int) -> None:
    """Delete a campaign, but not its logged contacts.

    Raises InputError if it has e-mail in the outbox, or is an experiment on real students.
    """
    with session.transaction(Permission.ADVISE, LockMode.EXCLUSIVE) as connection:
        _require_editable(session, campaign_id)
        if connection.scalar(select(outbox.c.id).where(outbox.c.batch == format_batch(campaign_id)).limit(1)):
            raise InputError("This campaign has sent e-mail, so it is kept as the record of that.")
        connection.execute(delete(campaigns).where(campaigns.c.id == campaign_id))
        write_audit_event(session, "deleted", f"Campaign {campaign_id}")
