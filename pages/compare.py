"""The Compare page: models evaluated on the same holdout students."""

import streamlit as st

from core.reports.tables import evaluation as evaluation_tables
from core.reports.tables import folds
from core.workflows.training.model_comparison import compare_models
from core.workspace.repositories.models import list_models, load_card
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import show_table
from pages.components.evaluation.analysis_prompts import show_analysis_prompt


def render_page() -> None:
    require_model("Compare")
    models = {model.id: model for model in list_models(get_session())}
    heading = st.empty()
    heading.title("Compare models", anchor=False)
    if len(models) < 2:
        st.info("Train a second model on the same cohort, such as with another recipe under “Advanced”.")
        st.page_link("pages/train.py", label="Train or load", icon=":material/model_training:")
        return

    model_ids = st.multiselect(
        "Models to compare",
        list(models),
        format_func=lambda model_id: f"{model_id}. {models[model_id].name}",
        key="compared",
        max_selections=6,
        placeholder="Choose two or more",
    )
    if len(model_ids) < 2:
        return

    cards = {f"{model_id}. {models[model_id].name}": load_card(get_session(), model_id) for model_id in model_ids}
    with st.spinner("Comparing"):
        differences = compare_models(get_session(), model_ids)
    heading.title(
        evaluation_tables.describe_difference(differences[0], model_ids)
        if len(differences) == 1
        else f"{len(model_ids)} models on the same students",
        anchor=False,
    )
    if differences[0].verdict == "not enough to judge":
        st.info("Too few of the held-out students were at risk. Add more past intakes and train again.")
        return
    with st.card("Side by side", caption="On the same held-out students, with 95% intervals", height="content"):
        show_table(
            evaluation_tables.build_models_table(cards, [models[model_id].fit_seconds for model_id in model_ids]),
            "Each model's measures and fit time",
        )
    with st.card("Pair by pair", caption="Gains are the first model's", height="content"):
        show_table(evaluation_tables.build_differences_table(differences, model_ids), "Paired tests of each two models")
        st.caption(
            "The verdict is by a paired bootstrap of log-loss. McNemar's exact test counts the students whom only one "
            "model called rightly. The corrected resampled t-test refits both on ten splits of the training students. "
            "Both p-values have Holm's correction."
        )
        models_without_resampling = [
            models[model_id]
            for model_id, card in zip(model_ids, cards.values(), strict=True)
            if card.evaluation.supports_analyses and not card.evaluation.analyses.resampled
        ]
        if models_without_resampling:
            show_analysis_prompt(models_without_resampling, "resampled", "Run the resampled t-test")
    if split_tests := folds.summarize_split_tests(cards):
        with st.card("Over the repeated splits", caption=split_tests[0], height="content"):
            show_table(split_tests[1], "Tests of the first model against each other one")
            st.caption(folds.FOLD_TESTS_NOTE)


render_page()
