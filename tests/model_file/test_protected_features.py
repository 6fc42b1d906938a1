"""Models whose stored layouts treat a protected column as an ordinary input."""

from functools import cache

import numpy as np
from factories import make_cohort_frame, make_source_tables
from sqlalchemy import update
from workspace_factories import get_past_date, list_students

from core.dataset.layout.schema import ColumnSpec
from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model
from core.modeling.training.recipes import get_recipe
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files
from core.workflows.scoring.pipeline import score_cohort
from core.workflows.training.pipeline import train_model
from core.workspace.database.schema import list_rows
from core.workspace.permissions import Permission

PROTECTED_NAMES = ("Black", "v7", "v8", "v9")


def make_frame():
    rng, frame = np.random.default_rng(0), make_cohort_frame(400)
    is_marked = rng.random(400) < np.where(frame["outcome"] == "Left", 0.6, 0.2)
    rare_countries = np.resize(["Peru", "Nepal", "Ghana", "Chad", "Laos", "Fiji", "Oman", "Mali"], 400)
    return frame.assign(
        Black=np.where(rng.random(400) < 0.1, -1, is_marked),
        v7=np.where(is_marked, "Kenya", "Germany"),
        v8=2003 - rng.geometric(0.2, 400),
        # The model file has digests in place of all but one of these.
        v9=np.where(np.arange(400) < 48, rare_countries, "Canada"),
    )


@cache
def get_model_file():
    sources = make_source_tables(make_frame())
    layout = resolve_layout(sources).layout
    columns = [
        ColumnSpec(name=column.name, kind=column.kind) if column.name in PROTECTED_NAMES else column
        for column in layout.columns
    ]
    columns.append(ColumnSpec(name="derived", formula="product", operands=("gpa", "v8")))
    model = train_model(sources, layout.copy_with(columns=columns), get_recipe(), 0).model
    return InputFile("model.staycourse", serialize_model(model))


def test_protected_feature_is_never_a_reason():
    model = read_model(get_model_file())
    assert {column.name for column in model.card.feature_columns if column.sensitive} == {*PROTECTED_NAMES, "derived"}
    assert model.card.copy_with(protected_names=None).feature_columns == model.card.feature_columns
    risk_list = score_cohort(make_source_tables(make_frame().drop(columns="outcome")), model)
    titles = {reason.partition(":")[0] for reasons in risk_list.reasons for reason in reasons}
    assert titles and not titles & {*PROTECTED_NAMES, "derived"}
    assert serialize_model(model) == get_model_file().data


def test_stored_list_hides_protected_reason(session):
    sources = make_source_tables(make_frame().drop(columns="outcome"))
    publish_files(session, sources, [get_model_file()], AsOf(get_past_date(0)))
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        connection.execute(update(list_rows).values(reasons=["Black: 1 (typical: 0)", "GPA: 1.2"]))
    assert {tuple(student.reasons) for student in list_students(session)} == {("GPA: 1.2",)}
