"""Model identity, based on what determines a model's scores rather than on its file's bytes.

Capacity, evaluation results, analyses, warnings and the file format can all change while a model stays the same.
"""

import hashlib
import io
import json
import zipfile
from dataclasses import replace

from pydantic import BaseModel

from .archive import serialize_model
from .model_card import Model, ModelCard


def has_same_definition(left: ModelCard, right: ModelCard) -> bool:
    """Return whether both cards read a file, define the outcome and set the default cut-offs in the same way."""
    return _get_definition(left) == _get_definition(right)


def is_other_checkpoint(left: ModelCard, right: ModelCard) -> bool:
    """Return whether both were trained on one cohort with the same settings, at different fixed checkpoints."""
    if any(card.layout.checkpoint is None or card.layout.is_rolling for card in (left, right)):
        return False
    left_settings, right_settings = (
        (
            card.layout.name,
            card.layout.outcome,
            card.recipe,
            card.seed,
            card.evaluation.split,
            card.evaluation.test_intakes,
        )
        for card in (left, right)
    )
    return left_settings == right_settings and left.layout.checkpoint != right.layout.checkpoint


def is_same_model(left: Model, right: Model) -> bool:
    """Return whether both have the same definition and the same fitted parameters."""
    if not has_same_definition(left.card, right.card):
        return False
    # Serialized under one card and in one format, they can differ only in their predictors.
    return serialize_model(left) == serialize_model(replace(right, card=left.card))


def compute_model_digest(model: Model) -> str:
    """Return the SHA-256 of the definition and the fitted parameters. Workspaces store it, so it must be stable."""
    predictor = model.predictor
    documents = (*_get_definition(model.card), predictor.encoder, predictor.logistic_meta_learner, predictor.calibrator)
    # Without defaults, a field that a later model format adds does not change the digest.
    digest = hashlib.sha256(json.dumps(_serialize(documents), sort_keys=True).encode())
    with zipfile.ZipFile(io.BytesIO(serialize_model(model))) as archive:
        for name in sorted(archive.namelist()):
            if name.endswith(".npy"):
                digest.update(archive.read(name))
    return digest.hexdigest()


def _serialize(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    if isinstance(value, dict):
        return {key: _serialize(item) for key, item in value.items()}
    return list(map(_serialize, value)) if isinstance(value, tuple) else value


def _get_definition(card: ModelCard) -> tuple[object, ...]:
    cutoffs = (card.bands.medium_threshold, card.bands.high_threshold)
    layout = card.layout.copy_with(name="")
    return layout, card.classes, card.at_risk, card.feature_names, card.profiles, card.record_days, cutoffs
