import pytest

from core.dataset.layout.schema import ColumnSpec, Layout
from core.errors import InputError
from core.scoring.what_if import apply_changes

LAYOUT = Layout(
    name="test",
    columns=[
        ColumnSpec(name="enrolled", label="Courses taken, semester 1"),
        ColumnSpec(name="approved", label="Courses passed, semester 1"),
        ColumnSpec(name="later", label="Courses taken, semester 2"),
        ColumnSpec(name="rate", formula="ratio", operands=["approved", "enrolled"]),
    ],
)
VALUES = {"enrolled": 6.0, "approved": 4.0, "later": 6.0, "rate": 4 / 6}


@pytest.mark.parametrize("changes", [{"enrolled": 3.0}, {"approved": 7.0}])
def test_apply_changes_rejects_more_earned_than_attempted(changes):
    with pytest.raises(InputError, match=r"'Courses passed, semester 1' \(\d\) cannot be more than 'Courses taken"):
        apply_changes(LAYOUT, VALUES, changes)


def test_apply_changes_accepts_possible_values_and_stored_excess():
    assert apply_changes(LAYOUT, VALUES, {"enrolled": 4.0, "later": 1.0})["rate"].item() == 1
    assert apply_changes(LAYOUT, VALUES | {"approved": 8.0}, {"enrolled": 7.0})["rate"].item() == 8 / 7
