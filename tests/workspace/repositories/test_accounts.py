"""From an ID token's claims to an account: changed subjects and addresses, sign-outs, and address validation."""

import itertools
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
import workspace_factories
from sqlalchemy import select, text
from workspace_factories import ADMIN, ANA, BEN

from core.errors import InputError
from core.server.oidc import REQUIRED_SETTINGS, load_oidc_config, revoke_session
from core.workspace.database.connection import Workspace, upgrade_schema
from core.workspace.database.dialects import LockMode
from core.workspace.database.schema import entries, get_utc_now, metadata, sign_outs
from core.workspace.permissions import Permission, PermissionDeniedError
from core.workspace.repositories.accounts import Account, list_accounts, remove_account, reset_sign_ins, save_account
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.contact_log import can_amend, list_entries
from core.workspace.repositories.outreach_statistics import compute_outreach_statistics
from core.workspace.repositories.sign_outs import record_sign_out

KEYCLOAK = "https://id.example.edu/realms/campus"
TENANT = "11111111-2222-3333-4444-555555555555"
ENTRA = f"https://login.microsoftonline.com/{TENANT}/v2.0"
NEW_ADDRESS = "ana.costa@example.edu"
_token_numbers = itertools.count()


def make_oidc_config(issuer=KEYCLOAK, administrator=ADMIN):
    values = ("https://s.example.edu", issuer, "client", "secret", administrator)
    return load_oidc_config(dict(zip(REQUIRED_SETTINGS, values, strict=True)))


def make_claims(email, subject, **extra):
    """Each call's `iat` is later than the previous one's."""
    issued_at = int(time.time()) - 3600 + next(_token_numbers)
    return {"is_logged_in": True, "iat": issued_at, "iss": KEYCLOAK, "sub": subject, "email": email} | extra


def sign_in(session, email, subject, issuer=KEYCLOAK, administrator=ADMIN, **extra):
    claims = make_claims(email, subject, **{"iss": issuer} | extra)
    return session.workspace.create_session(
        make_oidc_config(issuer, administrator).authenticate_claims(session.workspace, claims)
    )


def get_account(session, email):
    return next(account for account in list_accounts(session) if account.email == email)


@pytest.fixture(autouse=True)
def staff_accounts(session):
    workspace_factories.create_accounts(session)


def test_sign_out_survives_a_restart_and_stores_no_claim(session, home):
    claims = make_claims(ANA, "subject-ana", nonce="nonce-1")
    for _ in range(2):
        revoke_session(session.workspace, claims)
    with closing(Workspace(home)) as restarted:
        assert make_oidc_config().authenticate_claims(restarted, claims) is None
        assert make_oidc_config().authenticate_claims(restarted, claims | {"nonce": "nonce-2"}).name == ANA
    with session.transaction(Permission.ADMINISTER) as connection:
        (row,) = connection.execute(select(sign_outs)).all()
    assert not any(value in str(row) for value in (ANA, "subject-ana", "nonce-1"))


def test_sign_out_deletes_only_expired_rows(session):
    for digest, hours in (("current", 1), ("expired", -1), ("latest", 1)):
        record_sign_out(session.workspace, digest, get_utc_now() + timedelta(hours=hours))
    with session.transaction(Permission.ADMINISTER) as connection:
        assert set(connection.scalars(select(sign_outs.c.session_digest))) == {"current", "latest"}


def test_restore_invalidates_cookies(session, home, cli, tmp_path):
    secret = make_oidc_config().build_streamlit_auth(home)["cookie_secret"]
    assert cli("backup", "--out", tmp_path / "backup.zip").exit_code == 0
    assert make_oidc_config().build_streamlit_auth(home)["cookie_secret"] == secret
    session.workspace.engine.dispose()
    assert cli("restore", tmp_path / "backup.zip", "--replace").exit_code == 0
    assert make_oidc_config().build_streamlit_auth(home)["cookie_secret"] != secret


