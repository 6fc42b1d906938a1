"""Bulk import of accounts from a table of staff."""

from dataclasses import replace

from ...errors import InputError, format_names
from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS, normalize_category
from ...ingestion.readers.dispatch import InputFile, read_table
from ...ingestion.table import TextColumn
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import LockMode
from ...workspace.permissions import ROLE_PERMISSIONS, Permission, Role
from ...workspace.repositories.accounts import Account, list_accounts, normalize_address, save_account

_COLUMNS = ("email", "name", "role", "advisor", "programme", "course", "office", "capacity")
_MAX_STAFF_ROWS = 20_000


def import_accounts(session: WorkspaceSession, input_file: InputFile, *, allow_username: bool = False) -> int:
    """Return the number of accounts imported. Raises `InputError` for any invalid row, and then imports none.

    Existing accounts only gain roles and assignments. A new account with no role gets `_infer_roles` of its first row.
    """
    table = read_table(input_file, max_rows=_MAX_STAFF_ROWS)
    if unknown_columns := [text_column.name for key, text_column in table.columns.items() if key not in _COLUMNS]:
        raise InputError(
            f"{input_file.name} has the unknown columns {format_names(unknown_columns)}. "
            f"The allowed columns are {format_names(_COLUMNS)}."
        )
    emails = table["email"].to_strings()
    optional_columns = [
        _normalize_whitespace(table[name]) if name in table else [""] * len(table) for name in _COLUMNS[1:]
    ]
    roles: dict[str, Role] = {role: role for role in ROLE_PERMISSIONS}
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE):
        accounts = {account.email: account for account in list_accounts(session)}
        for row_number, email, name, role, advisor, programme, course, office, capacity in zip(
            table.frame.index, emails, *optional_columns, strict=True
        ):
            try:
                if role and normalize_category(role) not in roles:
                    raise InputError(f"'{role}' is not one of the roles {format_names(roles)}.")
                capacity_text = "" if capacity.lower() in MISSING_VALUE_MARKERS else normalize_category(capacity)
                if capacity_text and not (capacity_text.isdecimal() and len(capacity_text) < 4):
                    raise InputError(f"capacity must be a number of students a week; got '{capacity}'.")
                account = accounts.get(normalize_address(email), Account(email))
                default_roles = [] if account.roles else _infer_roles(advisor or programme, course, office)
                added_roles = [roles[normalize_category(role)]] if role else default_roles
                account = replace(
                    account,
                    name=name or account.name,
                    roles=list(dict.fromkeys([*account.roles, *added_roles])),
                    advisors=[*account.advisors, *filter(None, [advisor])],
                    programmes=[*account.programmes, *filter(None, [programme])],
                    courses=[*account.courses, *filter(None, [course])],
                    offices=[*account.offices, *filter(None, [office])],
                    capacity=int(capacity_text) if capacity_text else account.capacity,
                )
                accounts[normalize_address(email)] = replace(
                    account, id=save_account(session, account, allow_username=allow_username)
                )
            except InputError as error:
                raise InputError(f"{input_file.name}, row {row_number}: {error} Nothing was imported.") from error
    return len(set(map(normalize_address, emails)))


def _infer_roles(caseload: str, course: str, office: str) -> list[Role]:
    """Return the roles that a row's filled cells require, or advisor if none is filled."""
    cells: dict[Role, str] = {"advisor": caseload, "instructor": course, "office": office}
    return [role for role, cell in cells.items() if cell] or ["advisor"]


def _normalize_whitespace(text_column: TextColumn) -> list[str]:
    """A staff list pasted from a web page contains no-break spaces and line breaks."""
    return [" ".join(text.split()) for text in text_column.to_strings()]
