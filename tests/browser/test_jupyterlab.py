"""A tutorial runs in JupyterLab, prepared as `nox -s lab` prepares it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]


@pytest.fixture
def notebook_url(tmp_path):
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "docs/_ext"),
        **{f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("RUNTIME", "CONFIG", "DATA")},
    }
    folder = tmp_path / "lab"
    subprocess.run([sys.executable, "-m", "guide.lab", ROOT, folder], env=environment, check=True)
    notebook = next(folder.rglob("first_operator.ipynb")).relative_to(folder)
    options = [
        f"--ServerApp.root_dir={folder}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        *(["--allow-root"] if os.geteuid() == 0 else []),
    ]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            # The server writes this page last, when it is ready.
            while not any((tmp_path / "RUNTIME").glob("jpserver-*-open.html")):
                assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.2)
            facts = json.loads(next((tmp_path / "RUNTIME").glob("jpserver-*.json")).read_text())
            yield f"{facts['url']}lab/tree/{notebook}?token={facts['token']}"
        finally:
            server.terminate()


def test_a_tutorial_runs_from_top_to_bottom(notebook_url, page):
    page.set_viewport_size({"width": 1280, "height": 8000})  # JupyterLab draws only the cells in view
    page.goto(notebook_url)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle", timeout=120_000)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu-item[data-command="runmenu:run-all"]').click()

    outputs = page.locator(".jp-OutputArea-output")
    expect(outputs.filter(has_text="Loaded mx.nd.rectify")).to_have_count(3, timeout=180_000)
    expect(outputs.filter(has_text="<NDArray 5 @cpu(0)>")).to_have_count(1, timeout=60_000)  # the last cell
