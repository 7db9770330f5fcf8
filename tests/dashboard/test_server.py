"""The real server on a loopback port, asked with the headers that browsers and proxies send."""

import http.client
import os
import socket
from urllib.parse import urlsplit

import pytest

from hpvscope.errors import InputError
from hpvscope_dashboard.server.access import Access
from hpvscope_dashboard.server.launch import free_port, streamlit_options
from tests.browser.driving import Server, running_server

PUBLIC = "hpv.example.org"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "aHB2c2NvcGUtdGVzdC1rZQ==",
    "Sec-WebSocket-Protocol": "streamlit",
}
ROUTES = [
    "/",
    "/slides",
    "/_stcore/health",
    "/_stcore/host-config",
    "/_stcore/metrics",
    "/media/download.xlsx",
    "/favicon.png",
    "/vendor/plotly.min.js",
    "/viewer/static/openseadragon/openseadragon.min.js",
    "/viewer/build/slide/tiles/0/0/0",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    # What a user may have set for other Streamlit apps.
    careless = {"STREAMLIT_SERVER_ENABLE_CORS": "false", "STREAMLIT_SERVER_BASE_URL_PATH": "elsewhere"}
    port = free_port("127.0.0.1", 0)
    options = ("--public-url", f"https://{PUBLIC}/", "--port", str(port))
    with running_server(folder / "study", folder / "log.txt", *options, env=os.environ | careless) as started:
        assert started.url == f"https://{PUBLIC}"
        yield Server(f"http://127.0.0.1:{port}", started.token, started.log)


def ask(server, path, headers=None, *, signed_in=True, method="GET"):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    credentials = {"Authorization": f"token {server.token}"} if signed_in else {}
    connection.request(method, path, headers=credentials | (headers or {}))
    response = connection.getresponse()
    connection.close()
    return response


@pytest.mark.parametrize("path", ROUTES)
def test_every_route_needs_the_token(server, path):
    assert ask(server, path, signed_in=False).status == 403
    assert ask(server, path, {"Authorization": "token " + "0" * 48}, signed_in=False).status == 403
    assert ask(server, path).status in (200, 404)


def test_uploads_and_the_websocket_need_the_token(server):
    assert ask(server, "/_stcore/upload_file/a/b", method="PUT", signed_in=False).status == 403
    assert ask(server, "/_stcore/stream", UPGRADE | {"Origin": server.url}, signed_in=False).status == 403
    assert ask(server, "/_stcore/stream", UPGRADE | {"Origin": server.url}).status == 101


def test_the_link_trades_its_token_for_a_cookie_and_keeps_the_view(server):
    reply = ask(server, f"/survival?marker=age&token={server.token}", {"Accept": "text/html"}, signed_in=False)
    assert (reply.status, reply.headers["Location"]) == (303, "/survival?marker=age")
    cookie, *attributes = reply.headers["Set-Cookie"].split("; ")
    assert cookie.startswith(f"hpvscope-{urlsplit(server.url).port}=")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert ask(server, "/", {"Cookie": cookie}, signed_in=False).status == 200
    assert server.log.read_text().count(server.token) == 1


def test_the_redirect_stays_on_this_host(server):
    reply = ask(server, f"//other.invalid/?token={server.token}", {"Accept": "text/html"})
    assert reply.headers["Location"] == "/other.invalid/"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid"},
        {"Host": "other.invalid@localhost"},
        {"Host": "localhost:port"},
        {"Origin": "https://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": PUBLIC, "Origin": f"http://{PUBLIC}"},
    ],
)
def test_foreign_host_or_origin_is_refused_even_with_the_token(server, headers):
    assert ask(server, "/_stcore/health", headers).status == 403
    assert ask(server, "/_stcore/stream", UPGRADE | headers).status == 403


def test_a_tls_proxy_and_an_ssh_tunnel_get_through(server):
    proxy = {"Host": PUBLIC, "Origin": f"https://{PUBLIC}"}
    assert ask(server, "/_stcore/stream", UPGRADE | proxy).status == 101
    assert ask(server, "/_stcore/stream", UPGRADE | {"Origin": f"https://{PUBLIC}"}).status == 101
    assert "Secure" in ask(server, f"/?token={server.token}", proxy | {"Accept": "text/html"}).headers["Set-Cookie"]
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert ask(server, "/_stcore/stream", UPGRADE | tunnel).status == 101


def test_pages_name_no_other_host_and_are_not_stored(server):
    headers = ask(server, "/").headers
    assert headers["Content-Security-Policy"].startswith("default-src 'self' data: blob:;")
    assert "http" not in headers["Content-Security-Policy"] and "*" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


def test_telemetry_and_error_links_are_off():
    options = streamlit_options(Access.create(None), "127.0.0.1", 8501)
    assert options["browser.gatherUsageStats"] is False
    assert options["client.showErrorLinks"] is False
    assert options["server.allowedHosts"] == ["localhost", "127.0.0.1", "::1"]


def test_the_token_that_opens_the_browser_works_once():
    access = Access.create(None)
    token = access.single_use_token()
    assert [access.redeem(token), access.redeem(token), access.redeem("é")] == [True, False, False]


@pytest.mark.parametrize("url", ["http://hpv.example.org", "hpv.example.org", "https://example.org/hpv"])
def test_sharing_needs_https_and_a_host_of_its_own(url):
    with pytest.raises(InputError, match="https://"):
        Access.create(url)


def test_a_short_token_is_refused(monkeypatch):
    monkeypatch.setenv("HPVSCOPE_TOKEN", "secret")
    with pytest.raises(InputError, match="at least 20"):
        Access.create(None)


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} is already in use"):
            free_port("127.0.0.1", port)
