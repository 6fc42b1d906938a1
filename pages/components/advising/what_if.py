"""What-if analysis: the predicted risk after changing a student's mutable features."""

import streamlit as st

from core.ingestion.parsers.normalization import normalize_category
from core.reports.formatting import format_risk
from core.scoring.what_if import FeatureValue, MutableFeature
from core.workflows.advising.student_profile import StudentProfile, predict_what_if
from pages.components.common.messages import display_errors, escape_markdown
from pages.components.common.session import get_session


@st.fragment
def show_what_if(profile: StudentProfile) -> None:
    if profile.is_model_withdrawn:
        st.info("What-if is unavailable until the next list, because this list's model has been withdrawn.")
        return
    if not profile.mutable_features:
        st.info("There is nothing to try here: what-if needs a current student and inputs marked as changeable.")
        return
    st.caption(
        "This is the model's view, from patterns in past students. It is not a promise: changing a number may not "
        "change what happens. Nothing here is saved."
    )
    result_placeholder, overrides = st.empty(), {}
    key_prefix = f"{profile.view.detail.stored_list.id}-{profile.student.row}"
    with st.grid(3):
        for feature in profile.mutable_features:
            current_value = normalize_category(feature.value) if isinstance(feature.value, str) else feature.value
            value = _show_feature_input(feature, current_value, f"what-if-{key_prefix}-{feature.column.name}")
            if value is not None and value != current_value:
                overrides[feature.column.name] = value
    current_risk = format_risk(profile.student.risk)
    if overrides:
        with result_placeholder, display_errors():
            new_risk = format_risk(predict_what_if(get_session(), profile, overrides))
            st.markdown(f"**So changed, the model would say {new_risk}, against {current_risk} now.**")
    else:
        result_placeholder.markdown(f"**The model says {current_risk} now.** Change a value to see what it would say.")


def _show_feature_input(feature: MutableFeature, current_value: FeatureValue, key: str) -> FeatureValue:
    label = escape_markdown(feature.column.title)
    if feature.column.kind == "category":
        options = sorted({*feature.choices, *([str(current_value)] if current_value is not None else [])})

        def format_option(option: str) -> str:
            name = feature.column.get_value_name(option)
            return name[:1].upper() + name[1:]

        default_index = None if current_value is None else options.index(str(current_value))
        return st.selectbox(label, options, default_index, format_option, key, placeholder="Not recorded")
    min_value, max_value = map(float, feature.limits)
    value, step = None if current_value is None else float(current_value), 1.0 if feature.is_integer else 0.1
    return st.number_input(label, min_value, max_value, value, step, "%g", key, placeholder="Not recorded")
