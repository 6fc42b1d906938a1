import pytest
from table_factories import make_text_column

from core.dataset.labels.outcomes import read_outcome
from core.dataset.layout.schema import ColumnSpec, Outcome
from core.dataset.values.reading import read_categories, read_numbers


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("Y Y Yes TRUE 1 N N no False 0", "Y Y Y Y Y N N N N N"),
        ("Sim Sim S Não Não N", "Sim Sim Sim Não Não Não"),
        ("T T True F Declined", "T T T F Declined"),
        ("N S E W No", "N S E W No"),
        ("0 1 2 3 Yes", "0 1 2 3 Yes"),
        ("M F No", "M F No"),
    ],
)
def test_read_categories_merges_only_yes_and_no(values, expected):
    categories = read_categories(make_text_column(values.split()), ColumnSpec(name="x", kind="category"), {})
    assert list(categories) == expected.split()


def test_read_numbers_reads_yes_among_zeros_and_ones():
    assert list(read_numbers(make_text_column([0, 1, "Yes", "N"]))) == [0, 1, 1, 0]


@pytest.mark.parametrize(("at_risk", "expected"), [(["Y", "Yes"], "Y Y Y N N N"), (["TRUE"], "TRUE TRUE TRUE N N N")])
def test_read_outcome_merges_spellings_into_the_at_risk_value(at_risk, expected):
    text_column = make_text_column(["Y", "Yes", "yes", "N", "N", "No", "Pending"])
    outcomes = read_outcome(Outcome(column="x", at_risk=at_risk, open_values=["Pending"]), text_column)
    assert list(outcomes[:6]) == expected.split()
    assert len(outcomes.categories) == 2
