from dataclasses import replace

import pytest
from sqlalchemy import literal, select
from workspace_factories import ADMIN, ANA, sign_in_as

from core.errors import InputError
from core.outreach.playbook import get_default_playbook
from core.workspace.permissions import Permission
from core.workspace.repositories.accounts import Account, list_accounts, save_account
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.scopes import build_scope_condition

KEYS = [("course", "bio 101"), ("course", "chem 200"), ("office", "financial aid"), ("office", "registrar")]
ACCOUNT = Account(ANA, roles=["instructor", "office"], courses=["BIO  101"], offices=["financial aid"])


def list_keys_in_scope(session, actor):
    with session.transaction(Permission.ADMINISTER) as connection:
        return [
            key
            for kind, key in KEYS
            if connection.scalar(select(literal(1)).where(build_scope_condition(actor, kind, literal(key))))
        ]


def test_scope_covers_assigned_keys_unless_administrator(session):
    save_account(session, Account("other@example.edu", roles=["instructor"], courses=["CHEM 200", "Registrar"]))
    account = replace(ACCOUNT, id=save_account(session, ACCOUNT))
    for other_roles in ([], ["advisor", "analyst", "leadership"]):
        save_account(session, replace(account, roles=[*account.roles, *other_roles]))
        assert list_keys_in_scope(session, sign_in_as(session, ANA).actor) == ["bio 101", "financial aid"]
    save_account(session, replace(account, roles=["office"], courses=[]))
    assert list_keys_in_scope(session, sign_in_as(session, ANA).actor) == ["financial aid"]
    for actor in (session.actor, sign_in_as(session, ADMIN).actor):
        assert list_keys_in_scope(session, actor) == [key for _, key in KEYS]


def test_save_account_validates_courses_and_offices(session):
    for changes, message in (
        ({"roles": ["office"]}, "Only an instructor"),
        ({"roles": ["instructor", "advisor"]}, "Office or Administrator role"),
        ({"offices": ["Finance"]}, "The playbook names no office 'Finance'"),
    ):
        with pytest.raises(InputError, match=message):
            save_account(session, replace(ACCOUNT, **changes))
    assert list_accounts(session) == []


def test_account_accepts_playbooks_other_office(session):
    save_playbook(session, get_default_playbook().copy_with(other_offices=("Counselling",)))
    save_account(session, replace(ACCOUNT, offices=["counselling"]))
    assert list_accounts(session)[0].offices == ["Counselling"]


def test_account_keeps_office_removed_from_playbook(session):
    save_account(session, ACCOUNT)
    playbook = get_default_playbook()
    save_playbook(session, playbook.copy_with(themes={"other": playbook.themes["other"]}))
    save_account(session, replace(list_accounts(session)[0], name="Ana"))
    assert list_accounts(session)[0].offices == ["Financial Aid"]
