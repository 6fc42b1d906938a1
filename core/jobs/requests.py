"""The parameters of each kind of background job."""

import os
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from ..dataset.layout.checkpoint import ModelCheckpoint
from ..dataset.layout.schema import Layout
from ..dataset.layout_inference.gpa_outcome import create_next_term_outcome
from ..dataset.layout_resolution.edits import set_outcome
from ..errors import InputError
from ..evaluation.analyses.results import AnalysisName
from ..modeling.training.recipes import Recipe, get_recipe
from ..serialization import FrozenModel

ANALYSIS_JOB_TITLE = "Further evidence"


class TrainRequest(FrozenModel):
    """Empty `checkpoints` default to the cohort's checkpoint. `next_term_gpa` replaces the cohort's outcome."""

    kind: Literal["train"] = "train"
    cohort_id: int
    recipe: str = "default"
    search: bool = False
    more_learners: tuple[str, ...] = ()
    smote: bool = False
    seed: int = 0
    checkpoints: tuple[ModelCheckpoint, ...] = ()
    within_intake: bool = False
    published_sizes: bool = False
    next_term_gpa: bool = False
    test_share: float | None = Field(default=None, exclude_if=lambda value: value is None)

    def build_recipe(self) -> Recipe:
        return get_recipe(
            self.recipe,
            more_learners=self.more_learners,
            smote=self.smote,
            search=self.search,
            within_intake=self.within_intake,
            published_sizes=self.published_sizes,
            test_share=self.test_share,
        )

    def list_settings(self) -> list[str]:
        """Return a phrase for each setting that is not the default, for the model's name."""
        phrases = {
            self.recipe: self.recipe != "default",
            "next-term GPA": self.next_term_gpa,
            f"with {' and '.join(self.more_learners)}": bool(self.more_learners),
            "SMOTE": self.smote,
            "searched": self.search,
            "within intake": self.within_intake,
            "published sizes": self.published_sizes,
            f"test share {self.test_share}": self.test_share is not None,
            f"seed {self.seed}": self.seed != 0,
        }
        return [phrase for phrase, is_set in phrases.items() if is_set]

    def build_layout(self, layout: Layout, checkpoint: str | None) -> Layout:
        layout = layout.copy_with(checkpoint=checkpoint)
        return set_outcome(layout, create_next_term_outcome(layout)) if self.next_term_gpa else layout


class ScoreRequest(FrozenModel):
    """`as_of` is a date or a checkpoint for a rolling model, and defaults to the latest time in the records."""

    kind: Literal["score"] = "score"
    cohort_id: int
    model_id: int
    as_of: str | None = None


class ExternalValidationRequest(FrozenModel):
    kind: Literal["retest"] = "retest"
    cohort_id: int
    model_id: int


class AnalysisRequest(FrozenModel):
    """Nothing depends on an analysis, so it runs at low priority and blocks no other job."""

    kind: Literal["study"] = "study"
    model_ids: tuple[int, ...]
    studies: tuple[AnalysisName, ...]


class RefreshRequest(FrozenModel):
    """With `only_if_due`, the job does nothing if another process has run the plan since its scheduled time."""

    kind: Literal["refresh"] = "refresh"
    plan_id: int
    only_if_due: bool = False


class DemoRequest(FrozenModel):
    """`enrolled_count` is approximate."""

    kind: Literal["demo"] = "demo"
    enrolled_count: int = Field(default=8000, ge=1000, le=50_000)

    @classmethod
    def from_environment(cls) -> DemoRequest:
        """Return a request for STAYCOURSE_DEMO_STUDENTS students, if that is set. Raises InputError if invalid."""
        if not (text := os.environ.get("STAYCOURSE_DEMO_STUDENTS")):
            return cls()
        try:
            return cls(enrolled_count=int(text))
        except ValueError:
            raise InputError(f"STAYCOURSE_DEMO_STUDENTS must be from 1000 to 50000; got '{text}'.") from None


class DemoHistoryRequest(FrozenModel):
    """Follows a `DemoRequest` that ran on `today` and published `list_id`."""

    kind: Literal["demo-history"] = "demo-history"
    list_id: int
    publication_id: int
    today: date


JobRequest = Annotated[
    TrainRequest
    | ScoreRequest
    | ExternalValidationRequest
    | AnalysisRequest
    | RefreshRequest
    | DemoRequest
    | DemoHistoryRequest,
    Field(discriminator="kind"),
]
