"""The workspace behaves the same on SQLite and PostgreSQL."""

import sqlite3
import threading
from contextlib import closing
from datetime import date

import psycopg
import pytest
from sqlalchemy import select, text
from workspace_factories import (
    ANA,
    BEN,
    create_accounts,
    get_model_file,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
)

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files
from core.workspace.backups import restore_backup, write_backup
from core.workspace.database.connection import Workspace
from core.workspace.database.schema import list_rows
from core.workspace.permissions import LOCAL_USER, Actor, Permission
from core.workspace.repositories.accounts import Account, list_accounts, save_account
from core.workspace.repositories.audit_log import read_audit_log, write_audit_event
from core.workspace.repositories.cohorts import list_cohorts
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.row_access import CaseloadFilter, build_visible_rows_condition


def test_storable_text_accepts_nul_and_lone_surrogate(session):
    frame = make_current_frame()
    frame.loc[0, "name"] = "Zebedee\0"
    sources = read_sources(InputFile("caf\udce9.parquet", frame.to_parquet()))
    publish_files(session, sources, [get_model_file()], AsOf(date.today()))
    assert list_cohorts(session)[0].name.startswith("caf\ufffd")
    log_contact(session, list_students(session, search="zebedee")[0], "Cut short \ud83d")
    assert list_entries(session)[0].entry.note == "Cut short \ufffd"
    assert list_students(session, search="nobody\ud83d") == [] and read_audit_log(session, actor_name="\0\ud83d").empty


def test_restore_backup_replaces_nul_on_postgresql(session, postgresql, tmp_path):
    save_account(session, Account(ANA, "Ana\0A.", ["advisor"]))
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)
    target_session = Workspace(tmp_path / "other", postgresql()).create_session(LOCAL_USER)
    restore_backup(target_session, tmp_path / "backup.zip")
    assert list_accounts(target_session)[0].name == "Ana\ufffdA."
    target_session.workspace.engine.dispose()


def test_read_audit_log_ignores_non_ascii_case(session):
    for name in ("Émile_1", "Émile21"):
        write_audit_event(session.workspace.create_session(Actor(name, LOCAL_USER.permissions)), "viewed", "Something")
    assert list(read_audit_log(session, actor_name="éMILE_")["who"]) == ["Émile_1"]


def test_save_account_rejects_capacity_overflow(session):
    with pytest.raises(InputError, match="weekly capacity"):
        save_account(session, Account(ANA, roles=["advisor"], capacity=2**31))


def test_workspace_waits_for_concurrent_creation(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "workspace.sqlite", check_same_thread=False)) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        (timer := threading.Timer(0.2, other_connection.rollback)).start()
        try:
            Workspace(home).engine.dispose()
        finally:
            timer.join()


def test_write_transaction_overrides_default_isolation(home, postgresql):
    workspace = Workspace(home, postgresql() + "%20-cdefault_transaction_isolation=serializable")
    with workspace.create_session(LOCAL_USER).transaction(Permission.EDIT_DATA) as connection:
        # At a stricter level, the snapshot would predate the wait for the lock.
        assert connection.scalar(text("SHOW transaction_isolation")) == "read committed"
    workspace.engine.dispose()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_non_utf8_database_stores_text_or_raises(home, postgresql, encoding):
    server = postgresql().rpartition("/")[0]
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {encoding} ENCODING {encoding} TEMPLATE template0")
    session = Workspace(home, f"{server}/{encoding.lower()}").create_session(LOCAL_USER)
    save_account(session, Account(ANA, "Zoë", ["advisor"]))
    assert list_accounts(session)[0].name == "Zoë"
    if encoding == "LATIN1":
        with pytest.raises(InputError, match="UTF8"):
            save_account(session, Account(BEN, "学", ["advisor"]))
    session.workspace.engine.dispose()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_add_list_refreshes_planner_statistics(session):
    publish_frame(session, age_days=7)
    with session.transaction(Permission.EDIT_DATA) as connection:
        publish_frame(session, make_current_frame().iloc[1:])
        (explanation,) = connection.scalar(
            text("EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM list_rows WHERE list_id = 2")
        )
    assert explanation["Plan"]["Plan Rows"] == explanation["Plan"]["Actual Rows"] > 100


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_unassigned_filter_uses_anti_join(session):
    create_accounts(session)
    publish_frame(session)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        query = select(list_rows.c.row).where(
            build_visible_rows_condition(session, connection, 1, CaseloadFilter(unassigned=True))
        )
        sql = query.compile(connection, compile_kwargs={"literal_binds": True})
        assert "Anti Join" in " ".join(connection.scalars(text(f"EXPLAIN {sql}")))
