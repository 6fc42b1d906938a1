"""Stored models. The card has its own column, so that pages need not unpack the model file."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Column, Connection, delete, insert, select, update

from ...errors import InputError
from ...ingestion.readers.dispatch import InputFile
from ...model_file.archive import read_model, serialize_model
from ...model_file.identity import compute_model_digest, has_same_definition, is_other_checkpoint, is_same_model
from ...model_file.model_card import Model, ModelCard
from ..database.connection import WorkspaceSession
from ..database.schema import list_archives, models, risk_lists
from ..permissions import Permission
from .audit_log import write_audit_event
from .publications import list_current_publications, withdraw_before_deletion
from .risk_lists.reader import get_list
from .risk_lists.record_storage import delete_unreferenced_records
from .storage.segments import delete_unreferenced_rows

WITHDRAWN_MESSAGE = (
    "This model is withdrawn, because its file kept students' rows and one of them may have been erased. "
    "Train it again."
)


@dataclass(frozen=True)
class StoredModel:
    """Models trained together for several checkpoints share a `series`. A withdrawn one has only its card."""

    id: int
    name: str
    created_at: datetime
    simulated: bool
    series: str | None
    fit_seconds: float | None
    withdrawn_at: datetime | None = None


def add_model(
    session: WorkspaceSession, name: str, model: Model, series: str | None = None, fit_seconds: float | None = None
) -> int:
    """Return the new id. `fit_seconds` is set only for a model that was just trained in this workspace.

    Raises InputError for any other model that would bring back the rows of a withdrawn one.
    """
    if fit_seconds is None:
        model = resolve_erased_model(session, model)
    values = {
        "name": name,
        "created_by": session.actor.name,
        "simulated": model.card.layout.simulated,
        "series": series,
        "fit_seconds": fit_seconds,
        "card": model.card.model_dump(mode="json"),
        "file": serialize_model(model),
    }
    with session.transaction(Permission.EDIT_DATA) as connection:
        if fit_seconds is None and _has_withdrawn_rows(session, model.card):
            raise InputError(WITHDRAWN_MESSAGE)
        model_id = connection.execute(insert(models).values(values).returning(models.c.id)).scalar_one()
        write_audit_event(session, "added", f"Model {model_id}")
        return model_id


def _has_withdrawn_rows(session: WorkspaceSession, card: ModelCard) -> bool:
    """Models that were fitted on the same rows have the same sketch."""
    if not card.student_row_count:
        return False
    cards = ((stored_model, load_card(session, stored_model.id)) for stored_model in list_models(session))
    copies = [
        stored_model
        for stored_model, other_card in cards
        if other_card.student_row_count and other_card.sketch == card.sketch
    ]
    return bool(copies) and all(stored_model.withdrawn_at for stored_model in copies)


def list_models(session: WorkspaceSession) -> list[StoredModel]:
    """Return every model, newest first."""
    query = select(*(models.c[field.name] for field in fields(StoredModel))).order_by(models.c.id.desc())
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        return [StoredModel(*row) for row in connection.execute(query)]


def _select_column(connection: Connection, model_id: int, column: Column[Any]) -> Any:
    value = connection.scalar(select(column).where(models.c.id == model_id))
    if value is None:
        raise InputError("That model has been deleted.")
    return value


def is_withdrawn(connection: Connection, model_id: int) -> bool:
    """Return whether an erasure has deleted the model's file."""
    return connection.scalar(select(models.c.withdrawn_at).where(models.c.id == model_id)) is not None


def _select_file(connection: Connection, model_id: int) -> bytes:
    if is_withdrawn(connection, model_id):
        raise InputError(WITHDRAWN_MESSAGE)
    return _select_column(connection, model_id, models.c.file)


def select_card(connection: Connection, model_id: int) -> ModelCard:
    """Return a model's card; the caller checks the actor's permissions. Raises InputError if it is deleted."""
    return ModelCard.model_validate(_select_column(connection, model_id, models.c.card))


def select_model(connection: Connection, model_id: int) -> Model:
    """Return a model; the caller checks the actor's permissions. Raises InputError if it is deleted or withdrawn."""
    return read_model(InputFile("The stored model", _select_file(connection, model_id)))


def load_card(session: WorkspaceSession, model_id: int) -> ModelCard:
    """Return a model's card, redacted unless the actor may see students. Raises InputError if it is deleted."""
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        card = select_card(connection, model_id)
    return card if session.actor.has_permission(Permission.VIEW_STUDENTS) else card.redact()


