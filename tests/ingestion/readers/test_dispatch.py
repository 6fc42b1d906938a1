import gzip
import io
import tracemalloc
import zipfile
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_factories import get_table_cells, make_table

from core.errors import InputError
from core.ingestion import limits
from core.ingestion.readers.dispatch import InputFile, read_table

CSV = b"id,gpa,campus\n007,3.5,North\n008,,South\n"
FRAME = pd.DataFrame({"id": ["007", "008"], "gpa": [3.5, None], "campus": ["North", "South"]})


def make_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def make_workbook(frame):
    buffer = io.BytesIO()
    frame.to_excel(buffer, index=False, engine="xlsxwriter")
    return buffer.getvalue()


FILES_BY_FORMAT = {
    "csv": CSV,
    "gzip": gzip.compress(CSV, mtime=0),
    "zip": make_zip(students=CSV),
    "parquet": FRAME.to_parquet(),
    "xlsx": make_workbook(FRAME),
}


@pytest.mark.parametrize("file_format", FILES_BY_FORMAT)
def test_read_table_detects_format_from_content(file_format):
    assert get_table_cells(make_table(FILES_BY_FORMAT[file_format], "export.dat")) == get_table_cells(make_table(CSV))


@pytest.mark.parametrize("file_format", ["gzip", "zip", "parquet", "xlsx"])
def test_read_table_rejects_truncated_file(file_format):
    with pytest.raises(InputError, match="damaged, password-protected or truncated"):
        make_table(FILES_BY_FORMAT[file_format][:-20])


def test_read_table_rejects_corrupt_parquet_header():
    with pytest.raises(InputError, match="damaged"):
        make_table(FILES_BY_FORMAT["parquet"].replace(b"campus", b"c\x80mpus"))


def test_read_table_rejects_zip_with_several_members():
    with pytest.raises(InputError, match="contains 'a', 'b'"):
        make_table(make_zip(a=CSV, b=CSV))


def test_from_path_names_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.csv cannot be opened"):
        InputFile.from_path(tmp_path / "nowhere.csv")


@pytest.mark.parametrize("compress", [gzip.compress, lambda data: make_zip(bomb=data)], ids=["gzip", "zip"])
def test_read_table_rejects_decompression_bomb_in_bounded_memory(compress, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**24)
    bomb = compress(b"0" * 2**25)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="over the limit"):
            make_table(bomb)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_read_table_rejects_gzip_over_default_limit():
    with pytest.raises(InputError, match="over the limit of 1 GB"):
        make_table(gzip.compress(bytes(2**24)) * 65)


@pytest.mark.parametrize(
    "serialize", [lambda frame: frame.to_csv(index=False).encode(), pd.DataFrame.to_parquet, make_workbook]
)
def test_read_table_enforces_exact_row_limit(serialize):
    input_file = InputFile("file", serialize(pd.DataFrame({"id": range(300), "gpa": 2.5})))
    assert len(read_table(input_file, max_rows=300)) == 300
    with pytest.raises(InputError, match="over 299 rows"):
        read_table(input_file, max_rows=299)


def test_read_table_rejects_too_many_columns():
    header = ",".join(f"c{n}" for n in range(limits.MAX_COLUMNS + 1))
    with pytest.raises(InputError, match="2,001 columns"):
        make_table(f"{header}\n{header}\n")


def test_read_table_rejects_file_over_limit_after_row_padding():
    with pytest.raises(InputError, match="over the limit"):
        make_table(",".join(f"c{n}" for n in range(1500)) + "\n1,1" * 1_000_000)


@st.composite
def generate_corrupt_files(draw):
    data = bytearray(FILES_BY_FORMAT[draw(st.sampled_from(sorted(FILES_BY_FORMAT)))])
    for position_per_mille, byte in draw(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=4)):
        data[position_per_mille * len(data) // 1000] = byte
    return bytes(data)


@settings(max_examples=300)
@given(st.binary() | st.text(',;\t"\r\n a1.-é\0\ufeff').map(str.encode) | generate_corrupt_files())
def test_read_table_returns_table_or_raises_input_error(data_directory):
    with suppress(InputError):
        table = make_table(data_directory)
        assert len(table) > 0
        assert all(len(cells) == len(table) for cells in get_table_cells(table).values())


@pytest.mark.parametrize(
    "data",
    [b"", b"email,role\n", make_workbook(pd.DataFrame()), FRAME[:0].to_parquet()],
    ids=["empty", "header", "xlsx", "parquet"],
)
def test_empty_file_error_does_not_assume_student_rows(data):
    with pytest.raises(InputError, match=r"is empty|has no rows") as raised:
        make_table(data, "staff")
    assert "student" not in str(raised.value)
