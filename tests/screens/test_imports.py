import subprocess
import sys
from pathlib import Path

import workspace_factories
from campaign_factories import create_campaign

ADVISING_PAGES_SCRIPT = """
import sys
from pathlib import Path
from streamlit.testing.v1 import AppTest
import streamlit as st

st.config.set_option("server.address", "127.0.0.1")
import app

# Page links need the navigation, which is not under test.
st.page_link = lambda *_, **__: None
# AppTest has no browser, so its cookies are mocks.
type(st.context).cookies = {}
for name in ("week", "students", "contacts", "campaigns", "overview", "student"):
    page = AppTest.from_file(Path(f"pages/{name}.py").resolve(), default_timeout=120)
    page.query_params.update(list="1", row="0")
    assert page.run().title and not page.exception, page.exception
page.number_input[-1].increment().run()
assert any("So changed" in element.value for element in page.markdown)
heavy_libraries = {"xgboost", "lightgbm", "catboost", "sklearn", "shap", "scipy", "alembic", "babel"}
print(*sorted(heavy_libraries & set(sys.modules)))
"""


def test_overview_and_advising_pages_import_no_heavy_libraries(session):
    workspace_factories.publish_frame(session)
    workspace_factories.log_contact(session, workspace_factories.list_students(session)[0])
    create_campaign(session, treatment_count=100)
    result = subprocess.run(
        [sys.executable, "-c", ADVISING_PAGES_SCRIPT], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout.strip()) == (0, ""), result.stderr
