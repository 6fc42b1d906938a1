"""Caches results computed from whole lists, so that a page does not read every row at each rerun.

A list gets a new random cache version (`risk_lists.edition`) whenever its rows change, so a stale result is never used,
whichever process changed them.
"""

import uuid
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, update

from ..permissions import Permission
from .connection import WorkspaceSession
from .schema import risk_lists


def get_or_compute[Result](
    session: WorkspaceSession,
    permission: Permission,
    list_ids: Sequence[int],
    cache_key: Hashable,
    compute: Callable[[Connection], Result],
) -> Result:
    """Return the cached result for `cache_key` and `list_ids`, calling `compute` on a miss.

    `cache_key` must hold everything else that the result depends on. All actors with `permission` share the result.
    """
    query = select(*risk_lists.c["id", "edition"]).where(risk_lists.c.id.in_(list_ids))
    with session.transaction(permission) as connection:
        versions: dict[int, str] = dict(connection.execute(query).all())
        slot = _get_cache_slot(cache_key, tuple((list_id, versions.get(list_id)) for list_id in list_ids))
        if not slot:
            slot.append(compute(connection))
        return slot[0]


@lru_cache(maxsize=48)
def _get_cache_slot(_cache_key: Hashable, _versions: Hashable) -> list[Any]:
    return []


def generate_cache_version() -> str:
    return uuid.uuid4().hex


def invalidate_cache(connection: Connection, list_condition: ColumnElement[bool]) -> None:
    """Give the lists that match `list_condition` a new cache version."""
    connection.execute(update(risk_lists).where(list_condition).values(edition=generate_cache_version()))
    # An erased student's id must not stay in memory either.
    _get_cache_slot.cache_clear()
