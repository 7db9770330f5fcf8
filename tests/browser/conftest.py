import os
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import PATIENCE_S, find_chromium, launch_chromium, running_server

expect.set_options(timeout=PATIENCE_S * 1000 / 4)


@pytest.fixture(scope="session")
def chromium():
    if find_chromium() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("browser tests need Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def servers():
    """The running servers, by study folder."""
    return {}


@pytest.fixture(scope="session")
def serve(servers, tmp_path_factory):
    """`serve(study_dir)` gives that folder's server, which lasts for the session."""
    with ExitStack() as stack:

        def start(study_dir):
            if study_dir not in servers:
                log = tmp_path_factory.mktemp("server") / "log.txt"
                servers[study_dir] = stack.enter_context(running_server(study_dir, log))
            return servers[study_dir]

        yield start


@pytest.fixture
def page(chromium, servers):
    """A fresh browser tab. The test fails if it asks another host for anything, or if a script throws."""
    context = chromium.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(PATIENCE_S * 1000 / 2)
    requested, faults = [], []
    context.on("request", lambda request: requested.append(request.url))
    # What the policy blocks never becomes a request, yet it shows that something tried to leave.
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    tab = context.new_page()
    tab.on("websocket", lambda websocket: requested.append(websocket.url))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    yield tab
    context.close()
    for server in servers.values():
        print(server.log.read_text())  # shown when the test fails
    own = {urlsplit(server.url).netloc for server in servers.values()}
    sent = [url for url in requested if not url.startswith(("data:", "blob:", "file:", "about:"))]
    assert [url for url in sent if urlsplit(url).netloc not in own] == []
    assert faults == []
