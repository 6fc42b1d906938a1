"""Serialization of fitted learners: a manifest in model.json, and named arrays."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_serializer, model_validator

from ..modeling.learners.neural.architectures import Architecture
from ..modeling.learners.neural.network import NetworkPredictor
from ..modeling.predictors.additive import AdditiveModel
from ..modeling.predictors.classic import (
    BasePredictor,
    KnnPredictor,
    MlpPredictor,
    NaiveBayesPredictor,
    RbfSvmPredictor,
)
from ..modeling.predictors.spline_basis import LinearSplineBasis
from ..modeling.predictors.tree_ensemble import TreeEnsemble
from ..serialization import FrozenModel

_REQUIRED_FIELDS = {
    "additive": set(),
    "naive-bayes": set(),
    "neighbours": {"k"},
    "kernel": {"gamma"},
    "perceptron": {"count"},
    "network": {"architecture", "count", "has_svm"},
}


class LearnerManifest(FrozenModel):
    """A learner's entry in model.json.

    `count` is the number of a perceptron's layers or of a network's weight arrays.
    """

    kind: Literal["additive", "naive-bayes", "neighbours", "kernel", "perceptron", "network"]
    k: int = Field(default=1, ge=1)
    gamma: float = Field(default=1.0, gt=0)
    count: int = Field(default=1, ge=1, le=100)
    architecture: Architecture | None = None
    has_svm: bool = False

    @model_validator(mode="after")
    def _validate_required_fields(self) -> Self:
        if self.model_fields_set != {"kind", *_REQUIRED_FIELDS[self.kind]} or (
            self.kind == "network" and not self.architecture
        ):
            raise ValueError(f"a learner of kind '{self.kind}' has missing or unexpected keys")
        return self

    @model_serializer
    def _serialize_required_fields(self) -> dict[str, Any]:
        return {self.get_stored_key(name): value for name, value in self if name in self.model_fields_set}


def _index_arrays(prefix: str, arrays: tuple[np.ndarray, ...]) -> dict[str, np.ndarray]:
    return {f"{prefix}{index}": array for index, array in enumerate(arrays)}


def _get_additive_arrays(learner: AdditiveModel) -> dict[str, np.ndarray]:
    trees, basis = learner.trees, learner.splines
    return {
        "roots": trees.roots,
        "left": trees.left,
        "right": trees.right,
        "feature": trees.feature,
        "threshold": trees.threshold,
        "value": trees.value,
        "cover": trees.cover,
        "slopes": learner.coefficients,
        "intercept": learner.intercept,
        "ramps/feature": basis.feature,
        "ramps/low": basis.low,
        "ramps/high": basis.high,
        "ramps/usual": basis.mean,
        "ramps/rises": basis.coefficients,
    }


def serialize_learner(learner: BasePredictor) -> tuple[LearnerManifest, dict[str, np.ndarray]]:
    """Return the manifest and the arrays by member name. Member names are literals, since they are the file format."""
    if isinstance(learner, AdditiveModel):
        return LearnerManifest(kind="additive"), _get_additive_arrays(learner)
    if isinstance(learner, NaiveBayesPredictor):
        return LearnerManifest(kind="naive-bayes"), {
            "means": learner.means,
            "variances": learner.variances,
            "priors": learner.priors,
        }
    if isinstance(learner, KnnPredictor):
        return LearnerManifest(kind="neighbours", k=learner.k), {"rows": learner.rows, "classes": learner.labels}
    if isinstance(learner, RbfSvmPredictor):
        arrays = {"rows": learner.support_vectors, "weights": learner.dual_coefficients, "intercept": learner.intercept}
        return LearnerManifest(kind="kernel", gamma=learner.gamma), arrays
    if isinstance(learner, MlpPredictor):
        arrays = _index_arrays("weights", learner.weights) | _index_arrays("biases", learner.biases)
        return LearnerManifest(kind="perceptron", count=len(learner.weights)), arrays
    assert isinstance(learner, NetworkPredictor)
    manifest = LearnerManifest(
        kind="network", architecture=learner.architecture, count=len(learner.weights), has_svm=learner.svm is not None
    )
    svm = {} if learner.svm is None else {"svm": learner.svm}
    return manifest, {"steps": learner.steps} | svm | _index_arrays("weights", learner.weights)


def deserialize_additive_model(read_array: Callable[[str], np.ndarray]) -> AdditiveModel:
    """Return the unvalidated additive model whose arrays `read_array` returns by member name."""
    trees = TreeEnsemble(
        roots=read_array("roots"),
        left=read_array("left"),
        right=read_array("right"),
        feature=read_array("feature"),
        threshold=read_array("threshold"),
        value=read_array("value"),
        cover=read_array("cover"),
    )
    basis = LinearSplineBasis(
        feature=read_array("ramps/feature"),
        low=read_array("ramps/low"),
        high=read_array("ramps/high"),
        mean=read_array("ramps/usual"),
        coefficients=read_array("ramps/rises"),
    )
    return AdditiveModel(trees, read_array("slopes"), read_array("intercept"), basis)


def deserialize_learner(manifest: LearnerManifest, read_array: Callable[[str], np.ndarray]) -> BasePredictor:
    """Return the unvalidated learner whose arrays `read_array` returns by member name."""

    def read_indexed_arrays(prefix: str) -> tuple[np.ndarray, ...]:
        return tuple(read_array(f"{prefix}{index}") for index in range(manifest.count))

    match manifest.kind:
        case "additive":
            return deserialize_additive_model(read_array)
        case "naive-bayes":
            return NaiveBayesPredictor(read_array("means"), read_array("variances"), read_array("priors"))
        case "neighbours":
            return KnnPredictor(read_array("rows"), read_array("classes"), manifest.k)
        case "kernel":
            return RbfSvmPredictor(read_array("rows"), read_array("weights"), read_array("intercept"), manifest.gamma)
        case "perceptron":
            return MlpPredictor(read_indexed_arrays("weights"), read_indexed_arrays("biases"))
    assert manifest.architecture is not None
    return NetworkPredictor(
        manifest.architecture,
        read_array("steps"),
        read_indexed_arrays("weights"),
        read_array("svm") if manifest.has_svm else None,
    )
