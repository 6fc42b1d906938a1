"""The command that erases students from the workspace."""

import sys
from typing import Annotated

import typer

from ..errors import InputError, format_names, pluralize
from .commands import app
from .workspace_commands import open_workspace

_ID_HELP = "A student's id, e-mail address or other key. Give a numeric key other than the id as COLUMN=VALUE."


@app.command("erase")
def run_erase(student_ids: Annotated[list[str], typer.Argument(metavar="STUDENT_ID...", help=_ID_HELP)]) -> None:
    """Erase students from the workspace for good. After a restore, repeat the erasures made since the backup."""
    from ..workflows.administration.data_subject_requests import list_erasure_warnings, run_erasure

    with open_workspace() as session:
        report = run_erasure(session, student_ids)
    for student_id, summary in report.summaries.items():
        print(
            f"Erased {student_id} from {pluralize(summary.row_count, 'row')} of files, every list and the contact log."
        )
    for warning in list_erasure_warnings(report):
        # A file's cells must not be able to send control codes to the terminal.
        print("Warning:", "".join(char if char.isprintable() else " " for char in warning), file=sys.stderr)
    if report.not_found:
        missing_ids = format_names(report.not_found, len(report.not_found))
        raise InputError(f"Nothing is held under {missing_ids}. Give an id as it is in the files: 007 is not 7.")
    if report.residues:
        raise typer.Exit(1)
