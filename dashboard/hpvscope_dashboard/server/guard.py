"""The gate before every route and the WebSocket: own Host, own Origin and the token, or nothing gets through."""

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from hpvscope_dashboard.server.access import LOOPBACK_NAMES, Access, host_name

# Streamlit needs inline styles and scripts, and eval for its tables. What matters is that no other host is named.
CONTENT_SECURITY_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' blob: 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'self'"
)
HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
PROGRAM_FILES = ("/static/", "/vendor/")

TOKEN_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>hpvscope</title><link rel="icon" href="data:,">
<body style="font: 17px/1.5 system-ui, sans-serif; color: #1C2833; max-width: 34em; margin: 15vh auto; padding: 0 1em">
<h1 style="font-size: 1.4em">This study is locked</h1>
<p>Open the link shown in the window where hpvscope was started, or paste the token from the end of that link.
The token changes each time hpvscope starts.</p>
<form onsubmit="const to = new window.URL(location);
  to.searchParams.set('token', this.token.value.trim().split('token=').pop());
  location.replace(to); return false">
<label>Token <input name="token" type="password" size="36" autocomplete="off" required autofocus></label>
<button>Open</button></form>
</body></html>"""


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        answer = self._refuse_foreign(connection) or self._check_token(connection)
        if scope["type"] == "websocket":
            await (self.app if answer is None else WebSocketClose(code=1008))(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if answer is not None or not scope["path"].startswith(PROGRAM_FILES):
                    headers["Cache-Control"] = "no-store"  # keeps tissue and downloads out of the browser's disk cache
            await send(message)

        await (answer or self.app)(scope, receive, send_with_headers)

    def _refuse_foreign(self, connection: HTTPConnection) -> Response | None:
        """Streamlit must never see a foreign Origin: to judge it, it asks an outside service for our address."""
        hosts = connection.headers.getlist("host")
        if len(hosts) != 1 or not self.access.owns_host(hosts[0]):
            return PlainTextResponse(
                "hpvscope does not answer under this name. Use the link it printed, or start it with --public-url.",
                403,
            )
        if not all(self.access.owns_origin(origin, hosts[0]) for origin in connection.headers.getlist("origin")):
            return PlainTextResponse("hpvscope does not answer requests from other sites.", 403)
        return None

    def _check_token(self, connection: HTTPConnection) -> Response | None:
        in_link = connection.query_params.get("token")
        opens_a_page = "text/html" in connection.headers.get("accept", "")
        offered = (
            connection.cookies.get(_cookie_name(connection)),
            connection.headers.get("authorization", "").removeprefix("token "),
            in_link,
        )
        if not any(self.access.redeem(token) for token in offered if token):
            return HTMLResponse(TOKEN_PAGE, 403)
        return self._exchange_for_cookie(connection) if in_link is not None and opens_a_page else None

    def _exchange_for_cookie(self, connection: HTTPConnection) -> Response:
        """Take the token out of the address bar, so that a copied link does not carry it."""
        url = connection.url.remove_query_params("token")
        path = "/" + url.path.lstrip("/\\")  # "//name" would lead to another host
        response = RedirectResponse(f"{path}?{url.query}" if url.query else path, 303)
        proxied = host_name(connection.headers["host"]) not in LOOPBACK_NAMES or connection.scope["scheme"] == "https"
        response.set_cookie(_cookie_name(connection), self.access.token, httponly=True, samesite="lax", secure=proxied)
        return response


def _cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, so two studies on one computer need two names."""
    return f"hpvscope-{connection.url.port or 'default'}"