@pytest.mark.parametrize("email", [ANA, ADMIN])
def test_entra_account_survives_a_new_app_registration(session, email):
    # Without `oid`, the stored subject has 0.2.0's form.
    account_id = sign_in(session, email, "first app", ENTRA).actor.account_id
    for subject in ("first app", "second app"):
        assert sign_in(session, email, subject, ENTRA, tid=TENANT, oid="ana").actor.account_id == account_id
    for issuer in (ENTRA, "https://login.microsoftonline.com/example.edu/v2.0"):
        with pytest.raises(PermissionDeniedError, match="Someone else first signed in"):
            sign_in(session, email, "third", issuer, iss=ENTRA, tid=TENANT, oid="someone else")


def test_oid_is_ignored_for_other_providers(session):
    sign_in(session, ANA, "ana", tid=TENANT, oid="same")
    with pytest.raises(PermissionDeniedError):
        sign_in(session, ANA, "someone else", tid=TENANT, oid="same")


def test_reset_restores_access_after_a_subject_change(session, cli):
    account_ids = {email: sign_in(session, email, f"old {email}").actor.account_id for email in (ADMIN, ANA, BEN)}
    with pytest.raises(PermissionDeniedError, match=f"staycourse reset-sign-in {ADMIN}"):
        sign_in(session, ADMIN, "new admin")
    for arguments in ([], [ADMIN, "--all"], [ADMIN, "typo@example.edu"]):
        assert cli("reset-sign-in", *arguments).exit_code == 2
    assert get_account(session, ADMIN).is_linked
    assert cli("reset-sign-in", ADMIN.upper()).exit_code == 0
    admin = sign_in(session, ADMIN, "new admin")
    with pytest.raises(PermissionDeniedError, match="Reset sign-in"):
        sign_in(session, ANA, "new ana")
    reset_sign_ins(admin, [ANA])
    assert sign_in(session, ANA, "new ana").actor.account_id == account_ids[ANA]
    with pytest.raises(PermissionDeniedError):
        sign_in(session, ANA, f"old {ANA}")
    assert cli("reset-sign-in", "--all").exit_code == 0
    assert sign_in(session, BEN, "new ben").actor.account_id == account_ids[BEN]
    assert f"Account {ANA}: sign-in reset" in list(read_audit_log(session, actor_name=ADMIN)["what"])


def test_changed_address_keeps_account_caseload_and_authorship(session):
    frame = workspace_factories.make_current_frame()
    frame.loc[frame["advisor"] == "Cy C.", "advisor"] = ANA
    workspace_factories.publish_frame(session, frame)
    old_claims = make_claims(ANA, "ana")
    before = session.workspace.create_session(make_oidc_config().authenticate_claims(session.workspace, old_claims))
    workspace_factories.log_contact(before, workspace_factories.list_students(before)[0], "Under the old address")

    after = sign_in(session, NEW_ADDRESS, "ana")
    assert (after.actor.name, after.actor.account_id) == (NEW_ADDRESS, before.actor.account_id)
    assert len(workspace_factories.list_students(after)) == 180 and ANA in get_account(session, NEW_ADDRESS).advisors
    assert can_amend(after, list_entries(after)[0].author_id)
    assert make_oidc_config().authenticate_claims(session.workspace, old_claims).name == NEW_ADDRESS

    with pytest.raises(PermissionDeniedError, match="no account"):
        sign_in(session, ANA, "next holder")
    save_account(session, Account(ANA, roles=["advisor"], advisors=["Ana A."]))
    assert make_oidc_config().authenticate_claims(session.workspace, old_claims).account_id == before.actor.account_id
    next_holder = sign_in(session, ANA, "next holder")
    assert not can_amend(next_holder, list_entries(next_holder)[0].author_id)


def test_unused_old_address_leaves_the_caseload(session):
    sign_in(session, ANA, "ana")
    renamed, frame = sign_in(session, NEW_ADDRESS, "ana"), workspace_factories.make_current_frame()
    frame["advisor"] = [NEW_ADDRESS] * 10 + [ANA] * 290
    workspace_factories.publish_frame(session, frame)
    assert len(workspace_factories.list_students(renamed)) == 10


@pytest.mark.parametrize("taken_address", [BEN, workspace_factories.ANALYST, ADMIN])
def test_reassigned_address_does_not_take_over_its_account(session, taken_address):
    sign_in(session, BEN, "ben")
    sign_in(session, ADMIN, "admin")
    expected, accounts = sign_in(session, ANA, "ana").actor, list_accounts(session)
    assert sign_in(session, taken_address, "ana").actor == expected
    assert list_accounts(session) == accounts


