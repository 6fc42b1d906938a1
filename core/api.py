"""The public Python interface: the command line's workflows on data frames."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from .dataset.as_of import AsOf
from .dataset.layout_resolution.options import LayoutOptions
from .dataset.layout_resolution.resolution import ResolvedLayout
from .errors import InputError, format_names
from .findings import render_messages
from .ingestion.readers.dataframe import convert_frame_to_file
from .ingestion.readers.dispatch import InputFile
from .ingestion.table import SourceTables
from .model_file import model_card
from .model_file.archive import read_model, serialize_model
from .modeling.training.recipes import get_recipe
from .outreach.playbook import get_default_playbook, read_playbook
from .reports.exports.training_summary import build_training_summary
from .workflows.atomic_write import write_files
from .workflows.datasets.file_options import FileOptions
from .workflows.datasets.validation_summary import summarize_validation
from .workflows.scoring.pipeline import score_to_table
from .workflows.scoring.value_rules import define_grades

__all__ = ["InputError", "Model", "ScoringWarning", "check", "load", "score", "train"]

PathLike = str | os.PathLike[str]
type Data = pd.DataFrame | PathLike

_FILE_OPTION_NAMES = ("join", "records", "sheet", "encoding", "decimal", "day_first")
# Maps each command-line option name to the `LayoutOptions` field that it sets.
_LAYOUT_OPTION_FIELDS = {
    "id" if option.name == "ids" else option.name: option
    for option in fields(LayoutOptions)
    if option.name not in _FILE_OPTION_NAMES
}


class ScoringWarning(UserWarning):
    """Scoring succeeded, but the input has a problem that needs review, such as drift."""


@dataclass(frozen=True, eq=False)
class Model:
    """A trained model, returned by `train` or `load`. `summary` has the keys of `staycourse train --json`."""

    _model: model_card.Model
    summary: dict[str, Any]
    _input_paths: list[Path] = field(default_factory=list)

    def save(self, path: PathLike) -> None:
        """Write a .staycourse file for `load`, the command line or the dashboard."""
        write_files({Path(path): serialize_model(self._model)}, input_paths=self._input_paths)

    def __repr__(self) -> str:
        return f"<staycourse.Model: recipe '{self.summary['recipe']}', {len(self.summary['inputs'])} inputs>"


def check(frame: Data, **options: Any) -> dict[str, Any]:
    """Return the cohort's resolved layout and excluded columns, with the keys of `staycourse check --json`.

    Accepts the command line's layout options: `check(frame, outcome="status", at_risk="Left", records=terms)`. Raises
    `InputError` on invalid input.
    """
    return summarize_validation(*_read_cohort(frame, _parse_file_options(options, _LAYOUT_OPTION_FIELDS)))


def train(
    frame: Data,
    *,
    recipe: str = "default",
    seed: int = 0,
    search: bool = False,
    learner: str | Iterable[str] = (),
    smote: bool = False,
    within_intake: bool = False,
    published_sizes: bool = False,
    test_share: float | None = None,
    studies: bool = False,
    **options: Any,
) -> Model:
    """Return a model trained on `frame` and evaluated on a holdout set.

    Accepts the same layout options as `check`. Raises `InputError` on invalid input.
    """
    from .workflows.training.pipeline import train_model

    if not 0 <= seed < 2**31:
        raise InputError(f"`seed` must be from 0 to {2**31 - 1}; got {seed}.")
    training_recipe = get_recipe(
        recipe,
        more_learners=_to_list(learner),
        smote=smote,
        search=search,
        within_intake=within_intake,
        published_sizes=published_sizes,
        test_share=test_share,
    )
    file_options = _parse_file_options(options, _LAYOUT_OPTION_FIELDS)
    sources, resolved = _read_cohort(frame, file_options)
    result = train_model(sources, resolved.layout, training_recipe, seed, include_analyses=studies)
    messages = render_messages([*resolved.notes, *result.warnings])
    paths = file_options.list_input_paths(None if isinstance(frame, pd.DataFrame) else Path(frame))
    return Model(result.model, build_training_summary(result.model.card) | {"warnings": messages}, paths)


def load(path: PathLike) -> Model:
    """Return the model in a .staycourse file, which contains no code. Raises `InputError` if it fails validation."""
    model = read_model(InputFile.from_path(Path(path)))
    return Model(model, build_training_summary(model.card) | {"warnings": render_messages(model.card.warnings)})


def score(
    frame: Data,
    model: Model | PathLike,
    *,
    playbook: PathLike | None = None,
    as_of: str | date | Iterable[str | date] | None = None,
    accept: str | Iterable[str] = (),
    grade: str | Iterable[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Return the table of `staycourse score`, with the index of `frame`. Accepts the file options.

    Raises `InputError` if `frame` is incompatible with `model`, and issues `ScoringWarning` for lesser problems.
    `accept="input-shift"` scores though important inputs are unlike those of past students.
    """
    loaded_model = define_grades((model if isinstance(model, Model) else load(model))._model, map(str, _to_list(grade)))
    loaded_playbook = read_playbook(InputFile.from_path(Path(playbook))) if playbook else get_default_playbook()
    sources = _parse_file_options(options, {}).read_sources(_to_input(frame, "The data frame"))
    parsed_as_of = AsOf.parse([str(value) for value in _to_list(as_of)], date.today())
    table, summary = score_to_table(sources, loaded_model, loaded_playbook, parsed_as_of, _to_list(accept))
    for warning in render_messages(summary.warnings):
        warnings.warn(warning, ScoringWarning, stacklevel=2)
    # The reader drops empty rows and totals; the remaining rows keep their 1-based row numbers.
    return table.set_axis(frame.index[sources.cohort.frame.index - 1]) if isinstance(frame, pd.DataFrame) else table


