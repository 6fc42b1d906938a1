"""The page that trains a model or loads one from a file."""

from functools import partial

import streamlit as st

from core.dataset.layout.checkpoint import format_checkpoint, parse_checkpoint
from core.dataset.layout.rolling import apply_default_checkpoint, list_rolling_checkpoints
from core.dataset.layout_inference.gpa_outcome import find_gpa_source
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.jobs.requests import TrainRequest
from core.jobs.runner import start_job
from core.model_file.archive import MODEL_SUFFIX
from core.modeling.learners import neural
from core.modeling.learners.standard import STANDARD_LEARNERS
from core.modeling.training.recipes import MAX_TEST_SHARE, MIN_TEST_SHARE, Recipe, load_recipes
from core.reports.text.evaluation import format_headline, format_student_rows_warning
from core.workflows.administration.audited_exports import export_model
from core.workflows.datasets.stored_cohorts import screen_stored_cohort
from core.workflows.datasets.upload_state import UploadState
from core.workflows.training.stored_models import delete_model, import_model
from core.workspace.repositories.cohorts import StoredCohort, list_cohorts
from core.workspace.repositories.models import WITHDRAWN_MESSAGE, StoredModel, list_models, load_card
from pages.components.common.cohort_picker import select_cohort
from pages.components.common.column_usage import show_column_usage
from pages.components.common.downloads import show_download_button
from pages.components.common.jobs import show_jobs
from pages.components.common.messages import display_errors, escape_markdown, show_error
from pages.components.common.selectors import select_model
from pages.components.common.session import get_session
from pages.components.common.widgets import show_delete_button
from pages.components.upload.draft_state import open_upload


def select_recipe() -> Recipe:
    recipes = load_recipes()
    names = list(recipes)
    captions = [recipe.description for recipe in recipes.values()]
    return recipes[st.radio("Recipe", names, names.index("default"), captions=captions)]


def show_training_options(cohort: StoredCohort, recipe: Recipe) -> tuple[TrainRequest, list[str]]:
    """Return the request without checkpoints, and the checkpoints' text, which is parsed on submit."""
    outcome = cohort.layout.outcome
    can_forecast = find_gpa_source(cohort.layout) and not (outcome and outcome.next_term)
    next_term_gpa = bool(can_forecast) and st.toggle(
        "Forecast next term's GPA band, in place of the cohort's outcome",
        recipe.forecasts,
        help="From the term records. Students likely to be below 2.0 are the ones at risk.",
    )
    published_sizes = bool(recipe.published_sizes) and st.toggle(
        "As wide as in the paper", help="Millions of weights, where thousands usually do. It is far slower."
    )
    search = bool(recipe.grid and not recipe.search) and st.toggle(
        "Search the learners' settings", help="It takes about four times as long."
    )
    more_learners = st.pills(
        "More learners",
        [name for name in STANDARD_LEARNERS if name not in recipe.learners],
        selection_mode="multi",
        format_func=lambda name: STANDARD_LEARNERS[name].label,
    )
    checkpoint_texts = st.multiselect(
        "A model for each of these checkpoints",
        (*list_rolling_checkpoints(cohort.layout), "start", "day:30", "day:90", "term:1", "term:2"),
        accept_new_options=True,
        placeholder="Just the cohort's own",
    )
    smote = recipe.smote or st.toggle(
        "Balance the classes with SMOTE", help="Within each fold. It seldom helps, and can distort risks."
    )
    within_intake = st.toggle(
        "Compare each student with their own intake",
        help="Numbers become percentiles, for a course whose points change each year. Score whole classes.",
    )
    test_share = st.number_input(
        "Share held out for the test",
        MIN_TEST_SHARE,
        MAX_TEST_SHARE,
        None,
        0.05,
        placeholder="Automatic",
        help="0.3 gives a 70/30 split. Intakes and terms are held out whole, so their share can be larger.",
        width=240,
    )
    request = TrainRequest(
        cohort_id=cohort.id,
        recipe=recipe.name,
        search=search,
        more_learners=more_learners,
        smote=smote,
        seed=st.number_input("Seed", 0, 2**31 - 1, 0, width=160),
        within_intake=within_intake,
        published_sizes=published_sizes,
        next_term_gpa=next_term_gpa,
        test_share=test_share and round(test_share, 3),
    )
    return request, checkpoint_texts


