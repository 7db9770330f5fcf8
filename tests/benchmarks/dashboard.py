"""A control moved, until the page's last figure or table is redrawn in Chromium: the 95th percentile.

The clock starts when the browser sends the change, since a widget's own delay is the same on any page. Each move goes
to a value not seen before, so no result comes from a cache, except in the menus of Multitask and TILs, which only read.
"""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import duckdb
import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from hpvscope.demo.registry import simulate_registry
from tests.benchmarks.measure import Row
from tests.browser.driving import launch_chromium, running_server
from tests.commands import hpvscope

SIZES = (30_000, 300_000)
MOVES, WARM_UP = 20, 2
TRAINING, WITH_SLIDES = 3_000, 2_000

BARE_PAGE = """
import plotly.graph_objects as go
import streamlit as st

moved = st.slider("Percentile", 1, 99, 50)
st.plotly_chart(go.Figure(go.Scatter(x=list(range(200)), y=list(range(200))), {"title": str(moved)}))
"""
COHORT = """
[[cohort]]
name = "{name}"
role = "{name}"
tables = ["{name}.csv"]
columns = {{ {columns} }}
[cohort.endpoints.os]
time = "os_months"
unit = "months"
event = {{ column = "vital_status", yes = ["dead"], no = ["alive"] }}
"""
STOPWATCH = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) { window.sent ??= performance.now(); send.call(this, message); };
new MutationObserver((changes) => {
    if (changes.some(({ target }) => target.closest?.(".js-plotly-plot, .panel-body"))) {
        window.drawn = performance.now();
        requestAnimationFrame(() => (window.drawn = performance.now()));
    }
}).observe(document, { subtree: true, childList: true });
window.finished = () => window.sent && window.drawn > window.sent && performance.now() - window.drawn > 60
    && document.querySelector("[data-testid=stApp]").dataset.testScriptState === "notRunning";
"""


def build_study(folder, patients):
    """A registry with a score of its own. Some patients get rows of a TIL map, which is all that page reads."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    table = simulate_registry(patients, 0)
    table = table.with_columns(
        score=pl.Series(random.normal(size=patients)) + (pl.col("hpv") == "positive").fill_null(False)
    )
    table.head(TRAINING).write_csv(folder / "training.csv")
    table.slice(TRAINING).write_csv(folder / "validation.csv")
    mapped = ("patient_id", "site_code", "site", "age", "sex", "t", "n", "stage", "hpv", "smoking")
    columns = ", ".join(f'{name} = "{name}"' for name in mapped)
    cohorts = "".join(COHORT.format(name=name, columns=columns) for name in ("training", "validation"))
    (folder / "study.toml").write_text(f"simulated = true\n{cohorts}\n[models.multitask]\nstudy = false\n")
    hpvscope("run", folder)
    with duckdb.connect(folder / "results.duckdb") as results:
        some = f"FROM patients LIMIT {WITH_SLIDES}"
        results.execute(f"CREATE OR REPLACE TABLE til_tsne AS SELECT cohort, patient_id, random() x, random() y {some}")
        results.execute(f"INSERT INTO slides BY NAME SELECT cohort, patient_id {some}")
    return folder


def restart_stopwatch(page):
    page.evaluate("window.sent = window.drawn = undefined")


def move_threshold(page, move):
    restart_stopwatch(page)
    page.get_by_role("slider").first.press("ArrowRight")


def change_filter(page, move):
    page.get_by_role("button", name="Filter", exact=True).click()
    pick(page, "Variable", "Age")
    page.get_by_role("spinbutton", name="At least").fill(str(20 + move / 4))
    page.keyboard.press("Tab")
    page.wait_for_timeout(300)
    restart_stopwatch(page)
    page.get_by_role("button", name="Apply filter").click()


def pick(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def menu(label, *options):
    def choose(page, move):
        restart_stopwatch(page)
        pick(page, label, options[move % len(options)])

    return choose


JOURNEYS = {
    "Cohort, a filter": ("", change_filter),
    "HPV detection, the threshold": ("hpv", move_threshold),
    "Survival, the threshold": ("survival", move_threshold),
    "Hazard ratios, the threshold": ("hazards", move_threshold),
    "TILs, the colors": ("tils?tils_tab=map", menu("Color by", "Sex", "Cohort")),
    "Multitask, the measure": ("multitask", menu("Measure", "Covariance", "Precision", "Correlation")),
}


def redraw_seconds(page, control, move):
    control(page, move)
    page.wait_for_function("finished()", polling=40)
    return page.evaluate("drawn - sent") / 1000


def in_turns(page, control, bare):
    """Seconds for each move, on the page and on the bare page. Taking turns gives both the same machine."""
    turns = [
        (redraw_seconds(page, control, move), redraw_seconds(bare, move_threshold, move))
        for move in range(WARM_UP + MOVES)
    ]
    return np.array(turns[WARM_UP:])


@contextmanager
def bare_server(scratch):
    """With the dashboard's own speed settings, so that they favor neither."""
    script = scratch / "bare.py"
    script.write_text(BARE_PAGE)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "server.address": "127.0.0.1",
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "runner.postScriptGC": "false",
    }
    command = [sys.executable, "-m", "streamlit", "run", script, *(f"--{k}={v}" for k, v in settings.items())]
    process = subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/_stcore/health"):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def measure(scratch, studies, journeys):
    with bare_server(scratch) as bare_url, sync_playwright() as playwright, launch_chromium(playwright) as browser:
        page, bare = (browser.new_page(viewport={"width": 1366, "height": 768}) for _ in range(2))
        for each in (page, bare):
            each.add_init_script(STOPWATCH)
        for patients, folder in studies:
            with running_server(folder, scratch / "server.log") as server:
                for name, (path, control) in journeys.items():
                    server.open(page, f"{path}{'&' if '?' in path else '?'}marker=score")
                    page.locator(".panel[data-drawn]").first.wait_for()
                    bare.goto(bare_url)
                    bare.locator(".js-plotly-plot").wait_for()
                    seconds = in_turns(page, control, bare)
                    medians = "medians {:.0f} and {:.0f} ms".format(*1000 * np.median(seconds, axis=0))
                    ours, theirs = np.percentile(seconds, 95, axis=0)
                    yield Row(f"{name}, {patients:,} patients", ours, "a bare Streamlit page", theirs, medians)


def run(scratch):
    yield from measure(scratch, [(size, build_study(scratch / str(size), size)) for size in SIZES], JOURNEYS)
