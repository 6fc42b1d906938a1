import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.layout.schema import ColumnSpec, Layout, TableSpec
from core.errors import InputError
from core.evaluation.monitoring.id_integrity import IdProfile, check_ids

ROLES = {"id": "id", "course": "id", "name": "name", "email": "contact", "sex": "protected", "x": "input"}
NUMBERS = np.arange(40)
NAMES = [f"Name {number}" for number in NUMBERS]
PAIRED_IDS = 7100 + NUMBERS // 2
UNKNOWN_PROFILE = IdProfile()


def make_cohort(columns):
    frame = pd.DataFrame(columns | {"x": NUMBERS})
    specs = [ColumnSpec(name=name, kind="text", role=ROLES[name]) for name in frame]
    layout = Layout(name="ids", ids=[name for name in frame if ROLES[name] == "id"], columns=specs)
    return build_cohort(make_source_tables(frame), layout)


@pytest.mark.parametrize(
    ("columns", "profile", "code"),
    [
        ({"id": [f"2,{number:05}E+11" for number in NUMBERS]}, UNKNOWN_PROFILE, "ids-damaged"),
        ({"id": 202601000000 + NUMBERS // 4 * 10**6}, UNKNOWN_PROFILE, "ids-damaged"),
        ({"id": [f"1234567890123{number:02}000" for number in NUMBERS]}, UNKNOWN_PROFILE, "ids-damaged"),
        ({"id": PAIRED_IDS, "name": NAMES}, UNKNOWN_PROFILE, "ids-damaged"),
        ({"id": PAIRED_IDS, "sex": ["F", "M"] * 20}, UNKNOWN_PROFILE, "ids-damaged"),
        ({"id": PAIRED_IDS}, IdProfile(is_unique=True), "ids-damaged"),
        ({"id": NUMBERS * 7}, IdProfile(padded_width=6), "ids-leading-zeros"),
        ({"id": NUMBERS * 7, "email": [f"s{n * 7:06}@a.edu" for n in NUMBERS]}, UNKNOWN_PROFILE, "ids-leading-zeros"),
        ({"id": NUMBERS * 7, "email": [f"s{n * 7}@a.edu" for n in NUMBERS]}, UNKNOWN_PROFILE, None),
        ({"id": NUMBERS + 100000}, IdProfile(padded_width=6), None),
        ({"id": [f"1E{number:03}" for number in NUMBERS]}, UNKNOWN_PROFILE, None),
        ({"id": PAIRED_IDS}, UNKNOWN_PROFILE, None),
        ({"id": PAIRED_IDS, "course": ["A", "B"] * 20}, IdProfile(is_unique=True), None),
        ({"id": PAIRED_IDS, "name": NAMES, "email": [f"{n}@a.edu" for n in PAIRED_IDS]}, UNKNOWN_PROFILE, None),
    ],
)
def test_check_ids_distinguishes_damage_from_ordinary_ids(columns, profile, code):
    assert [finding.code for finding in check_ids(make_cohort(columns), profile)] == ([code] if code else [])


def test_id_profile_records_padding_and_uniqueness():
    padded = make_cohort({"id": [f"{number:05}" for number in NUMBERS]})
    assert IdProfile.from_cohort(padded) == IdProfile(padded_width=5, is_unique=True)
    assert IdProfile.from_cohort(make_cohort({"id": PAIRED_IDS})) == UNKNOWN_PROFILE


def test_check_ids_rejects_rounded_ids_that_would_pool_records():
    frame = pd.DataFrame({"id": ["2.02601E+11", "2.02602E+11"] * 20, "x": NUMBERS})
    table = TableSpec(name="log", use="records", headers=["id", "day"], keys={"id": "id"}, time=["day"])
    layout = make_cohort({"id": frame["id"]}).layout.copy_with(tables=[table])
    sources = make_source_tables(frame, records=[frame.rename(columns={"x": "day"})])
    with pytest.raises(InputError, match="scientific notation"):
        check_ids(build_cohort(sources, layout), UNKNOWN_PROFILE)
