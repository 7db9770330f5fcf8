"""The viewer's routes. Each names a slide of the study by its id, so no request can name a file."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

from PIL import Image
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from hpvscope.errors import HpvscopeError, InputError
from hpvscope_dashboard.state.study import current_study
from hpvscope_dashboard.viewer import cells, layers, pictures
from hpvscope_dashboard.viewer.opened import OpenedSlide, opened_slide

MAX_INDEX = 1_000_000
PATCH_PICTURE_PX = 256


def slide_routes() -> list[BaseRoute]:
    handlers: dict[str, Callable[..., Response]] = {
        "tiles/{halvings:int}/{column:int}/{row:int}": _tile,
        "layers/{layer}": _layer,
        "cells/{column:int}/{row:int}": lambda slide, **block: JSONResponse(cells.cell_block(slide, **block)),
        "clusters/{column:int}/{row:int}": lambda slide, **block: JSONResponse(cells.cluster_block(slide, **block)),
        "patches/{rank:int}": _patch,
        "patches/{rank:int}/gradcam": lambda slide, rank: _png(pictures.gradcam(slide, *_square(slide, rank))),
    }
    return [Route(f"/viewer/{{build}}/{{slide_id}}/{path}", _endpoint(handle)) for path, handle in handlers.items()]


def _endpoint(handle: Callable[..., Response]) -> Callable[[Request], Response]:
    def endpoint(request: Request) -> Response:
        given: dict[str, Any] = dict(request.path_params)
        try:
            study = current_study()
            if study is None or given.pop("build") != study.build_id:
                raise InputError("A run has replaced these results. Reload the page.")
            if any(isinstance(value, int) and value > MAX_INDEX for value in given.values()):
                raise InputError("That lies outside the slide.")
            return handle(opened_slide(study, given.pop("slide_id")), **given)
        except HpvscopeError as error:
            return PlainTextResponse(str(error), 404)

    return endpoint


def _tile(slide: OpenedSlide, halvings: int, column: int, row: int) -> Response:
    picture = pictures.tile(slide, halvings, column, row)
    if picture is None:
        raise InputError("That lies outside the slide.")
    return _jpeg(picture)


def _layer(slide: OpenedSlide, layer: str) -> Response:
    if layer not in layers.available(slide):
        raise InputError("This slide has no such layer.")
    return JSONResponse(layers.patch_squares(slide)) if layer == "hpv" else _png(layers.raster(slide, layer).image)


def _patch(slide: OpenedSlide, rank: int) -> Response:
    return _jpeg(pictures.region(slide.study, slide.stored.slide_id, *_square(slide, rank), out_px=PATCH_PICTURE_PX))


def _square(slide: OpenedSlide, rank: int) -> tuple[int, int, int]:
    if rank >= len(slide.patches):
        raise InputError("This slide has no such patch.")
    x_px, y_px, size_px, _ = slide.patches.row(rank)
    return x_px, y_px, size_px


def _jpeg(picture: Image.Image) -> Response:
    picture.save(encoded := BytesIO(), "JPEG", quality=88)
    return Response(encoded.getvalue(), media_type="image/jpeg")


def _png(picture: Image.Image) -> Response:
    picture.save(encoded := BytesIO(), "PNG", compress_level=1)
    return Response(encoded.getvalue(), media_type="image/png")
