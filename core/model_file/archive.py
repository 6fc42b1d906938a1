"""The .staycourse file: a zip of JSON and arrays. It contains no code, and is fully validated before use."""

import io
import json
import zipfile
import zlib
from functools import partial

import numpy as np
from pydantic import Field

from ..errors import InputError, format_validation_error
from ..ingestion.readers.dispatch import InputFile
from ..modeling.ensemble.calibration import Calibrator
from ..modeling.ensemble.predictor import Predictor
from ..modeling.ensemble.probability_meta_learner import LogisticMetaLearner
from ..modeling.preprocessing.encoder import Encoder
from ..serialization import FrozenModel
from .learner_serialization import LearnerManifest, deserialize_additive_model, deserialize_learner, serialize_learner
from .model_card import Model, ModelCard

# Each format is a superset of the previous one, so one reader handles them all.
FORMAT_VERSION = 3
MODEL_SUFFIX = ".staycourse"
_MAX_UNCOMPRESSED_BYTES = 512 * 2**20


class _ArchiveManifest(FrozenModel):
    format: int
    card: ModelCard
    encoder: Encoder
    learners: tuple[LearnerManifest, ...] = Field(min_length=1, max_length=20, alias="parts")
    meta_learner: LogisticMetaLearner | None = Field(alias="head")
    has_meta: bool
    calibrator: Calibrator | None


def serialize_model(model: Model) -> bytes:
    """Return the content of a model file. The same model always gives the same bytes."""
    predictor = model.predictor
    learner_manifests, arrays_by_directory = [], {}
    if predictor.additive_meta_learner:
        _, arrays_by_directory["meta"] = serialize_learner(predictor.additive_meta_learner)
    for index, learner in enumerate(predictor.base_predictors):
        learner_manifest, arrays_by_directory[str(index)] = serialize_learner(learner)
        learner_manifests.append(learner_manifest)
    manifest = _ArchiveManifest(
        format=FORMAT_VERSION,
        card=model.card,
        encoder=predictor.encoder,
        learners=learner_manifests,
        meta_learner=predictor.logistic_meta_learner,
        has_meta=predictor.additive_meta_learner is not None,
        calibrator=predictor.calibrator,
    )
    arrays = {
        f"{directory}/{name}": array
        for directory, members in arrays_by_directory.items()
        for name, array in members.items()
    }
    members = {"model.json": manifest.model_dump_json().encode()}
    for name, array in (arrays | {"reference": predictor.reference}).items():
        np.save(array_buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = array_buffer.getvalue()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            # A default ZipInfo has a fixed timestamp, which keeps the output deterministic.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def read_model(input_file: InputFile) -> Model:
    """Return the validated model. Raises `InputError` if `input_file` is damaged, of a later format or not a model."""
    if not input_file.data.startswith(b"PK"):
        raise InputError(
            f"{input_file.name} is not a StayCourse model. Give a {MODEL_SUFFIX} file made by training; "
            "pickles and other libraries' files are never opened, since they can run code."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(input_file.data)) as archive:
            return _read_archive(input_file.name, archive)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        MemoryError,
        KeyError,
        ValueError,
    ) as error:
        raise InputError(
            f"{input_file.name} is damaged, or is not a StayCourse model ({format_validation_error(error)}). "
            "Copy or train it again."
        ) from error


def _read_archive(file_name: str, archive: zipfile.ZipFile) -> Model:
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
        raise ValueError("its uncompressed size exceeds 512 MB")
    raw_manifest = json.loads(archive.read("model.json"))
    if (
        isinstance(raw_manifest, dict)
        and isinstance(version := raw_manifest.get("format"), int)
        and not 1 <= version <= FORMAT_VERSION
    ):
        raise InputError(
            f"{file_name} is in model format {version}, and this version reads up to {FORMAT_VERSION}. "
            "Upgrade StayCourse."
        )
    manifest = _ArchiveManifest.model_validate(raw_manifest)

    def read_array(prefix: str, member: str) -> np.ndarray:
        return np.lib.format.read_array(io.BytesIO(archive.read(f"{prefix}{member}.npy")), allow_pickle=False)

    learners = tuple(
        deserialize_learner(learner, partial(read_array, f"{index}/"))
        for index, learner in enumerate(manifest.learners)
    )
    meta = deserialize_additive_model(partial(read_array, "meta/")) if manifest.has_meta else None
    predictor = Predictor(
        manifest.encoder, learners, manifest.meta_learner, read_array("", "reference"), manifest.calibrator, meta
    )
    predictor.validate(len(manifest.card.classes))
    if (manifest.card.student_row_count, manifest.card.has_exact_shap) != (
        predictor.stored_row_count,
        predictor.has_exact_shap,
    ):
        raise ValueError("card.student_rows or card.exact_reasons does not match the learners")
    kinds = {column.name: column.kind for column in manifest.card.feature_columns}
    for feature in manifest.encoder.features:
        if feature.source_column not in kinds or (
            feature.kind in ("level", "effect") and kinds[feature.source_column] != "category"
        ):
            raise ValueError(f"the encoder's feature '{feature.source_column}' has no matching input in the card")
    return Model(manifest.card, predictor)