def _read_cohort(frame: Data, file_options: FileOptions) -> tuple[SourceTables, ResolvedLayout]:
    if (count := len(file_options.checkpoints)) > 1:
        raise InputError(f"`checkpoint` accepts one checkpoint; got {count}. For a series, train once for each.")
    sources = file_options.read_sources(_to_input(frame, "The data frame"))
    return sources, file_options.resolve_layouts(sources)[0]


def _to_input(data: object, name: str) -> Path | InputFile:
    if isinstance(data, pd.DataFrame):
        return convert_frame_to_file(name, data)
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"Expected a pandas DataFrame or a path; got {type(data).__name__}.")
    return Path(data)


def _to_list(value: Any) -> list[Any]:
    """Normalize a repeatable option, which accepts None, one value or an iterable."""
    is_scalar = isinstance(value, str | pd.DataFrame) or not isinstance(value, Iterable)
    return [] if value is None else [value] if is_scalar else list(value)


def _parse_file_options(options: Mapping[str, Any], layout_fields: Mapping[str, Any]) -> FileOptions:
    if unknown_names := [name for name in options if name not in (*_FILE_OPTION_NAMES, *layout_fields)]:
        valid_names = format_names([*layout_fields, *_FILE_OPTION_NAMES], 40)
        raise InputError(f"There is no option {format_names(unknown_names)} for this function. Use {valid_names}.")
    if options.get("decimal") not in (None, ".", ","):
        raise InputError(f"`decimal` must be '.' or ','; got {options['decimal']!r}.")
    corrections = {}
    for name, option_field in layout_fields.items():
        if (value := options.get(name)) is not None and name not in ("layout", "checkpoint"):
            is_repeatable = option_field.default == ()
            corrections[option_field.name] = (
                [*map(_parse_cut if name == "cut" else str, _to_list(value))] if is_repeatable else value
            )
    joins, records = (
        [
            _to_input(data, f"{option_name} {number}")
            for number, data in enumerate(_to_list(options.get(option_name)), 1)
        ]
        for option_name in ("join", "records")
    )
    return FileOptions(
        joins,
        records,
        sheet=options.get("sheet"),
        encoding=options.get("encoding"),
        decimal=options.get("decimal"),
        day_first=options.get("day_first"),
        layout=options.get("layout") and os.fspath(options["layout"]),
        checkpoints=[*map(str, _to_list(options.get("checkpoint")))],
        corrections=corrections,
    )


def _parse_cut(cut: Any) -> float:
    try:
        return float(cut)
    except (TypeError, ValueError) as error:
        raise InputError(f"`cut` must be a number; got {cut!r}.") from error
