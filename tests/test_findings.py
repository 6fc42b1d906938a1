import ast
import json
import pickle

import pytest

from core import ROOT
from core.errors import InputError
from core.findings import Cell, Cells, Count, Finding, Hint, Message, Private, Severity, redact_findings


def make_finding(count=3, student_id="S-17"):
    example = Private(t", first {Cell(student_id)} in row {1200:,}")
    return Finding("duplicate-ids", Severity.WARNING, t"{Count(count)} rows repeat{example}. Name it{Hint('--id')}.")


def test_render_includes_hints_only_on_request():
    assert str(make_finding()) == "3 rows repeat, first 'S-17' in row 1,200. Name it (--id)."
    assert make_finding().render(hints=False) == "3 rows repeat, first 'S-17' in row 1,200. Name it."


def test_render_keeps_user_text_that_resembles_a_hint_or_template():
    header = "Fee (--waived) {0}"
    assert Message(t"'{header}' is empty{Hint('--id')}.").render(hints=False) == "'Fee (--waived) {0}' is empty."


@pytest.mark.parametrize(("count", "expected"), [(9, "under 10"), (10, "10"), (1234, "1,234")])
def test_redact_removes_cells_and_small_counts_from_stored_form(count, expected):
    redacted = make_finding(count).redact()
    assert str(redacted) == f"{expected} rows repeat. Name it (--id)."
    assert (redacted.code, redacted.severity) == ("duplicate-ids", Severity.WARNING)
    assert not any(secret in json.dumps(redacted.to_json()) for secret in ("S-17", "1,200", "9"))


def test_cells_are_truncated_and_redacted_together():
    message = Message(t"Values: {Cells('abcd', 2)}.")
    assert (str(message), str(message.redact())) == ("Values: 'a', 'b' and 2 more.", "Values: hidden values.")


def test_json_round_trip_preserves_marks():
    restored = Finding.from_json(json.loads(json.dumps(make_finding().to_json())))
    assert restored == make_finding()
    assert restored.redact() == make_finding().redact()
    assert restored != Finding("other", Severity.WARNING, restored)


@pytest.mark.parametrize(
    "value", [7, {}, {"parts": [1]}, {"parts": []}, {"code": "a", "severity": "fatal", "parts": []}]
)
def test_from_json_rejects_malformed_input(value):
    with pytest.raises(ValueError, match=r"."):
        Finding.from_json(value)


@pytest.mark.parametrize(
    ("cell", "is_erased"),
    [("3", True), ("3.0", True), ("13", False), ("3.5", False), ("A-3", False), ("see ANA O'NEIL.", True)],
)
def test_erase_removes_only_matching_cells(cell, is_erased):
    erased = make_finding(3, cell).erase(["3", "Ana O'Neil"])
    expected = "an erased student" if is_erased else f"'{cell}'"
    assert str(erased) == f"3 rows repeat, first {expected} in row 1,200. Name it (--id)."
    assert erased.redact() == make_finding().redact()


def test_plain_string_is_readable_and_erasable_but_dropped_by_redaction():
    text = "3 rows share their id, first '3.0' in row 3; outcome 'Left, says Ana Silva'."
    finding = Finding.from_json(text)
    assert str(finding) == text
    erased = finding.erase(["3", "ana silva"])
    assert (
        str(erased)
        == "3 rows share their id, first an erased student in row 3; outcome 'Left, says an erased student'."
    )
    assert redact_findings([finding, Finding.from_json(erased.to_json())]) == []


def test_input_error_keeps_its_structure_across_processes():
    error = pickle.loads(pickle.dumps(InputError(t"Name it{Hint('--id')}.")))
    assert (str(error), error.message.render(hints=False)) == ("Name it (--id).", "Name it.")


def test_source_marks_every_hint_that_can_reach_a_screen():
    command_line_only = (ROOT / "core/cli", ROOT / "core/workflows/scoring/spark", ROOT / "core/findings.py")
    unmarked = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in (ROOT / "core").rglob("*.py")
        if not any(path.is_relative_to(excluded) for excluded in command_line_only)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and " (--" in node.value
    ]
    assert unmarked == []
