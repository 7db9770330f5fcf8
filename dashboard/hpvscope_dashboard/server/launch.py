"""Starting the server for one study."""

import errno
import logging
import os
import socket
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from hpvscope.errors import InputError
from hpvscope_dashboard.server.access import LOOPBACK_NAMES, Access
from hpvscope_dashboard.server.guard import Guard
from hpvscope_dashboard.server.location import SHARED_VARIABLE, STUDY_VARIABLE
from hpvscope_dashboard.server.routes import routes

PACKAGE = Path(__file__).resolve().parents[1]
USUAL_PORTS = range(8501, 8551)


def launch(directory: Path, *, host: str, port: int | None, public_url: str | None, open_browser: bool) -> None:
    """Serve until interrupted."""
    if directory.is_file():
        raise InputError(f"{directory} is a file. Name the study's folder, or a new folder to start a study in.")
    access = Access.create(public_url)
    port = free_port(host, port)
    os.environ[STUDY_VARIABLE] = str(directory.expanduser().resolve())
    os.environ[SHARED_VARIABLE] = access.public_origin or ""
    address = access.public_origin or f"http://{'[::1]' if ':' in host else '127.0.0.1'}:{port}"

    @asynccontextmanager
    async def announce(_: st.App) -> AsyncIterator[None]:
        print(f"hpvscope is showing {directory} at\n\n    {address}/?token={access.token}\n")
        if host not in LOOPBACK_NAMES:
            print(f"It listens on {host} without encryption. Let only your TLS proxy reach port {port}.")
        print("Anyone with this link can see the study. Keep this window open; press Ctrl+C to stop.", flush=True)
        if open_browser:
            link = f"{address}/?token={access.single_use_token()}"
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        yield

    # The server's own log would print each WebSocket's address, and nothing else of use.
    logging.getLogger("uvicorn.error").addFilter(lambda record: record.levelno >= logging.WARNING)
    app = st.App(
        PACKAGE / "app.py",
        routes=routes(),
        middleware=[Middleware(Guard, access)],
        lifespan=announce,
        on_script_error=_apologize,
    )
    with suppress(KeyboardInterrupt):
        app.run(config=streamlit_options(access, host, port))


def _apologize(_: Exception) -> bool:
    st.container(key="page_failed").error(
        "Your study is unharmed. Reload the page, or try another selection. "
        "The details are in the window that started hpvscope.",
        title="This page ran into a fault",
    )
    return True


def streamlit_options(access: Access, host: str, port: int) -> dict[str, Any]:
    """Passed as arguments, since those outrank whatever the user has set up for other Streamlit apps."""
    in_wheel = PACKAGE / ".streamlit" / "config.toml"
    path = in_wheel if in_wheel.is_file() else PACKAGE.parents[1] / ".streamlit" / "config.toml"
    return dict(_dotted(tomllib.loads(path.read_text(encoding="utf-8")))) | {
        "server.address": host,
        "server.port": port,
        "server.allowedHosts": access.host_names,
        "server.corsAllowedOrigins": [access.public_origin] if access.public_origin else [],
    }


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in USUAL_PORTS if wanted is None else [wanted]:
        try:
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from error
    raise InputError(
        f"Port {port} is already in use, perhaps by another hpvscope. Stop that program, or choose another --port."
    )
