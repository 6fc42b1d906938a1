import pandas as pd
import pytest
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.layout.storage import load_builtin_layouts
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout

CREDENTIAL_COLUMNS = [
    f"{measure} {credential} at {institution} Inst"
    for measure in ("Years to Latest", "First Year to")
    for credential in ("Associates", "Certificate")
    for institution in ("Cohort", "Other")
]


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("id_name", ["Student GUID", "Study ID", "student_id"])
def test_pdp_layout_reads_newer_files(data_directory, id_name, is_named):
    cohort, courses = (
        pd.read_csv(data_directory / f"pdp/{name}.csv", dtype=str).rename(columns={"Student GUID": id_name})
        for name in ("cohort", "course")
    )
    sources = make_source_tables(cohort.assign(**dict.fromkeys(CREDENTIAL_COLUMNS, 2)), records=[courses])
    layout = resolve_layout(sources, LayoutOptions(layout=load_builtin_layouts()["pdp"] if is_named else None)).layout
    assert (layout.name, layout.ids) == ("Clearinghouse PDP", (id_name,))
    assert {layout.get_column(name).role for name in CREDENTIAL_COLUMNS} == {"leak"}
    assert [(spec.name, spec.keys) for spec in layout.tables] == [("course", {id_name: id_name})]
    assert build_cohort(sources, layout).compute_values([layout.get_column("Courses taken")]).sum().item() > 0
