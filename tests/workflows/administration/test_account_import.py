import pytest

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.server.oidc import allows_usernames
from core.workflows.administration.account_import import import_accounts
from core.workspace.repositories.accounts import Account, list_accounts, save_account

STAFF_CSV = """Email;Name;Role;Advisor;Capacity
ana@example.edu;Ana;;007;15
ANA@example.edu;;;A. Costa;
dean@example.edu;The Dean;Leadership;;
"""


def test_import_accounts_merges_with_existing_accounts(session):
    save_account(session, Account("dean@example.edu", roles=["analyst"]))
    assert import_accounts(session, InputFile("staff.csv", STAFF_CSV.encode())) == 2
    ana, dean = list_accounts(session)
    assert (ana.name, ana.roles, ana.advisors, ana.capacity) == ("Ana", ["advisor"], ["007", "A. Costa"], 15)
    assert dean.roles == ["analyst", "leadership"]


@pytest.mark.parametrize(
    "row", ["x@example.edu;;boss;;", "x@example.edu;;;;many", ";Nobody;;;", "x@example.edu;;analyst;B;", "ana;Ana;;;"]
)
def test_import_accounts_rolls_back_on_invalid_row(session, row):
    with pytest.raises(InputError, match="row 5"):
        import_accounts(session, InputFile("staff.csv", (STAFF_CSV + row).encode()))
    assert list_accounts(session) == []


def test_import_accounts_normalizes_whitespace_and_numbers(session):
    text = "email,name,role,capacity\nana@example.edu,Ana\u00a0Costa,Advisor.,15.0\nbo@example.edu,Bo,,N/A\n"
    import_accounts(session, InputFile("staff.csv", text.encode()))
    assert [(account.name, account.roles, account.capacity) for account in list_accounts(session)] == [
        ("Ana Costa", ["advisor"], 15),
        ("Bo", ["advisor"], None),
    ]


def test_import_accepts_usernames_only_for_existing_accounts_or_another_claim(session, monkeypatch):
    input_file = InputFile("staff.csv", b"email,capacity\nana,12\n")
    with pytest.raises(InputError, match="'ana' is not valid"):
        import_accounts(session, input_file)
    monkeypatch.setenv("STAYCOURSE_OIDC_CLAIM", "preferred_username")
    assert import_accounts(session, input_file, allow_username=allows_usernames()) == 1
    monkeypatch.delenv("STAYCOURSE_OIDC_CLAIM")
    import_accounts(session, InputFile("staff.csv", b"email,capacity\nana,15\n"), allow_username=allows_usernames())
    assert [(account.email, account.capacity) for account in list_accounts(session)] == [("ana", 15)]


def test_import_accounts_infers_instructor_and_office_roles(session):
    text = "email,course,office\nivy@example.edu,BIO 101,\nivy@example.edu,BIO 102,\nola@example.edu,,registrar\n"
    import_accounts(session, InputFile("staff.csv", text.encode()))
    assert [(account.roles, account.courses, account.offices) for account in list_accounts(session)] == [
        (["instructor"], ["BIO 101", "BIO 102"], []),
        (["office"], [], ["Registrar"]),
    ]
