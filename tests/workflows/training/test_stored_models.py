from dataclasses import replace

from factories import get_small_training

from core.jobs.requests import TrainRequest
from core.workflows.training.stored_models import store_model
from core.workspace.repositories.models import list_models, list_series


def test_loaded_models_regain_series_and_checkpoint(session):
    model = get_small_training().model
    for checkpoint, seed in (("day:90", 0), ("day:30", 0), ("day:60", 1), ("day:30", 0)):
        card = model.card.copy_with(layout=model.card.layout.copy_with(checkpoint=checkpoint), seed=seed)
        store_model(session, "Early", replace(model, card=card))
    duplicate, other_seed, _, first = list_models(session)
    assert [member.name for member, _ in list_series(session, first)] == ["Early, at day 30", "Early, at day 90"]
    assert duplicate.series is None and other_seed.series is None


def test_each_training_setting_changes_the_model_name():
    default = TrainRequest(cohort_id=1)
    settings = dict.fromkeys(("search", "smote", "within_intake", "published_sizes", "next_term_gpa"), True)
    settings |= {"recipe": "course", "more_learners": ("adaboost",), "seed": 7, "test_share": 0.3}
    assert settings.keys() == TrainRequest.model_fields.keys() - {"kind", "cohort_id", "checkpoints"}
    phrases = {tuple(default.copy_with(**{name: value}).list_settings()) for name, value in settings.items()}
    assert len(phrases - {()}) == len(settings) and not default.list_settings()
