import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import select
from workspace.student_factories import read_stored_text

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout.schema import ColumnSpec, Layout
from core.ingestion.table import SourceTables, Table
from core.workspace.database.schema import file_parts, row_segments
from core.workspace.permissions import Permission
from core.workspace.repositories.cohorts import delete_cohort, insert_cohort, load_sources, prepare_cohort
from core.workspace.repositories.storage.segments import encode_table, insert_segments, select_table
from core.workspace.repositories.students.erasure import erase_student
from core.workspace.shared_rows import RowReferences

LAYOUT = Layout(name="Notes", ids=["id"], columns=[ColumnSpec(name="id", role="id")])


def make_sources(rows, columns=("id", "note")):
    frame = pd.DataFrame(rows, columns=list(columns), index=np.arange(len(rows)) + 2, dtype="str").astype("category")
    return SourceTables(Table("notes.csv", frame))


def prepare_sources(session, sources):
    return prepare_cohort(session, sources, LAYOUT, build_labels(build_cohort(sources, LAYOUT)))


def store_sources(session, sources):
    return insert_cohort(session, "Notes", prepare_sources(session, sources))


def count_stored_rows(session):
    with session.workspace.engine.connect() as connection:
        return sum(connection.scalars(select(row_segments.c.row_count)))


def assert_stored(session, cohort_id, sources):
    assert load_sources(session, cohort_id).cohort.frame.astype(object).equals(sources.cohort.frame.astype(object))


def test_uploads_share_unchanged_rows_in_any_order(session):
    rng, rows, uploads = np.random.default_rng(0), [], {}
    # So many columns that the combined code of a row exceeds 64 bits.
    columns = ["id", *(f"value {index}" for index in range(30))]
    for week in range(5):
        for index in range(10):
            row = [f"s{week}-{index}", *rng.choice([None, "é", "007", *"abcdefg"], 30)]
            rows.insert(rng.integers(len(rows) + 1), row)
        rows[0] = [*rows[0][:-1], f"changed {week}"]
        sources = make_sources(rows[:: -1 if week % 2 else 1], columns)
        uploads[store_sources(session, sources)] = sources

    def count_distinct_rows():
        return len(pd.concat(item.cohort.frame.astype(object) for item in uploads.values()).drop_duplicates())

    while uploads:
        assert count_stored_rows(session) == count_distinct_rows() < 60
        for cohort_id, sources in uploads.items():
            assert_stored(session, cohort_id, sources)
        deleted_id = int(rng.choice(list(uploads)))
        delete_cohort(session, deleted_id)
        del uploads[deleted_id]
    assert count_stored_rows(session) == 0


def test_erasure_deletes_shared_rows(session):
    rows = [["s1", "private remark"], ["s2", "other remark"]]
    cohort_ids = [store_sources(session, make_sources(items)) for items in (rows, [*rows, ["s3", None]])]
    assert "private remark" in read_stored_text(session)
    erase_student(session, "s1")
    assert "private remark" not in read_stored_text(session) and count_stored_rows(session) == 2
    assert [[*load_sources(session, item).cohort.frame["id"]] for item in cohort_ids] == [["s2"], ["s2", "s3"]]


def test_insert_cohort_stores_rows_that_were_deleted_after_preparation(session):
    sources = make_sources([["s1", "a"], ["s2", "b"]])
    first_id = store_sources(session, sources)
    pending = prepare_sources(session, sources)
    delete_cohort(session, first_id)
    assert_stored(session, insert_cohort(session, "Notes", pending), sources)


def test_encode_table_keeps_empty_tables_and_columns(session):
    with session.transaction(Permission.EDIT_DATA) as connection:
        earlier_keys = []
        for cells in ([], [None], [None] * 3, [], ["a", None]):
            table = pa.table({"note": pa.array(cells, pa.large_string())})
            encoded = encode_table(connection, file_parts, table, np.arange(len(cells)), earlier_keys)
            insert_segments(connection, [encoded])
            earlier_keys.append(encoded.values["segment_keys"])
            references = RowReferences.deserialize(earlier_keys[-1], encoded.values["cells"])
            assert select_table(connection, references).to_pydict() == {"note": cells}
