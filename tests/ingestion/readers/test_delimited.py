import pytest
from table_factories import get_table_cells, make_table

from core.errors import InputError
from core.ingestion.readers.delimited import read_delimited

CSV_TEXT = "id,name,gpa\n007,José,3.5\n7,Zoë,\n0070,None,2\n"
EXPECTED_CELLS = {"id": ["007", "7", "0070"], "name": ["José", "Zoë", "None"], "gpa": ["3.5", "", "2"]}
FILE_VARIANTS = {
    "clean": CSV_TEXT.encode(),
    "semicolons": CSV_TEXT.replace(",", ";").encode(),
    "tabs": CSV_TEXT.replace(",", "\t").encode(),
    "bars": CSV_TEXT.replace(",", "|").encode(),
    "byte order mark": CSV_TEXT.encode("utf-8-sig"),
    "UTF-16": CSV_TEXT.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CSV_TEXT.encode("cp1252"),
    "Windows line ends": CSV_TEXT.replace("\n", "\r\n").encode(),
    "old Mac line ends": CSV_TEXT.replace("\n", "\r").encode(),
    "no last line end": CSV_TEXT.rstrip().encode(),
    "spaces": CSV_TEXT.replace(",", " , ").encode(),
    "separator line": ("sep=;\n" + CSV_TEXT.replace(",", ";")).encode(),
    "trailing separators": CSV_TEXT.replace("\n", ",\n").encode(),
    "padded with NULs": CSV_TEXT.replace("José", "José\0\0").encode(),
    "ids guarded from Excel": CSV_TEXT.replace("007,", '="007",').encode(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_delimited_gives_same_cells_for_each_variant(variant):
    assert get_table_cells(make_table(FILE_VARIANTS[variant])) == EXPECTED_CELLS


def test_read_delimited_keeps_quoted_separators_and_newlines():
    table = make_table('id,note\n1,"a, b"\n2,"two\nlines"\n3,"say ""hi"""\n')
    assert get_table_cells(table)["note"] == ["a, b", "two\nlines", 'say "hi"']


def test_read_delimited_does_not_split_on_decimal_commas():
    assert get_table_cells(make_table("id;gpa\n1;3,5\n2;2,25\n")) == {"id": ["1", "2"], "gpa": ["3,5", "2,25"]}


def test_read_delimited_uses_encoding_option_and_reports_assumed_encoding():
    data = "Номер;Пол;group;gpa\n1;Ж;first;3.5\n2;М;second;2.5\n".encode("cp1251")
    assert get_table_cells(make_table(data, encoding="cp1251"))["Пол"] == ["Ж", "М"]
    assert "--encoding" in str(make_table(data).notes[0])
    with pytest.raises(InputError, match="cannot be read as 'klingon'"):
        make_table(data, encoding="klingon")


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"", "is empty"),
        (b"id,gpa\n", "no rows below its header"),
        (b"1,3.5\n2,2.5\n", "Add a header row"),
        (b"id,name,gpa\n1,Ann,3\n2,Lee, Jr,2\n3,Bo,1\n", "row 3: more cells than the header"),
        (b'id,name\n1,"Ann\n2,Bo\n', "quotation mark is never closed"),
        pytest.param(b"id,x\n" + b'1,"a\nb"\n' * 300 + b"2,3,4,5\n", "row 302: more cells", id="late-wide-row"),
        pytest.param(b"id,x\n" + b"1,2\n" * 300 + b'3,"a\n4,5\n', "row 302: a quotation", id="late-quote"),
        pytest.param(b'id,x\n1,2\n3,"a\n' + b"4,5\n" * 50_000, "row 3: a quotation", id="quote-past-field-limit"),
        (b"<html><table></table></html>", "HTML, XML or JSON"),
        (b'[{"id": 1}]', "HTML, XML or JSON"),
        (bytes(range(256)), "not a table"),
    ],
)
def test_read_delimited_rejects_malformed_input(data, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_table(data)


@pytest.mark.parametrize("length", [140_000, 1_200_000])
def test_read_delimited_keeps_very_long_cell(length):
    note = "a, b; " * (length // 6) + "end"
    cells = get_table_cells(make_table(f'id;note;gpa\nS1;"{note}";3\nS2;short;2\n'))
    assert cells == {"id": ["S1", "S2"], "note": [note, "short"], "gpa": ["3", "2"]}


def test_read_delimited_cuts_moodle_log_to_users_and_minutes():
    rows = [f"13/09/21 09:30:{n:02},The user with id '{n % 2}' viewed page '{n}'.\n" for n in range(60)]
    times, descriptions, _ = read_delimited("log.csv", f"Time,Description\n{''.join(rows)}".encode(), None, 100).columns
    assert list(times.categories) == ["13/09/21 09:30"]
    assert list(descriptions.categories) == ["The user with id '0", "The user with id '1"]
