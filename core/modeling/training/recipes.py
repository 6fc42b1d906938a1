"""Recipes: declarative training configurations, stored in assets/recipes."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

from pydantic import Field

from ... import ASSETS
from ...errors import InputError, format_names
from ...findings import Hint
from ...serialization import FrozenModel
from ..learners.base import Hyperparameter, Hyperparameters
from ..learners.neural import require_installed
from ..learners.neural.learners import NEURAL_LEARNERS
from ..learners.registry import LEARNER_REGISTRY
from ..learners.standard import STANDARD_LEARNERS
from ..preprocessing.encoder import Encoding
from .feature_selection import SelectionMethod

_MAX_GRID_SAMPLES = 4
MIN_TEST_SHARE, MAX_TEST_SHARE = 0.1, 0.5


class Recipe(FrozenModel):
    """A training configuration. A learner without `settings` gets defaults that depend on the data size.

    `multiclass_settings` overrides `settings`. `comparison_learners` are evaluated but excluded from the ensemble.
    docs/recipes.md describes every key.
    """

    display_name = "recipe"

    name: str
    description: str = Field(default="", alias="about")
    learners: tuple[str, ...]
    comparison_learners: tuple[str, ...] = Field(default=(), alias="rivals")
    conditional_learners: tuple[str, ...] = Field(default=(), alias="reserve")
    forecasts: bool = False
    hlr_stack_features: bool = Field(default=False, alias="paper_inputs")
    sequences: bool = False
    within_intake: bool = False
    semi_supervised: bool = False
    feature_selection: SelectionMethod = Field(default="all", alias="select")
    augmentation: Literal["jitter", "vae"] | None = Field(default=None, alias="vary")
    smote: bool = False
    fold_count: int | None = Field(default=None, alias="folds")
    max_fold_rows: int | None = Field(default=None, alias="most_in_fold")
    fold_learning_rate_multiplier: int = Field(default=1, ge=1, le=10, alias="stride_in_fold")
    encoding: Encoding = "compact"
    meta_learner: Literal["margins", "probabilities", "boosting", "best"] = Field(default="margins", alias="combiner")
    selection_metric: Literal["log-loss", "classification", "minority and stability"] = Field(
        default="log-loss", alias="choose_by"
    )
    calibration_criterion: Literal["mce and log-loss", "mce"] = Field(default="mce and log-loss", alias="gate_on")
    settings: dict[str, Hyperparameters] = Field(default_factory=dict)
    multiclass_settings: dict[str, Hyperparameters] = Field(default_factory=dict)
    grid: dict[str, dict[str, list[Hyperparameter]]] = Field(default_factory=dict)
    search: bool = False
    published_sizes: dict[str, Hyperparameters] = Field(default_factory=dict)
    min_class_size: int = Field(default=0, alias="fewest_in_class")
    max_students: int | None = Field(default=None, alias="most_students")
    learning_events_only: bool = Field(default=False, exclude_if=lambda value: not value)
    multiclass_rfe: bool = Field(default=False, exclude_if=lambda value: not value)
    test_share: float | None = Field(
        default=None, ge=MIN_TEST_SHARE, le=MAX_TEST_SHARE, exclude_if=lambda value: value is None
    )

    @property
    def has_networks(self) -> bool:
        return not NEURAL_LEARNERS.keys().isdisjoint((*self.learners, *self.comparison_learners))

    @property
    def selects_k(self) -> bool:
        return self.meta_learner in ("margins", "probabilities")

    def sample_hyperparameters(self, learner: str, class_count: int, seed: int) -> list[Hyperparameters]:
        """Return the declared hyperparameters and, if `search` is set, a few samples from the grid."""
        declared = self.settings.get(learner, {}) | (
            self.multiclass_settings.get(learner, {}) if class_count > 2 else {}
        )
        if not self.search or learner not in self.grid:
            return [declared]
        from sklearn.model_selection import ParameterGrid, ParameterSampler

        sample_count = min(_MAX_GRID_SAMPLES, len(ParameterGrid(self.grid[learner])))
        samples = (
            declared | sample for sample in ParameterSampler(self.grid[learner], sample_count, random_state=seed)
        )
        return [declared, *(settings for settings in samples if settings != declared)]


@cache
def load_recipes() -> dict[str, Recipe]:
    paths = sorted(ASSETS.glob("recipes/*.toml"), key=lambda path: (path.stem != "default", path.stem))
    return {path.stem: Recipe.from_toml(path.name, path.read_bytes()) for path in paths}


def get_recipe(
    name: str = "default",
    *,
    more_learners: Sequence[str] = (),
    smote: bool = False,
    search: bool = False,
    within_intake: bool = False,
    published_sizes: bool = False,
    test_share: float | None = None,
) -> Recipe:
    """Return the recipe `name` with these options applied.

    Raises `InputError` for an unknown name, an unsupported or out-of-range option, or a missing optional library.
    """
    if name not in load_recipes():
        raise InputError(f"There is no recipe '{name}'. Choose from {format_names(load_recipes())}.")
    if unknown := set(more_learners) - set(STANDARD_LEARNERS):
        raise InputError(
            f"There is no learner {format_names(unknown)}. Choose from {format_names(STANDARD_LEARNERS, 10)}."
        )
    if test_share is not None and not MIN_TEST_SHARE <= test_share <= MAX_TEST_SHARE:
        raise InputError(
            t"The test share{Hint('--test-share')} must be from {MIN_TEST_SHARE} to {MAX_TEST_SHARE}; got {test_share}."
        )
    recipe = load_recipes()[name]
    if search and not recipe.grid:
        raise InputError(
            t"The recipe '{name}' has no search grid. Choose another{Hint('--recipe')}, or turn off the search."
        )
    if published_sizes and not recipe.published_sizes:
        raise InputError(
            t"The recipe '{name}' defines only one size. Choose another{Hint('--recipe')}, or use its default size."
        )
    if recipe.has_networks:
        require_installed(f"The recipe '{name}'")
    sizes = recipe.published_sizes if published_sizes else {}
    learners = [learner for learner in LEARNER_REGISTRY if learner in {*recipe.learners, *more_learners}]
    return recipe.copy_with(
        learners=learners,
        comparison_learners=[learner for learner in recipe.comparison_learners if learner not in learners],
        smote=recipe.smote or smote,
        search=recipe.search or search,
        test_share=test_share or recipe.test_share,
        within_intake=recipe.within_intake or within_intake,
        settings=recipe.settings
        | {learner: recipe.settings.get(learner, {}) | overrides for learner, overrides in sizes.items()},
    )
