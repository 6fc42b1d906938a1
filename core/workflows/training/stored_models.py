"""Imports and deletes stored models."""

from ...dataset.layout.checkpoint import format_checkpoint
from ...ingestion.readers.dispatch import InputFile
from ...model_file.archive import MODEL_SUFFIX, read_model
from ...model_file.model_card import Model
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.models import add_model, delete_model, join_series
from ...workspace.repositories.risk_lists.capacity import inherit_capacity

__all__ = ["delete_model", "import_model", "store_model"]


def store_model(session: WorkspaceSession, name: str, model: Model) -> int:
    """Store a model that was read from a file, and return its id. Raises as `add_model`.

    A fixed checkpoint is added to `name`.
    """
    layout = model.card.layout
    if layout.checkpoint and not layout.is_rolling and (text := format_checkpoint(layout.checkpoint)) not in name:
        name = f"{name}, at {text}"
    with session.transaction(Permission.EDIT_DATA):
        model_id = add_model(session, name, model)
        join_series(session, model_id)
        inherit_capacity(session, model_id)
        return model_id


def import_model(session: WorkspaceSession, input_file: InputFile) -> int:
    """Store the model under its file's name and return its id. Raises `InputError` if the file is invalid."""
    return store_model(session, input_file.name.removesuffix(MODEL_SUFFIX), read_model(input_file))
