"""Renders every page and tab with AppTest, and extracts their text."""

import html
import json
import re

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from core import ROOT
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students
from pages.components.advising.campaign_forms import DRAFT_KEY, CampaignDraft
from pages.components.common.menu import PAGE_SPECS

TEXT_TYPES = {"title", "header", "subheader", "markdown", "caption", "text", "info", "warning", "success", "error"}


def capture_screens(session, monkeypatch):
    """Return each screen's lines of text, keyed by "page" or "page/tab".

    The student's page shows the first student of the current list, and the new campaign has its High students.
    """
    monkeypatch.setattr("pages.components.common.session._open_workspace", lambda _: session.workspace)
    monkeypatch.setattr("pages.components.common.session.get_current_actor", lambda: session.actor)
    # AppTest has neither navigation nor cookies.
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)
    monkeypatch.setattr("pages.components.common.downloads.add_owner_parameter", lambda media_type: media_type)
    # Each AppTest would scan every installed package for custom components, of which the pages use none.
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)
    publication = get_current_publication(session)
    (student,) = find_students(session, publication.list_id, StudentFilter(), 0, 1)
    screens = {}
    for name in PAGE_SPECS:
        app = AppTest.from_file(ROOT / "pages" / f"{name}.py", default_timeout=300)
        if name == "student":
            app.query_params.update({"list": str(publication.list_id), "row": str(student.row)})
        elif name == "new_campaign":
            audience = StudentFilter(bands=("High",))
            app.session_state[DRAFT_KEY] = CampaignDraft("token", publication.list_name, audience)
        screens[name] = render_lines(app)
        if name == "reports":
            app.session_state["report-kind"] = "card"
            screens["reports/Model card"] = render_lines(app)
        for key, labels in list_lazy_tabs(app).items():
            for label in labels[1:]:
                app.session_state[key] = label
                screens.setdefault(f"{name}/{label}", []).extend(render_lines(app))
                assert any(tab.children for tab in app.tabs if tab.label == label), f"{name}/{label} is empty"
    return screens


def list_lazy_tabs(app):
    """Return the labels of each keyed tab container, by its key. A container without a key renders every tab."""
    containers = (block for block in app.main if block.type == "tab_container")
    labels_by_id = {
        block.proto.tab_container.id: [tab.label for tab in block.children.values()] for block in containers
    }
    # An element's id is "$$ID-<hash>-<key>".
    return {element_id.split("-", 2)[2]: labels for element_id, labels in labels_by_id.items() if element_id}


def render_lines(app):
    assert not app.run().exception
    assert not app.error, app.error[0].value
    lines = [" ".join(line.split()) for node in app.main for line in extract_lines(node)]
    assert app.title, lines
    return list(filter(None, lines))


def extract_lines(node):
    """Yield the text of `node`. A metric is "label: value", and a table's row is its cells joined by " | "."""
    if node.type in TEXT_TYPES:
        yield re.sub(r"\\(.)|\*\*", lambda match: match[1] or "", node.value)
    elif node.type in {"metric", "slider", "selectbox"}:
        value = node.options[node.index] if node.type == "selectbox" and node.index is not None else node.value
        yield f"{node.label}: {value}".replace("\\", "")
    elif node.type == "button":
        yield node.label
    elif node.type in {"table", "dataframe"}:
        frame = node.value.reset_index(drop=node.value.index.dtype.kind == "i")
        for row in (frame.columns, *frame.to_numpy()):
            yield " | ".join(map(str, row)).replace("\\", "")
    elif node.type == "plotly_chart":
        yield from (trace.get("name", "") for trace in json.loads(node.proto.spec)["data"])
    elif node.type == "iframe":
        yield from extract_html_lines(node.proto.srcdoc)


def extract_html_lines(document):
    text = " ".join(re.sub(r"(?s)<(script|style|svg)\b.*?</\1>", "", document).split())
    text = re.sub(r"</t[dh]>\s*(?=<t[dh])", " | ", text)
    text = re.sub(r"</(p|h\d|tr|li|div|dd|figcaption)>", "\n", text)
    return html.unescape(re.sub(r"<[^>]+>", " ", text)).splitlines()
