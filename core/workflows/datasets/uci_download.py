"""Downloads UCI 697, the public cohort that HLR-STACK was published on. It is the only outside request."""

import http.client
import os
import urllib.request

from ...dataset.layout.storage import load_builtin_layouts, recognise_layout
from ...errors import InputError
from ...ingestion import limits
from ...ingestion.readers.dispatch import InputFile, read_sources
from ...workspace.database.connection import WorkspaceSession
from .draft import CohortDraft

UCI_URL = "https://archive.ics.uci.edu/static/public/697/predict+students+dropout+and+academic+success.zip"
UCI_ROW_COUNT = 4424


def add_uci_cohort(session: WorkspaceSession) -> int:
    """Download and store the cohort, and return its id. STAYCOURSE_UCI_URL overrides the URL.

    Raises `InputError` if the download fails or is not UCI 697.
    """
    url = os.environ.get("STAYCOURSE_UCI_URL", UCI_URL)
    manual_instructions = f"On any machine that is online, download {UCI_URL} and upload it under “Upload and check”."
    try:
        with urllib.request.urlopen(url, timeout=20) as response:
            sources = read_sources(InputFile("UCI 697.zip", response.read(limits.MAX_FILE_BYTES // 100)))
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"UCI 697 could not be downloaded; this machine may be offline. {manual_instructions}"
        ) from error
    except InputError as error:
        raise InputError(f"What was downloaded is not a table. {manual_instructions}") from error
    if recognise_layout(sources.cohort) is not load_builtin_layouts()["uci697"] or len(sources.cohort) != UCI_ROW_COUNT:
        raise InputError(
            f"What was downloaded is not UCI 697's {UCI_ROW_COUNT:,} students, so it was not saved. "
            f"{manual_instructions}"
        )
    return CohortDraft.from_upload(sources).save(session, "UCI 697")
