from sqlalchemy import select

from core.workspace.database.schema import metadata
from core.workspace.permissions import Permission


def dump_database(session):
    """Every row of every table."""
    with session.transaction(Permission.ADMINISTER) as connection:
        return {
            table.name: [tuple(row) for row in connection.execute(select(table).order_by(*table.primary_key))]
            for table in metadata.sorted_tables
        }
