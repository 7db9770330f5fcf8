"""Starting the real server and driving a real browser against it."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_S = 120
LINK = re.compile(r"(https?://\S+)/\?token=(\S+)\s")


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    log: Path

    @property
    def link(self):
        return f"{self.url}/?token={self.token}"

    def open(self, page, path=""):
        page.goto(f"{self.url}/{path}{'&' if '?' in path else '?'}token={self.token}")
        page.get_by_test_id("stMainBlockContainer").get_by_test_id("stElementContainer").first.wait_for(
            state="attached"
        )
        settle(page)


@contextmanager
def running_server(study_dir, log, *options, env=None, program=("-m", "hpvscope_dashboard")):
    command = [sys.executable, *program, "serve", str(study_dir), "--port", "0", "--no-browser", *options]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=env)
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not (link := LINK.search(log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, f"no server:\n{log.read_text()}"
            time.sleep(0.05)
        yield Server(link[1], link[2], log)
    finally:
        process.kill()
        process.wait()


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=find_chromium())


def settle(page):
    """Wait until the script has been idle for a moment, and fail if it raised."""
    page.evaluate("window.busyAt = performance.now()")
    page.wait_for_function(
        """() => {
            const app = document.querySelector('[data-testid=stApp]');
            const busy = app?.dataset.testScriptState !== 'notRunning'
                || document.querySelector('[data-testid=stSkeleton], [data-stale=true]');
            if (busy) window.busyAt = performance.now();
            return performance.now() - window.busyAt > 400;
        }""",
        polling=50,
    )
    assert page.locator(".st-key-page_failed, [data-testid=stException]").count() == 0, (
        "the page raised; the server's log has the traceback"
    )


def at_rest(page):
    """Wait until every slide viewer has loaded what it shows, and has been still for 0.3 seconds."""
    page.locator(".slide-viewer").first.wait_for()
    page.evaluate("window.movedAt = performance.now()")
    page.wait_for_function(
        """() => {
            for (const { ariaBusy, viewer: { osd } } of document.querySelectorAll('.slide-viewer')) {
                const moving = osd.isAnimating() || !osd.viewport.getBounds(true).equals(osd.viewport.getBounds());
                if (moving || ariaBusy !== 'false') window.movedAt = performance.now();
            }
            return performance.now() - window.movedAt > 300;
        }""",
        polling=20,
    )


def choose_layer(page, title):
    page.locator(".sv-layers").get_by_role("button", name=title, exact=True).click()
    at_rest(page)
