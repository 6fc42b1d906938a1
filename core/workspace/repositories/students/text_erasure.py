"""Removes a student from the text that the product wrote: warnings, messages, notes, layouts, cards and jobs.log."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, select, update

from ....findings import Finding, Message
from ....ingestion.parsers.normalization import normalize_category
from ....model_file.archive import serialize_model
from ....model_file.concealment import conceal_encoder
from ....model_file.identity import compute_model_digest
from ....model_file.model_card import ModelCard
from ...database.connection import WorkspaceSession
from ...database.query_cache import invalidate_cache
from ...database.schema import (
    alerts,
    campaigns,
    cohorts,
    file_parts,
    jobs,
    model_candidates,
    models,
    outbox,
    publications,
    referral_replies,
    referrals,
    refresh_plans,
    refresh_runs,
    risk_lists,
)
from ..models import list_models, load_card, load_model, update_card
from ..storage.uploads import select_sources
from .identities import select_layouts

_REPLACEMENT = "an erased student"
_MESSAGE_FIELDS = ("warnings", "notes", "left_out")
_MIN_UNQUOTED_LENGTH = 5


class TextEraser:
    """Erases `identifiers`, which include names, from any text, and the student's other `cell_values` from messages."""

    def __init__(self, connection: Connection, identifiers: Collection[str], cell_values: Collection[str]) -> None:
        self._connection = connection
        self._identifiers, self._cell_values = set(identifiers), set(cell_values)
        # A short value or a single word may be a count or the product's own wording.
        terms = [value for value in identifiers if len(value) >= _MIN_UNQUOTED_LENGTH and not value.isalpha()]
        terms += [normalize_category(term) for term in terms if not term.isdigit()]
        alternatives = "|".join(map(_build_term_pattern, sorted(set(terms), key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w.@-])(?:{alternatives})(?![\w@-])", re.IGNORECASE)

    def erase_from_text(self, text: str) -> str:
        """Return `text` without the identifiers that cannot be anything else."""
        return self._pattern.sub(_REPLACEMENT, text)

    def erase_from_message(self, serialized: Any) -> Any:
        """Return a stored message, plain or structured, without the student. A structured one loses marked cells."""
        message = (Finding if isinstance(serialized, dict) and "code" in serialized else Message).from_json(serialized)
        erased_message = message.erase(self._identifiers | self._cell_values)
        if erased_message != message.erase(self._identifiers):
            cell_values = {
                value for value in self._cell_values if normalize_category(value) not in self._retained_values
            }
            erased_message = message.erase(self._identifiers | cell_values)
        if isinstance(serialized, str):
            return self.erase_from_text(str(erased_message))
        return self.erase_from_document(serialized if erased_message == message else erased_message.to_json())

    def erase_from_messages(self, serialized: Any) -> Any:
        """Return a list of stored messages, or a mapping to them, without the student."""
        if isinstance(serialized, dict):
            return {name: self.erase_from_message(message) for name, message in serialized.items()}
        return [self.erase_from_message(message) for message in serialized]

    def erase_from_document(self, value: Any, is_required: Callable[[str], bool] = lambda _: False) -> Any:
        """Return a JSON document without the student. A string that other rows match, or that `is_required`, stays."""
        if isinstance(value, list):
            return [self.erase_from_document(item, is_required) for item in value]
        if isinstance(value, dict):
            return {
                self.erase_from_document(name, is_required): self.erase_from_messages(item)
                if name in _MESSAGE_FIELDS and isinstance(item, list | dict)
                else self.erase_from_document(item, is_required)
                for name, item in value.items()
            }
        # A string of digits is a code, which can equal an id by chance.
        if not isinstance(value, str) or value.isdigit() or not self._pattern.search(value):
            return value
        return (
            value
            if normalize_category(value) in self._retained_values or is_required(value)
            else self.erase_from_text(value)
        )

    @cached_property
    def _retained_values(self) -> set[str]:
        """The cells and headers of other rows that match, such as an instructor with the student's name."""
        retained_values: set[str] = set()
        for cohort_id in select_layouts(self._connection):
            for table in select_sources(self._connection, cohort_id).tables:
                for text_column in table.columns.values():
                    texts = (text_column.name, *text_column.unique_values.tolist())
                    matches = (text for text in texts if text in self._cell_values or self._pattern.search(text))
                    retained_values.update(map(normalize_category, matches))
        return retained_values


def _build_term_pattern(term: str) -> str:
    """An id may be followed by a file's extension, but an address followed by ".uk" is another address."""
    return re.escape(term) + (r"(?!\.\w)" if "@" in term else "")


def erase_from_database(session: WorkspaceSession, connection: Connection, eraser: TextEraser) -> None:
    """Call after the student's rows are deleted, so that they do not count as retained values."""
    erasers: tuple[tuple[Column[Any], Callable[[Any], Any]], ...] = (
        (risk_lists.c.warnings, eraser.erase_from_messages),
        (risk_lists.c.display_names, eraser.erase_from_document),
        (alerts.c.note, eraser.erase_from_text),
        (jobs.c.message, eraser.erase_from_message),
        (jobs.c.detail, eraser.erase_from_message),
        (jobs.c.title, eraser.erase_from_text),
        *((column, eraser.erase_from_text) for column in campaigns.c["name", "subject", "body", "list_name"]),
        *((column, eraser.erase_from_text) for column in outbox.c["subject", "body"]),
        (referrals.c.message, eraser.erase_from_text),
        (referral_replies.c.text, eraser.erase_from_text),
        (cohorts.c.name, eraser.erase_from_text),
        (models.c.name, eraser.erase_from_text),
        (publications.c.list_name, eraser.erase_from_text),
        (refresh_plans.c.list_name, eraser.erase_from_text),
        (refresh_runs.c.findings, eraser.erase_from_messages),
        (model_candidates.c.error, eraser.erase_from_message),
        # A source's query stays as it is: it names a student in order to omit them.
        (cohorts.c.layout, eraser.erase_from_document),
        (file_parts.c.about, eraser.erase_from_document),
    )
    for column, erase in erasers:
        _rewrite_column(connection, column, erase)
    for model in list_models(session):
        _erase_from_card(session, connection, model.id, eraser, has_file=model.withdrawn_at is None)


def _rewrite_column(connection: Connection, column: Column[Any], erase: Callable[[Any], Any]) -> None:
    primary_key = list(column.table.primary_key)
    for value, *key in connection.execute(select(column, *primary_key)).all():
        if value is not None and (erased_value := erase(value)) != value:
            is_row = [key_column == part for key_column, part in zip(primary_key, key, strict=True)]
            connection.execute(update(column.table).where(*is_row).values({column: erased_value}))


def _erase_from_card(
    session: WorkspaceSession, connection: Connection, model_id: int, eraser: TextEraser, *, has_file: bool
) -> None:
    card = load_card(session, model_id)

    def is_required(text: str) -> bool:
        """The predictor refers to these by name."""
        return normalize_category(text) in map(normalize_category, (*card.classes, *card.layout.column_names))

    document = card.model_dump(mode="json")
    if (erased_document := eraser.erase_from_document(document, is_required)) != document:
        if has_file:
            _store_former_digest(session, connection, model_id)
            _erase_from_encoder(session, connection, model_id, eraser)
        update_card(session, model_id, lambda _: ModelCard.model_validate(erased_document))
        invalidate_cache(connection, risk_lists.c.model_id == model_id)


def _store_former_digest(session: WorkspaceSession, connection: Connection, model_id: int) -> None:
    digests = connection.scalar(select(models.c.former_digests).where(models.c.id == model_id)) or []
    digests = sorted({*digests, compute_model_digest(load_model(session, model_id))})
    connection.execute(update(models).where(models.c.id == model_id).values(former_digests=digests))


def _erase_from_encoder(session: WorkspaceSession, connection: Connection, model_id: int, eraser: TextEraser) -> None:
    """Model formats 1 and 2 store rare categories as text. A digest in its place changes no score."""
    model = load_model(session, model_id)
    encoder = conceal_encoder(model.predictor.encoder, lambda _, value: eraser.erase_from_document(value) == value)
    file = serialize_model(replace(model, predictor=replace(model.predictor, encoder=encoder)))
    connection.execute(update(models).where(models.c.id == model_id).values(file=file))


def erase_from_log(path: Path, eraser: TextEraser) -> None:
    """Rewrite `path` in place, since a running analysis job may be appending to it. Raises OSError."""
    if not path.exists():
        return
    with path.open("r+", encoding="utf-8", errors="surrogateescape", newline="") as log:
        text = log.read()
        if (erased_text := eraser.erase_from_message(text)) != text:
            log.seek(0)
            log.write(erased_text)
            log.truncate()
