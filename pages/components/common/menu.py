"""The pages, who may open each, and the menu entries that group them."""

from typing import NamedTuple

import streamlit as st

from core import ASSETS, ROOT
from core.workspace.permissions import Actor, Permission

DEFAULT_PAGE = "overview"


class PageSpec(NamedTuple):
    """A page, which any one of its `permissions` opens. One without `has_tab` is reached only by links."""

    name: str
    title: str
    permissions: set[Permission]
    has_tab: bool = True

    def is_open_to(self, actor: Actor) -> bool:
        return bool(self.permissions & actor.permissions)


class MenuEntry(NamedTuple):
    title: str
    icon: str
    pages: list[PageSpec]

    def list_tabs(self, actor: Actor) -> list[PageSpec]:
        return [page for page in self.pages if page.has_tab and page.is_open_to(actor)]


_VIEW_AGGREGATES = {Permission.VIEW_AGGREGATES}
_EDIT_DATA = {Permission.EDIT_DATA}
_ADVISE = {Permission.ADVISE}
_ADMINISTER = {Permission.ADMINISTER}
_VIEW_STUDENTS = {Permission.ADVISE, Permission.VIEW_STUDENTS}
MENU = [
    MenuEntry(
        "Overview",
        "home",
        [PageSpec("overview", "Overview", _VIEW_AGGREGATES), PageSpec("reports", "Reports", _VIEW_AGGREGATES)],
    ),
    MenuEntry("This week", "checklist", [PageSpec("week", "This week", _ADVISE)]),
    MenuEntry(
        "Students",
        "groups",
        [PageSpec("students", "Students", _VIEW_STUDENTS), PageSpec("student", "Student", _VIEW_STUDENTS, False)],
    ),
    MenuEntry(
        "Outreach",
        "history_edu",
        [
            PageSpec("contacts", "Contact log", _ADVISE),
            PageSpec("campaigns", "Campaigns", _ADVISE),
            PageSpec("new_campaign", "New campaign", _ADVISE, False),
        ],
    ),
    MenuEntry("My courses", "school", [PageSpec("my_courses", "My courses", {Permission.TEACH})]),
    MenuEntry("Referrals", "inbox", [PageSpec("referrals", "Referrals", {Permission.ANSWER_REFERRALS})]),
    MenuEntry("Sources", "database", [PageSpec("sources", "Sources", _EDIT_DATA)]),
    MenuEntry("Upload and check", "upload_file", [PageSpec("upload", "Upload and check", _EDIT_DATA)]),
    MenuEntry(
        "Lists and publishing",
        "campaign",
        [PageSpec("cohorts", "Cohorts and risk lists", _EDIT_DATA), PageSpec("publish", "Publish", _EDIT_DATA)],
    ),
    MenuEntry(
        "Train or load",
        "model_training",
        [PageSpec("train", "Train or load", _EDIT_DATA), PageSpec("compare", "Compare", _EDIT_DATA)],
    ),
    MenuEntry(
        "Performance",
        "monitoring",
        [
            PageSpec("performance", "Performance", _VIEW_AGGREGATES),
            PageSpec("confusion", "Confusion matrices", _VIEW_AGGREGATES),
            PageSpec("reliability", "Reliability diagrams", _VIEW_AGGREGATES),
            PageSpec("capacity", "Capacity", _VIEW_AGGREGATES),
        ],
    ),
    MenuEntry(
        "Factors and method",
        "insights",
        [PageSpec("factors", "Factors", _VIEW_AGGREGATES), PageSpec("method", "Method", _VIEW_AGGREGATES)],
    ),
    MenuEntry("Fairness", "balance", [PageSpec("fairness", "Fairness", _VIEW_AGGREGATES)]),
    MenuEntry(
        "Settings",
        "settings",
        [
            PageSpec("playbook", "Playbook and bands", _ADMINISTER),
            PageSpec("people", "People", _ADMINISTER),
            PageSpec("mail", "E-mail", _ADMINISTER),
            PageSpec("storage", "Storage", _ADMINISTER),
            PageSpec("privacy", "Export or erase", _ADMINISTER),
            PageSpec("audit", "Audit log", _ADMINISTER),
        ],
    ),
]
PAGE_SPECS = {page.name: page for entry in MENU for page in entry.pages}


def create_pages() -> dict[str, st.Page]:
    """Return every page by name, whoever the actor is, so that no URL bypasses the entry point's permission check."""
    return {
        name: st.Page(ROOT / "pages" / f"{name}.py", title=spec.title, default=name == DEFAULT_PAGE)
        for name, spec in PAGE_SPECS.items()
    }


def find_start_page(actor: Actor) -> PageSpec | None:
    """Return the first page of the menu that `actor` may open, or None."""
    return next((tab for entry in MENU for tab in entry.list_tabs(actor)), None)


def show_menu(actor: Actor, pages: dict[str, st.Page], current: PageSpec) -> None:
    """Show the entries that `actor` may open in the sidebar, and the tabs of `current`'s entry above the page."""
    sidebar_menu, tab_bar = st.sidebar.container(key="menu", gap="xsmall"), st.container()
    st.html(ASSETS / "app.css")
    st.sidebar.html(f"<script>{(ASSETS / 'menu.js').read_text('utf-8')}</script>", unsafe_allow_javascript=True)
    for entry in MENU:
        if not (tabs := entry.list_tabs(actor)):
            continue
        # Streamlit highlights a link to the current page.
        target = current if current in tabs else tabs[0]
        sidebar_menu.page_link(pages[target.name], label=entry.title, icon=f":material/{entry.icon}:", width="stretch")
        if current in tabs and len(tabs) > 1:
            with tab_bar.container(key="page-tabs", horizontal=True, gap="xsmall"):
                for tab in tabs:
                    st.page_link(pages[tab.name])
