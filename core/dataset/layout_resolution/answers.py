"""Answers to an `UnresolvedQuestionError`, as overrides in a draft's history."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from ...errors import Answer, InputError, UnresolvedQuestionError
from ...ingestion.parsers.normalization import normalize_header
from ..layout.schema import Layout
from .options import LayoutOptions, apply_options
from .override_stack import Override, Stage, TextColumns

_OPTION_TYPES: dict[str, Any] = {field.name: field.type for field in fields(LayoutOptions)}
_OUTCOME_VALUE_OPTIONS = {"at_risk", "open", "cut"}
# Other overrides set the same layout fields as these options, so the later of the two must win.
_ORDERED_OPTIONS = _OUTCOME_VALUE_OPTIONS | {
    "outcome",
    "include",
    "exclude",
    "category",
    "checkpoint",
    "start",
    "grade",
}


@dataclass(frozen=True, eq=False)
class AnswerOverride(Override):
    """`input_options` are for the readers and for inference. `edit_options` are applied to the inferred layout.

    `question_key` identifies the question, so that a second answer to it replaces the first.
    """

    question_key: Hashable
    label: str
    input_options: Mapping[str, Any]
    edit_options: Mapping[str, Any]

    @property
    def slots(self) -> set[Hashable]:
        return {self}

    def describe(self) -> str:
        return f"the answer “{self.label}”"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        if not self.edit_options:
            return layout
        return apply_options(layout, LayoutOptions(**self.edit_options), text_columns)


@dataclass(frozen=True, eq=False)
class _OutcomeAnswerOverride(AnswerOverride):
    """An answer on the values of the outcome `column`. Any other outcome is left as it is."""

    stage = Stage.OUTCOME_VALUES

    column: str

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        if layout.outcome is None or normalize_header(layout.outcome.column) != normalize_header(self.column):
            return layout
        return super().apply(layout, text_columns)


def get_question_key(question: UnresolvedQuestionError) -> Hashable:
    return question.code, str(question.message)


def create_answer_override(
    question: UnresolvedQuestionError, answer: Answer, values: Sequence[str], layout: Layout | None
) -> AnswerOverride:
    """Return `answer` as an override. `values` are for its `value_option`, and `layout` is None if there is none yet.

    Raises `InputError` if `values` are missing or invalid.
    """
    options, label = dict(answer.options), answer.label
    if answer.value_option:
        values = [value.strip() for value in values if value.strip()]
        if not values:
            raise InputError("Choose a value first." if answer.choices else "Type a value first.")
        texts = [answer.value_template.replace("{}", value) for value in values]
        options = merge_options([options, {answer.value_option: _parse_option(answer.value_option, texts)}])
        label = f"{label}: {', '.join(values)}"
    edit_options = {name: options.pop(name) for name in _ORDERED_OPTIONS & options.keys()} if layout else {}
    key = get_question_key(question)
    if layout and layout.outcome and _OUTCOME_VALUE_OPTIONS & edit_options.keys() and "outcome" not in edit_options:
        return _OutcomeAnswerOverride(key, label, options, edit_options, layout.outcome.column)
    return AnswerOverride(key, label, options, edit_options)


def _parse_option(name: str, texts: list[str]) -> Any:
    annotation = _OPTION_TYPES.get(name, str)
    is_sequence = any(get_origin(member) in (Sequence, list, tuple) for member in (annotation, *get_args(annotation)))
    try:
        return TypeAdapter(annotation).validate_python(texts if is_sequence else texts[0])
    except ValidationError as error:
        raise InputError(f"'{', '.join(texts)}' is not a valid answer. {error.errors()[0]['msg']}.") from None


def merge_options(option_sets: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the union of `option_sets`. Sequences and mappings are merged; any other later value replaces."""
    merged: dict[str, Any] = {}
    for options in option_sets:
        for name, value in options.items():
            previous = merged.get(name)
            if isinstance(previous, Mapping):
                merged[name] = {**previous, **value}
            elif isinstance(previous, list | tuple):
                merged[name] = [*previous, *(item for item in value if item not in previous)]
            else:
                merged[name] = value
    return merged


def select_answers(overrides: Iterable[Override]) -> list[AnswerOverride]:
    return [override for override in overrides if isinstance(override, AnswerOverride)]


def add_layout_options(options: LayoutOptions, answered_options: Mapping[str, Any]) -> LayoutOptions:
    """Return `options` with those of `answered_options` that are fields of it and still at their default."""
    defaults = LayoutOptions()
    changes = {
        name: value
        for name, value in answered_options.items()
        if name in _OPTION_TYPES and getattr(options, name) == getattr(defaults, name)
    }
    return replace(options, **changes)