def test_configured_address_stays_on_its_account_until_the_setting_changes(session):
    expected = sign_in(session, ADMIN, "admin").actor
    assert sign_in(session, "head@example.edu", "admin").actor == expected
    with pytest.raises(PermissionDeniedError):
        sign_in(session, ADMIN, "next holder")
    renamed = sign_in(session, "head@example.edu", "admin", administrator="head@example.edu").actor
    assert renamed == replace(expected, name="head@example.edu")


def test_address_is_editable_only_while_unlinked(session):
    account_id = sign_in(session, ANA, "ana").actor.account_id
    edited = replace(get_account(session, ANA), email=NEW_ADDRESS)
    with pytest.raises(InputError, match="comes from the sign-in service"):
        save_account(session, edited)
    reset_sign_ins(session, [ANA])
    with pytest.raises(InputError, match="already has an account"):
        save_account(session, replace(edited, email=BEN))
    save_account(session, edited)
    assert sign_in(session, NEW_ADDRESS, "new subject").actor.account_id == account_id
    remove_account(session, account_id)
    with pytest.raises(InputError, match="has been removed"):
        save_account(session, edited)


def test_new_addresses_are_validated(session):
    invalid = ["", "ana", "ana@", "@example.edu", "ana@example", "a@b@example.edu", "ana@example..edu", "a b@c.edu"]
    invalid += [
        "<a@example.edu>",
        "mailto:a@example.edu",
        "a@example.edu;",
        "a@\u2060example.edu",
        "a" * 250 + "@b.edu",
    ]
    for email in invalid:
        with pytest.raises(InputError, match=r"not valid|empty|U\+2060"):
            save_account(session, Account(email, roles=["advisor"]))
    for email in ("o'brien+x@mail.example.ac.uk", "a_b.com#EXT#@t.onmicrosoft.com", "josé@universität.example"):
        save_account(session, Account(email, roles=["advisor"]))
    assert len(list_accounts(session)) == len(workspace_factories.STAFF) + 3


def test_existing_username_account_stays_usable(session):
    save_account(session, Account("di", roles=["advisor"]), allow_username=True)
    save_account(session, replace(get_account(session, "di"), roles=["analyst"]))
    assert sign_in(session, "di", "di").actor.has_permission(Permission.EDIT_DATA)


def test_migration_attributes_entries_to_accounts_that_predate_them(session):
    statements = [
        "INSERT INTO aliases (alias, student_key) VALUES ('alias', 'id:1')",
        "INSERT INTO accounts (id, created_at, created_by, email, name, roles) "
        "VALUES (7, '2026-02-01', '', 'a', '', '[]')",
    ]
    statements += [
        "INSERT INTO entries (created_at, created_by, token, alias, listed_risk, listed_band, kind, day, how, result, "
        "referral, note, struck_out) "
        f"VALUES ('{day}', '{author}', '{day}', 'alias', 0, '', '', '{day}', '', '', '', '', FALSE)"
        for day, author in (("2026-01-01", "a"), ("2026-03-01", "a"), ("2026-04-01", "removed"))
    ]
    with session.transaction(Permission.ADMINISTER, LockMode.EXCLUSIVE) as connection:
        metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
        upgrade_schema(connection, "0001")
        for statement in statements:
            connection.execute(text(statement))
        upgrade_schema(connection, "0002")
        assert connection.scalars(select(entries.c.author_id).order_by(entries.c.id)).all() == [None, 7, None]


def test_outreach_counts_of_a_small_group_need_every_contact_log(session):
    workspace_factories.publish_frame(
        session,
        workspace_factories.set_high_risk_values(workspace_factories.make_current_frame().iloc[:5], slice(None)),
    )
    assert compute_outreach_statistics(workspace_factories.sign_in_as(session, ADMIN)).high_count == 5
    for email in (workspace_factories.DEAN, workspace_factories.ANALYST):
        assert compute_outreach_statistics(workspace_factories.sign_in_as(session, email)) is None
