"""The `hpvscope` command: the engine's commands, and those that need the dashboard."""

from pathlib import Path
from typing import Annotated

import typer

from hpvscope.cli.app import app, main
from hpvscope_dashboard.reports.cli import report

__all__ = ["app", "main"]

Port = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, help="Port to listen on. Default: the first free one from 8501.", show_default=False
    ),
]
OpenBrowser = Annotated[bool, typer.Option("--browser/--no-browser", help="Open the dashboard in your browser.")]


def serve(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A study, or an empty folder to start one in.")],
    port: Port = None,
    browser: OpenBrowser = True,
    public_url: Annotated[
        str | None, typer.Option(help="The https:// address of a proxy that shares this dashboard.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="Address to listen on. The default admits this computer only.")
    ] = "127.0.0.1",
) -> None:
    """Open a study in the browser."""
    from hpvscope_dashboard.server.launch import launch

    launch(directory, host=host, port=port, public_url=public_url, open_browser=browser)


def demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to keep it.")] = Path("hpvscope-demo"),
    then_serve: Annotated[bool, typer.Option("--serve/--no-serve", help="Show the study once it is built.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other simulated patients.")] = 0,
    port: Port = None,
    browser: OpenBrowser = True,
) -> None:
    """Simulate a study, run it and open it."""
    from hpvscope.cli.demo import build_demo

    build_demo(directory, seed)
    if then_serve:
        serve(directory, port, browser)


for command in (demo, serve, report):
    app.command()(command)
