import numpy as np
import pytest
from table_factories import make_cohort

RNG = np.random.default_rng(0)
ROW_COUNT = 60


def infer_layout(**columns):
    return make_cohort({"gpa": 2.5, **columns}).layout


def draw_unique(values):
    return list(dict.fromkeys(values.astype(int)))[:ROW_COUNT]


@pytest.mark.parametrize("header", ["IDAlumno", "idalumno", "IDALUMNO", "CODALUNO", "numetudiant", "IDStudent"])
def test_glued_header_is_the_id(header):
    assert infer_layout(**{header: [17, 230, 4051, 96, 512]}).ids == (header,)


@pytest.mark.parametrize(
    "values",
    [
        RNG.permutation(np.arange(4001, 4001 + ROW_COUNT)),
        RNG.choice(np.arange(300, 400), ROW_COUNT, replace=False),
        draw_unique(RNG.uniform(20_190_000, 20_230_000, 99)),
        draw_unique(RNG.uniform(100_000, 999_999, 99)),
    ],
)
def test_unique_integers_are_ids_under_any_header(values):
    assert infer_layout(azonosito=values).ids == ("azonosito",)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("jovedelem", draw_unique(RNG.lognormal(10.8, 0.4, 99))),
        ("jovedelem", draw_unique(RNG.normal(50_000, 8000, 99))),
        ("tandij", draw_unique(RNG.uniform(100, 9000, 99))),
        ("tandij", np.arange(ROW_COUNT) * 250 + 10_000),
        ("class rank", np.arange(1, ROW_COUNT + 1)),
        ("clicks", np.arange(ROW_COUNT)),
    ],
)
def test_unique_amounts_stay_inputs(header, values):
    column = infer_layout(**{header: values}).get_column(header)
    assert (column.kind, column.role) == ("number", "input")


def test_id_header_outranks_earlier_serial_numbers():
    layout = infer_layout(seq=range(500, 500 + ROW_COUNT), ID=[f"A{n}" for n in range(ROW_COUNT)])
    assert (layout.ids, layout.get_column("seq").role) == (("ID",), "id")