def read_model_file(session: WorkspaceSession, model_id: int) -> bytes:
    """Return the file's bytes. Like `load_model` it requires VIEW_STUDENTS: some learners keep their training rows."""
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return _select_file(connection, model_id)


def load_model(session: WorkspaceSession, model_id: int) -> Model:
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return select_model(connection, model_id)


def resolve_erased_model(session: WorkspaceSession, model: Model) -> Model:
    """Return the stored version of `model` if an erasure has rewritten it, and otherwise `model`."""
    query = select(models.c.id, models.c.former_digests).order_by(models.c.id.desc())
    query = query.where(models.c.former_digests.is_not(None), models.c.withdrawn_at.is_(None))
    with session.transaction(Permission.EDIT_DATA) as connection:
        if rewritten_rows := connection.execute(query).all():
            digest = compute_model_digest(model)
            for model_id, former_digests in rewritten_rows:
                if digest in (former_digests or ()):
                    return select_model(connection, model_id)
    return model


def find_model_id(session: WorkspaceSession, model: Model) -> int | None:
    """Return the id of the stored model that is the same as `model`, or None.

    Among several copies, it prefers one with a capacity, then a current list's, then one with `model`'s test
    results, then the newest.
    """
    with session.transaction(Permission.VIEW_STUDENTS):
        cards = {
            stored_model.id: load_card(session, stored_model.id)
            for stored_model in list_models(session)
            if not stored_model.withdrawn_at
        }
        current_model_ids = {get_list(session, item.list_id).model_id for item in list_current_publications(session)}

        def get_priority(model_id: int) -> tuple[int, ...]:
            card = cards[model_id]
            return card.capacity is not None, model_id in current_model_ids, card.bands == model.card.bands, model_id

        candidate_ids = [model_id for model_id, card in cards.items() if has_same_definition(card, model.card)]
        for model_id in sorted(candidate_ids, key=get_priority, reverse=True):
            if is_same_model(model, load_model(session, model_id)):
                return model_id
        return None


def update_card(session: WorkspaceSession, model_id: int, transform: Callable[[ModelCard], ModelCard]) -> ModelCard:
    """Store and return `transform(card)`, in one transaction so that concurrent updates are not lost."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        card = transform(select_card(connection, model_id))
        values: dict[str, Any] = {"card": card.model_dump(mode="json")}
        if not is_withdrawn(connection, model_id):
            values["file"] = serialize_model(replace(load_model(session, model_id), card=card))
        connection.execute(update(models).where(models.c.id == model_id).values(values))
        return card


def list_series(session: WorkspaceSession, model: StoredModel) -> list[tuple[StoredModel, ModelCard]]:
    """Return the models trained together with `model`, earliest checkpoint first, or `model` alone."""
    members = (
        [stored_model for stored_model in list_models(session) if stored_model.series == model.series]
        if model.series
        else [model]
    )
    series = [(stored_model, load_card(session, stored_model.id)) for stored_model in members]
    return sorted(series, key=lambda member: member[1].layout.convert_to_day(member[1].layout.checkpoint))


def join_series(session: WorkspaceSession, model_id: int) -> None:
    """Put a loaded model in one series with the loaded models that were trained like it, at other checkpoints."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        card = select_card(connection, model_id)
        if card.layout.checkpoint is None or card.layout.is_rolling:
            return
        for stored_model in list_models(session):
            if stored_model.id == model_id or stored_model.fit_seconds is not None:
                continue
            cards = [member_card for _, member_card in list_series(session, stored_model)]
            if all(is_other_checkpoint(card, member_card) for member_card in cards):
                statement = update(models).where(models.c.id.in_([model_id, stored_model.id]))
                connection.execute(statement.values(series=stored_model.series or uuid.uuid4().hex))
                return


def delete_model(session: WorkspaceSession, model_id: int) -> None:
    """Delete a model with its risk lists and holdout list. Raises InputError if a real list of it is published."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        withdraw_before_deletion(session, risk_lists.c.model_id == model_id)
        if connection.execute(delete(models).where(models.c.id == model_id)).rowcount:
            delete_unreferenced_records(connection)
            delete_unreferenced_rows(connection, list_archives)
            write_audit_event(session, "deleted", f"Model {model_id}")
    session.purge_deleted_data()