def show_cohort_columns(cohort: StoredCohort) -> None:
    key = f"exclusion-reasons-{cohort.id}-{cohort.layout_version}"
    exclusion_reasons = st.session_state.get(key, cohort.exclusion_reasons)
    if exclusion_reasons is not None:
        show_column_usage(cohort.layout, exclusion_reasons)
    elif st.button("Show what the model will use", icon=":material/checklist:"):
        with display_errors(), st.spinner("Checking the columns"):
            st.session_state[key] = screen_stored_cohort(get_session(), cohort.id)
            st.rerun()


def show_layout_button(cohort: StoredCohort) -> None:
    if st.button("Change the layout", type="tertiary", icon=":material/edit:"):
        with st.spinner("Reading and checking"):
            open_upload(UploadState.from_stored_cohort(get_session(), cohort.id))
        st.switch_page("pages/upload.py")


def show_training_form(*, is_job_running: bool) -> None:
    cohorts = [cohort for cohort in list_cohorts(get_session()) if cohort.labelled_count]
    if not cohorts:
        st.info("Training needs a cohort with past students whose outcome is known.")
        st.page_link("pages/upload.py", label="Upload and check", icon=":material/upload_file:")
        return
    cohort = select_cohort("Cohort", cohorts, "training-cohort")
    layout = apply_default_checkpoint(cohort.layout)
    rolling_text = " One model scores everyone who is enrolled at the latest time in the records, at their own stage."
    st.caption(
        f"{'Simulated: ' * cohort.simulated}{cohort.labelled_size} with a known outcome and "
        f"{cohort.unlabelled_size} still open, predicted at {format_checkpoint(layout.checkpoint)}."
        + rolling_text
        * layout.is_rolling
    )
    show_cohort_columns(cohort)
    with st.expander("Advanced"):
        recipe = select_recipe()
        is_dependency_missing = recipe.has_networks and not neural.is_installed()
        if is_dependency_missing:
            st.warning(escape_markdown(f"This recipe needs Keras and JAX. {neural.INSTALL_HINT}"))
        request, checkpoint_texts = show_training_options(cohort, recipe)
    is_disabled = is_job_running or is_dependency_missing
    buttons = st.container(horizontal=True, vertical_alignment="center")
    if buttons.button(
        "Train", f"train-{cohort.id}", type="primary", icon=":material/play_arrow:", disabled=is_disabled
    ):
        checkpoints = tuple(parse_checkpoint(text) for text in checkpoint_texts)
        start_job(get_session(), f"Training on {cohort.name}", request.copy_with(checkpoints=checkpoints))
        st.rerun()
    with buttons:
        show_layout_button(cohort)


def show_model_uploader() -> None:
    import_count = st.session_state.setdefault("model_import_count", 0)
    key = f"model-file-{import_count}"
    if uploaded_file := st.file_uploader(f"A {MODEL_SUFFIX} model file", key=key, max_upload_size=512):
        try:
            import_model(get_session(), InputFile(uploaded_file.name, uploaded_file.getvalue()))
        except InputError as error:
            show_error(error)
        else:
            st.session_state["model_import_count"] += 1
            st.rerun()


def show_model_row(model: StoredModel) -> None:
    card = load_card(get_session(), model.id)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            title = escape_markdown(f"{model.id}. {model.name}")
            st.markdown(f"**{title}**" + " :violet-badge[Simulated]" * model.simulated)
            st.caption(escape_markdown(f"{model.created_at:%d %B %Y}. {format_headline(card)}"))
            if model.withdrawn_at:
                st.caption(f":red-badge[Withdrawn] {WITHDRAWN_MESSAGE}")
            elif card.student_row_count:
                st.caption(f":material/lock: {escape_markdown(format_student_rows_warning(card))}")
        show_download_button(
            "Download",
            partial(export_model, get_session(), model.id),
            f"model-{model.id}{MODEL_SUFFIX}",
            disabled=model.withdrawn_at is not None,
            key=f"download-{model.id}",
        )
        show_delete_button(
            f"model-{model.id}", "Its risk lists are deleted with it.", partial(delete_model, get_session(), model.id)
        )


def render_page() -> None:
    select_model()
    st.title("Train or load a model", anchor=False)
    is_job_running = show_jobs()
    with st.card("Train", icon=":material/model_training:", height="content"):
        show_training_form(is_job_running=is_job_running)
    with st.card("Load", icon=":material/upload:", height="content"):
        show_model_uploader()
    if models := list_models(get_session()):
        st.header("Models", anchor=False)
        for model in models:
            show_model_row(model)


render_page()
