"""Describes a run in the same words on the screen and on the command line."""

from ...workspace.repositories.refresh.runs import RefreshRun, Resolution, RunStatus

_STATUS_TEXTS = {
    RunStatus.RUNNING: "Running.",
    RunStatus.PUBLISHED: "Published list {list_id}.",
    RunStatus.UNCHANGED: "No change since list {list_id}.",
    RunStatus.BLOCKED: "Blocked by the publication gate.",
    RunStatus.FAILED: "Failed.",
    RunStatus.INTERRUPTED: "Interrupted.",
    RunStatus.CANCELLED: "Cancelled.",
}
_RESOLUTION_TEXTS = {
    Resolution.ACCEPTED: " Accepted and published by {name}.",
    Resolution.DISMISSED: " Dismissed by {name}.",
    Resolution.SUPERSEDED: " A later run replaced it.",
}


def describe_run(run: RefreshRun) -> str:
    """Return the result of `run`, and what has become of it."""
    text = _STATUS_TEXTS[run.status].format(list_id=run.list_id)
    if run.resolution:
        return text + _RESOLUTION_TEXTS[run.resolution].format(name=run.resolved_by)
    return text + " Nothing was published, so advisors keep the list that they had." * run.needs_review
