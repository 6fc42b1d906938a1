"""The command that refreshes lists from their saved sources."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from ..findings import Severity
from .commands import JsonFlag, app
from .workspace_commands import open_workspace, remove_control_characters

if TYPE_CHECKING:
    from ..workflows.refresh.pipeline import RefreshResult


@app.command("refresh")
def run_refresh(
    list_names: Annotated[
        list[str] | None, typer.Option("--list", metavar="NAME", help="Refresh only this list. Repeatable.")
    ] = None,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Publish despite this blocking finding. Repeatable.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the saved sources, score, and publish through the gate. Exits 2 if a run fails or is blocked."""
    from ..workflows.mail.delivery import deliver_outbox
    from ..workflows.mail.settings import is_mail_configured, require_mail_settings
    from ..workflows.refresh.pipeline import find_plans, refresh_list

    results: list[RefreshResult] = []
    with open_workspace() as session:
        plans = find_plans(session, list_names or ())
        for plan in plans:
            if result := refresh_list(session, plan.id, accept=accept or ()):
                results.append(result)
                if not as_json:
                    print(_format_result(result), file=sys.stderr if result.run.needs_review else sys.stdout)
        if is_mail_configured() and (report := deliver_outbox(session, require_mail_settings())).unsent_count:
            print(f"Warning: {report.error} See Settings > E-mail.", file=sys.stderr)
    if as_json:
        print(json.dumps({"runs": [*map(_serialize_result, results)]}))
    elif not plans:
        print("Nothing was refreshed: every list with a refresh has ended. Name one with --list to publish it again.")
    if any(result.run.needs_review for result in results):
        raise typer.Exit(2)


def _serialize_result(result: RefreshResult) -> dict[str, object]:
    run, candidate = result.run, result.candidate
    return {
        "list_name": run.list_name,
        "status": run.status.value,
        "list": run.list_id,
        "findings": [
            {"code": finding.code, "severity": finding.severity.value, "message": str(finding)}
            for finding in run.findings
        ],
        "candidate": candidate
        and {
            "model": candidate.model_id,
            "verdict": candidate.comparison and candidate.comparison.verdict,
            "error": str(candidate.error) or None,
        },
    }


def _format_result(result: RefreshResult) -> str:
    from ..workflows.refresh.descriptions import describe_run

    run, candidate = result.run, result.candidate
    lines = [f"{run.list_name}: {describe_run(run)}"]
    for finding in run.findings:
        label = f"[{finding.code}]" if finding.severity is Severity.BLOCKING else "Warning:"
        lines.append(f"{label} {finding.render(hints=False)}")
    if run.needs_review and run.list_id:
        lines.append("Correct the data, review the list under Sources, or accept each finding with --accept CODE.")
    if candidate and candidate.comparison:
        verdict = candidate.comparison.verdict
        lines.append(f"Model {candidate.model_id} is a candidate ({verdict}). Adopt or decline it under Sources.")
    elif candidate:
        lines.append(f"Warning: a candidate model could not be trained. {candidate.error}")
    return remove_control_characters("\n".join(lines))
