"""Lists the names that users' files and databases hold. To pin new ones: PYTHONPATH=tests python -m stored_names

A key is listed by its path from a stored root, so renaming a class changes nothing here.
"""

import dataclasses
import importlib
import json
import pkgutil
import re
import zipfile
from enum import Enum
from pathlib import Path
from typing import Literal, TypeAliasType, get_args, get_origin, get_type_hints

import numpy as np

import core
from core.dataset.layout.schema import Layout
from core.findings import MessagePart
from core.ingestion.table import LocaleFormat
from core.jobs.requests import JobRequest
from core.model_file.archive import _ArchiveManifest
from core.model_file.learner_serialization import LearnerManifest, deserialize_learner, serialize_learner
from core.model_file.model_card import ModelCard
from core.modeling.training.recipes import Recipe
from core.outreach.campaigns.outcomes import OutcomeDefinition
from core.outreach.playbook import Playbook
from core.scoring.courses.recommendations import CourseAdvice, CourseRecommendation
from core.scoring.summaries.results import ListSummary
from core.serialization import FrozenModel
from core.workspace.backups import _Manifest
from core.workspace.database.schema import metadata
from core.workspace.repositories.refresh.candidates import CandidateComparison

PINNED_PATH = Path(__file__).with_suffix(".txt")
ROOTS = {
    "backup": _Manifest,
    "candidate_comparison": CandidateComparison,
    "card": ModelCard,
    "courses": CourseAdvice,
    "experiment_outcome": OutcomeDefinition,
    "layout": Layout,
    "list_summary": ListSummary,
    "message_part": MessagePart,
    "model": _ArchiveManifest,
    "notation": LocaleFormat,
    "playbook": Playbook,
    "recipe": Recipe,
} | {f"job:{request.model_fields['kind'].default}": request for request in get_args(get_args(JobRequest)[0])}


def _get_stored_fields(annotation):
    if isinstance(annotation, type) and issubclass(annotation, FrozenModel):
        annotation.model_rebuild()
        for name, field in annotation.model_fields.items():
            assert field.validation_alias == field.serialization_alias, f"{name} is read and written by different keys"
        return {field.serialization_alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return get_type_hints(annotation) if isinstance(annotation, type) and dataclasses.is_dataclass(annotation) else {}


def walk_annotation(path, annotation):
    """Yields (stored name, annotation) for each key and each enumerated value at or below `path`."""
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    yield path, annotation
    if get_origin(annotation) is Literal:
        yield from ((f"{path} = {value}", None) for value in get_args(annotation))
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from ((f"{path} = {member.value}", None) for member in annotation)
    elif path in ROOTS or annotation not in ROOTS.values():
        for key, field_type in _get_stored_fields(annotation).items():
            yield from walk_annotation(f"{path}.{key}", field_type)
        for argument in get_args(annotation):
            yield from walk_annotation(path, argument)


def list_document_classes():
    for module in pkgutil.walk_packages(core.__path__, "core."):
        # Other modules define no document, and some need optional libraries or run when imported.
        source = Path(module.module_finder.find_spec(module.name).origin).read_text()
        if "FrozenModel" in source:
            for value in vars(importlib.import_module(module.name)).values():
                if isinstance(value, type) and issubclass(value, FrozenModel) and value is not FrozenModel:
                    yield value


def _list_array_names():
    """Serializes each learner kind in the model fixtures, without the validation that would load Keras."""
    for path in PINNED_PATH.parent.glob("format_fixtures/*/models/*.staycourse"):
        with zipfile.ZipFile(path) as archive:
            for stored_entry in json.loads(archive.read("model.json"))["parts"]:
                arrays = serialize_learner(
                    deserialize_learner(LearnerManifest.model_validate(stored_entry), lambda _: np.zeros(0))
                )[1]
                yield from (f"array {stored_entry['kind']}/{re.sub(r'\d+', 'N', name)}.npy" for name in arrays)


def collect_stored_names():
    names = {f"key {name}" for root in ROOTS.items() for name, _ in walk_annotation(*root)}
    names |= {f"column {table.name}.{column.name}" for table in metadata.tables.values() for column in table.c}
    # Course advice is stored by field order.
    names.add(f"order courses.outlooks: {', '.join(_get_stored_fields(CourseRecommendation))}")
    return names | set(_list_array_names())


def read_pinned_names():
    return set(PINNED_PATH.read_text().splitlines())


if __name__ == "__main__":
    # Only adds, so that running it cannot approve a rename.
    PINNED_PATH.write_text("".join(f"{name}\n" for name in sorted(read_pinned_names() | collect_stored_names())))
