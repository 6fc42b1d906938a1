import pytest

from core.ingestion.readers.dispatch import InputFile, read_sources

ROWS = "id;name;note;score\r\n" + "".join(f"{index};Ana {index};none;{index * 3}\r\n" for index in range(1, 9))


@pytest.mark.parametrize(
    ("text", "is_truncated"),
    [
        (ROWS + "9;An", True),
        (ROWS + "9", True),
        (ROWS + "9;Ana;none\r\n", True),
        (ROWS + "9;Ana;none;", True),
        (ROWS + '9;"Ana\r\nMaria";no', True),
        (ROWS, False),
        (ROWS.rstrip(), False),
        (ROWS + "9;Ana;none;\r\n\r\n", False),
        (ROWS + '9;Ana;"two\r\nlines";4', False),
        (ROWS + "Total;8", False),
        (ROWS + "Exported by the registrar", False),
        (ROWS + "9;Ana\r\n10;Ben;none;4\r\n11;Cy", False),
    ],
)
def test_reader_reports_file_that_ends_in_mid_row(text, is_truncated):
    notes = read_sources(InputFile("students.csv", text.encode())).cohort.notes
    assert ("file-truncated" in {note.code for note in notes}) == is_truncated
