"""Tests the installed package outside the checkout.

It uses this environment's dependencies, so nothing large is downloaded.
"""

import os
import subprocess
import sys

import pytest
from browser.page_driver import ROOT, open_browser, run_server
from conftest import require_dependency

API_SCRIPT = """
import sys, staycourse
assert "pandas" not in sys.modules
import pandas as pd
from staycourse.core.dataset.simulation import simulate_university

university = simulate_university(300)
staycourse.train(university.past).save("m.staycourse")
university.current.to_csv("current.csv", index=False)
print(len(staycourse.score(pd.read_csv("current.csv"), staycourse.load("m.staycourse"))), staycourse.__file__)
"""


def run_command(*command, **options):
    process = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def site_directory(request, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp(request.param)
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        run_command(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        (source,) = tmp_path.glob("*.whl")
    else:
        require_dependency((ROOT / ".git").exists(), "this is not a git checkout")
    run_command(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    return tmp_path / "site"


def test_installed_package_runs_commands_and_dashboard(site_directory, tmp_path, home, chromium):
    command, path = (sys.executable, site_directory / "bin/staycourse"), {"PYTHONPATH": str(site_directory)}
    run_options = {"cwd": tmp_path, "env": os.environ | path}
    assert str(site_directory) in run_command(
        sys.executable, "-c", "import staycourse.core as core; print(core.ROOT)", **run_options
    )
    run_command(*command, "demo", "--out", ".", "--students", 600, **run_options)
    run_command(*command, "train", "past.csv", "--out", "m.staycourse", **run_options)
    assert "Scored 100" in run_command(
        *command, "score", "current.csv", "--model", "m.staycourse", "--out", "a.csv", **run_options
    )
    assert "Saved" in run_command(*command, "report", "--model", "m.staycourse", "--out", "a.html", **run_options)
    with (
        run_server(home, command, tmp_path, STAYCOURSE_DEMO_STUDENTS="1000", **path) as address,
        open_browser(address) as driver,
    ):
        driver.open_path()
        driver.click_button("Try the demo")
        driver.expect_text("students are at high risk")


@pytest.mark.parametrize("site_directory", ["wheel"], indirect=True)
def test_wheel_runs_api_and_spark(site_directory, tmp_path, pyspark):
    run_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site_directory)}}
    assert (
        run_command(sys.executable, "-c", API_SCRIPT, **run_options) == f"50 {site_directory}/staycourse/__init__.py\n"
    )
    # Only the driver has the package on its path, so Spark's workers must use the code that it distributes.
    path = str(site_directory)
    launcher = f"import sys; sys.path.insert(0, {path!r}); from staycourse.core.cli import main; main()"
    command = (sys.executable, "-c", launcher, "score", "current.csv", "--model", "m.staycourse", "--out")
    run_command(*command, "local.csv", cwd=tmp_path)
    run_command(*command, "spark.csv", "--engine", "spark", "--master", "local[1]", cwd=tmp_path)
    assert (tmp_path / "spark.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_editable_install_uses_checkout(tmp_path):
    run_command(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, "--editable", ROOT)
    script = f"import site; site.addsitedir({str(tmp_path)!r}); import staycourse; print(staycourse.score.__code__)"
    assert not (tmp_path / "staycourse").exists()
    assert "api.py" in run_command(sys.executable, "-c", script, cwd=tmp_path)
