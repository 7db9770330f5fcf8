"""What the server offers beside Streamlit's own routes. Scripts come from here, never from a CDN."""

from importlib.resources import files

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from hpvscope_dashboard.viewer.routes import slide_routes


def routes() -> list[BaseRoute]:
    return [
        Route("/vendor/plotly.min.js", _plotly),
        Mount("/viewer/static", StaticFiles(packages=[("hpvscope_dashboard.viewer", "static")])),
        *slide_routes(),
    ]


def _plotly(_: Request) -> Response:
    script = files("plotly") / "package_data" / "plotly.min.js"
    return FileResponse(str(script), headers={"Cache-Control": "private, max-age=86400"})
