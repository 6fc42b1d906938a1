"""The stage of each row of a stored list."""

import pandas as pd
from sqlalchemy import Connection, select

from ....dataset.layout.checkpoint import convert_to_stage
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute
from ...database.schema import list_rows
from ...permissions import Permission


def read_stages(session: WorkspaceSession, list_id: int) -> pd.DataFrame:
    """Return each row's `student_key`, `programme` and `stage`, which is 0 without a checkpoint."""
    query = select(*list_rows.c["student_key", "programme", "checkpoint"]).where(list_rows.c.list_id == list_id)

    def read_frame(connection: Connection) -> pd.DataFrame:
        frame = pd.read_sql(query, connection)
        stages = frame.pop("checkpoint").map(convert_to_stage).astype(int)
        return frame.assign(stage=stages)

    return get_or_compute(session, Permission.VIEW_STUDENTS, [list_id], "stages", read_frame)
