"""Renaming something in Python must not change a name in users' files or databases."""

from pydantic import Field
from stored_names import ROOTS, collect_stored_names, list_document_classes, read_pinned_names, walk_annotation

from core.serialization import FrozenModel


def test_pinned_names_are_still_stored():
    missing_names = sorted(read_pinned_names() - collect_stored_names())
    assert not missing_names, "Give a renamed field its stored key as an alias, or migrate and edit stored_names.txt."


def test_stored_names_are_all_pinned():
    new_names = sorted(collect_stored_names() - read_pinned_names())
    assert not new_names, "Run: PYTHONPATH=tests python -m stored_names"


def test_every_document_class_is_reachable_from_roots():
    annotations = [annotation for root in ROOTS.items() for _, annotation in walk_annotation(*root)]
    classes = set(list_document_classes())
    assert len(classes) > len(ROOTS)
    stored_classes = [annotation for annotation in annotations if isinstance(annotation, type)]
    unreachable = [cls for cls in classes if not any(issubclass(stored, cls) for stored in stored_classes)]
    assert not unreachable, "Add its stored root to stored_names.ROOTS."


def test_rename_changes_names_unless_aliased():
    class Original(FrozenModel):
        most: int

    class Renamed(FrozenModel):
        maximum: int

    class Aliased(FrozenModel):
        maximum: int = Field(alias="most")

    original, renamed, aliased = (dict(walk_annotation("root", cls)).keys() for cls in (Original, Renamed, Aliased))
    assert original == aliased != renamed
