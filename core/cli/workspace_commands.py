"""The commands that work on the workspace: STAYCOURSE_HOME, or STAYCOURSE_DATABASE_URL."""

import getpass
import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError, format_names
from ..findings import Finding, render_messages
from ..outreach.list_names import DEFAULT_LIST_NAME
from ..workflows.datasets.file_options import FileOptions
from .commands import AsOfOption, CohortArgument, JsonFlag, app, register_command
from .layout_options import GradeDefinitions, parse_file_options

if TYPE_CHECKING:
    from ..workflows.publishing.publish import PublishResult
    from ..workspace.database.connection import WorkspaceSession
    from ..workspace.permissions import Actor


def _get_operator() -> Actor:
    """Return an actor with every permission: a user who can run a command can also read the database directly."""
    from ..workspace.permissions import Actor, Permission

    name = "command line"
    with suppress(KeyError, OSError):
        name += f" ({getpass.getuser()})"
    return Actor(name, frozenset(Permission))


@contextmanager
def open_workspace(*, create: bool = False) -> Iterator[WorkspaceSession]:
    """Yield a session on the workspace. Raises `InputError` if it is missing, unless `create` is set."""
    from ..workspace.database.connection import OpenMode, Workspace, get_default_home

    with closing(Workspace(get_default_home(), mode=OpenMode.CREATE if create else OpenMode.EXISTING)) as workspace:
        yield workspace.create_session(_get_operator())


@register_command("publish", parse_file_options)
def run_publish(
    file_options: FileOptions,
    file: CohortArgument,
    model: Annotated[list[Path], typer.Option(help="A model file. Repeat it for a series.")],
    as_of: AsOfOption = None,
    list_name: Annotated[
        str, typer.Option("--list", metavar="NAME", help="Replace only the list of this name.")
    ] = DEFAULT_LIST_NAME,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Publish despite this blocking finding. Repeatable.")
    ] = None,
    grade: GradeDefinitions = None,
    again: Annotated[
        bool, typer.Option("--again", help="Publish data that was withdrawn, ended or corrected.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Score current students and put the list in front of their advisors."""
    from ..dataset.as_of import AsOf
    from ..ingestion.readers.dispatch import InputFile
    from ..workflows.publishing.gate import PublicationBlockedError
    from ..workflows.publishing.publish import AlreadyPublishedError, publish_files

    parsed_as_of = AsOf.parse(as_of or (), date.today())
    sources, model_files = file_options.read_sources(file), [InputFile.from_path(path) for path in model]
    try:
        with open_workspace(create=True) as session:
            result = publish_files(
                session,
                sources,
                model_files,
                parsed_as_of,
                allow_republish=again,
                accept=accept or (),
                grade_definitions=grade or (),
                list_name=list_name,
            )
    except PublicationBlockedError as error:
        if as_json:
            blocking, warnings = _serialize_findings(error.blocking), render_messages(error.warnings)
            print(json.dumps({"status": "refused", "blocking": blocking, "warnings": warnings}))
        raise
    except AlreadyPublishedError as error:
        print(json.dumps({"status": "already published", "list": error.publication.list_id}) if as_json else error)
    else:
        print(_format_publish_json(result) if as_json else _format_publish_text(result))


def _serialize_findings(findings: list[Finding]) -> list[dict[str, str]]:
    return [{"code": finding.code, "message": str(finding)} for finding in findings]


def _format_publish_json(result: PublishResult) -> str:
    publication, preview = result.publication, result.preview
    summary = {
        "status": "published",
        "list": publication.list_id,
        "list_name": publication.list_name,
        "as_of": str(publication.as_of),
        "checkpoint": publication.checkpoint,
        "as_of_time": preview.stored_list.as_of_time or None,
        "corrected_columns": list(result.corrected_columns),
        "bands": preview.band_counts,
        "new": preview.added_count,
        "gone": preview.removed_count,
        "newly_high": preview.newly_high_count,
        "unassigned_high": preview.unassigned_high_count,
        "unmatched": preview.unmatched_advisors,
        "accepted": _serialize_findings(result.report.blocking),
        "warnings": render_messages(result.report.warnings),
    }
    return json.dumps(summary)


def _format_publish_text(result: PublishResult) -> str:
    from ..dataset.layout.checkpoint import format_checkpoint

    publication, preview = result.publication, result.preview
    checkpoint_text = preview.stored_list.as_of_time or format_checkpoint(publication.checkpoint)
    name_text = "" if publication.list_name == DEFAULT_LIST_NAME else f" ({publication.list_name})"
    lines = [
        f"Published list {publication.list_id}{name_text} as of {publication.as_of}, predicted at {checkpoint_text}.",
        preview.headline + " Every one of them is simulated." * publication.simulated,
        preview.change_summary,
    ]
    if result.corrected_columns:
        lines.append(f"Kept the dashboard's corrections to {format_names(result.corrected_columns, 50)}.")
    if preview.unmatched_advisors:
        lines.append(f"Advisors with no account under People: {format_names(preview.unmatched_advisors, 50)}.")
    if preview.unassigned_high_count:
        lines.append(f"High students in nobody's caseload, whom administrators see: {preview.unassigned_high_count:,}.")
    lines += [f"Accepted [{finding.code}]: {finding}" for finding in result.report.blocking]
    return remove_control_characters("\n".join(lines + [f"Warning: {warning}" for warning in result.report.warnings]))


def remove_control_characters(text: str) -> str:
    """Return `text` for a terminal, to which a file's cells must not be able to send control codes."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


@app.command("backup")
def run_backup(out: Annotated[Path, typer.Option(help="The zip file to write.")]) -> None:
    """Copy the whole workspace to one file. The dashboard can stay open."""
    from ..workflows.administration.backups import back_up_workspace
    from ..workspace.database.connection import get_default_home

    if not back_up_workspace(get_default_home(), _get_operator(), out):
        print("Warning: the workspace cannot be written, so its audit log omits this backup.", file=sys.stderr)
    print(f"Wrote {out}. It holds every student's data, unencrypted: keep it as safe as the server.")


@app.command("restore")
def run_restore(
    file: Annotated[Path, typer.Argument(help="A zip file made by backup.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace the workspace, and keep a copy.")] = False,
) -> None:
    """Fill an empty workspace from a backup, on either database."""
    from ..server.oidc import revoke_all_sessions
    from ..workflows.administration.backups import restore_workspace
    from ..workspace.database.connection import get_default_home

    copy_path = restore_workspace(get_default_home(), _get_operator(), file, replace=replace)
    # The backup lacks the sign-outs made since it was written.
    revoke_all_sessions(get_default_home())
    print(f"Restored the workspace from {file}.")
    if copy_path:
        print(f"Kept the replaced workspace as {copy_path}. It holds students' data: delete it when it is not needed.")


@app.command("reset-sign-in")
def run_reset_sign_in(
    addresses: Annotated[list[str] | None, typer.Argument(help="The accounts' sign-in addresses.")] = None,
    is_all: Annotated[bool, typer.Option("--all", help="Reset every account.")] = False,
) -> None:
    """Let people back in whose id at the sign-in service has changed. They keep their roles, caseload and notes."""
    from ..workspace.repositories.accounts import list_accounts, reset_sign_ins

    if bool(addresses) == is_all:
        raise InputError("Specify either one or more addresses or --all, but not both.")
    with open_workspace() as session:
        emails = addresses or [account.email for account in list_accounts(session)]
        reset_sign_ins(session, emails)
    print(f"Accounts reset: {len(emails):,}. Each is linked to whoever next signs in with its address.")
