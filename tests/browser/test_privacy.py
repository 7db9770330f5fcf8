from playwright.sync_api import expect

from tests.browser.driving import at_rest, running_server, settle
from tests.dashboard.slide_studies import landmark_study

# The real command, in an interpreter that logs every connection and name look-up that it attempts.
WATCHED = """
import sys
OUTWARD = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
sys.addaudithook(lambda event, args: event in OUTWARD and print("OUTWARD", event, args, flush=True))
from hpvscope_dashboard.cli import main
main()
"""


def test_locked_until_the_token_is_given_and_nothing_leaves(page, servers, tmp_path):
    study = landmark_study(tmp_path)
    with running_server(study, tmp_path / "log.txt", program=("-c", WATCHED)) as server:
        servers[study] = server
        assert page.goto(f"{server.url}/slides").status == 403
        expect(page.get_by_text("This study is locked")).to_be_visible()
        page.get_by_label("Token").fill(server.link)
        page.get_by_role("button", name="Open").click()
        at_rest(page)
        settle(page)
        assert page.url.startswith(f"{server.url}/slides")
        assert server.token not in page.url + page.evaluate("document.cookie")
        page.close()
    assert "OUTWARD" not in server.log.read_text()
