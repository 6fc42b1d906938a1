import pytest
from table_factories import make_table, make_text_column

from core.ingestion.parsers.normalization import normalize_category, normalize_header, tokenize_name


@pytest.mark.parametrize(
    "spellings",
    [("Full time", " FULL  TIME"), ("1", "01", "1.0"), ("Café", "Cafe\u0301"), ("A - 1", "A – 1"), ("No", "no.")],
)
def test_normalize_category_merges_spellings(spellings):
    assert len(set(map(normalize_category, spellings))) == 1


def test_normalization_preserves_significant_symbols():
    assert len({normalize_category("A"), normalize_category("A-"), normalize_category("A+")}) == 3
    assert normalize_header("Passed %") != normalize_header("Passed #")


def test_tokenize_name_splits_words_and_strips_accents():
    assert [tokenize_name(name) for name in ("Término2_GPA", "firstTerm", "Płeć", "성별")] == [
        "termino 2 gpa",
        "first term",
        "plec",
        "성별",
    ]


def test_to_categorical_keeps_missing_markers_and_most_frequent_spelling():
    values = make_text_column(["None", "NA", "north", "North", "North", ""]).to_categorical()
    assert values.tolist()[:5] == ["None", "NA", "North", "North", "North"]
    assert values.isna().sum() == 1


def test_normalize_header_separates_adjacent_numbers():
    assert len({normalize_header(header) for header in ("HW 1.12", "HW 11.2", "HW 112")}) == 3
    assert len({normalize_header(header) for header in ("HW 1.12", "hw_1_12", "HW 1 - 12")}) == 1


def test_headers_with_same_digits_keep_their_names_and_their_stored_alias():
    table = make_table("id,HW 1.12,HW 11.2\na,1,2\n")
    assert [table[name].numbers[0] for name in ("HW 1.12", "HW 11.2", "HW 11.2 (2)")] == [1, 2, 2]
    assert "HW 1.12 (2)" not in table
