"""Pages write to the workspace only through `core.workflows` and `core.jobs`.

A workspace function writes if it builds an INSERT, UPDATE or DELETE, or refers to a function that writes. Reads that
only log the view with `write_audit_event_once` do not count.
"""

import ast
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WRITE_STATEMENTS = {"insert", "update", "delete"}
VIEW_LOGGER = "write_audit_event_once"


@cache
def find_write_functions():
    references = {}
    for path in (ROOT / "core" / "workspace").rglob("*.py"):
        for definition in ast.parse(path.read_text("utf-8")).body:
            if isinstance(definition, ast.FunctionDef):
                names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
                references.setdefault(definition.name, set()).update(names - {VIEW_LOGGER})
    writers = set(WRITE_STATEMENTS)
    while callers := {name for name, names in references.items() if names & writers} - writers:
        writers |= callers
    return writers - WRITE_STATEMENTS


def find_write_imports(source):
    """Return the workspace's write functions that `source` imports by name or reads from an imported module."""
    nodes = list(ast.walk(ast.parse(source)))
    imported_names, bindings = set(), set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            aliases = [alias for alias in node.names if (prefix + alias.name).startswith("core.workspace")]
            imported_names.update(alias.name for alias in aliases)
            bindings.update(alias.asname or alias.name.partition(".")[0] for alias in aliases)
    attributes = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node).partition(".")[0] in bindings
    }
    return (imported_names | attributes) & find_write_functions()


def test_pages_import_no_workspace_write_functions():
    paths = [ROOT / "app.py", *(ROOT / "pages").rglob("*.py")]
    imports = {str(path.relative_to(ROOT)): find_write_imports(path.read_text("utf-8")) for path in paths}
    assert "app.py" in imports and len(imports) > 1
    assert {path: names for path, names in imports.items() if names} == {}


@pytest.mark.parametrize(
    "name",
    [
        "add_model",
        "delete_cohort",
        "delete_model",
        "export_student",
        "log_entry",
        "remove_account",
        "save_account",
        "save_playbook",
        "set_capacity",
        "withdraw_publication",
        "write_audit_event",
        "write_audit_event_once",
    ],
)
def test_find_write_functions_includes_direct_and_indirect_writes(name):
    assert name in find_write_functions()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from core.workspace.repositories.models import delete_model as remove, list_models", {"delete_model"}),
        ("from core.workspace.repositories import models\nmodels.delete_model(session, 1)", {"delete_model"}),
        ("import core.workspace.repositories.models\ncore.workspace.repositories.models.add_model", {"add_model"}),
        ("from core.workflows.training.stored_models import delete_model", set()),
    ],
)
def test_find_write_imports_handles_each_import_form(source, expected):
    assert find_write_imports(source) == expected
