"""Pictures of a slide: tiles for the viewer, and stills for pages and reports."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hpvscope.store.study import Study
from hpvscope_dashboard.figures.colors import INK
from hpvscope_dashboard.viewer import layers
from hpvscope_dashboard.viewer.cells import tile_clusters
from hpvscope_dashboard.viewer.opened import OpenedSlide, opened_slide

TILE_PX = 512


def coarsest_zoom(slide: OpenedSlide) -> int:
    """How many times the slide is halved to fit one tile."""
    return max(0, math.ceil(math.log2(max(slide.image.width_px, slide.image.height_px) / TILE_PX)))


def tile(slide: OpenedSlide, halvings: int, column: int, row: int) -> Image.Image | None:
    """None outside the slide."""
    if halvings > coarsest_zoom(slide):
        return None
    step = 1 << halvings
    x, y = column * TILE_PX * step, row * TILE_PX * step
    if x >= slide.image.width_px or y >= slide.image.height_px:
        return None
    # Whole pixels: the viewer crops the overhang, where a short tile would be stretched.
    width, height = (min(TILE_PX, -(-left // step)) for left in (slide.image.width_px - x, slide.image.height_px - y))
    return Image.fromarray(slide.image.read(x, y, width * step, height * step, step))


def overview(study: Study, slide_id: str, layer: str | None = "hpv", max_px: int = 1200) -> Image.Image:
    """The whole slide with a scale bar, under `layer` if the slide has it."""
    slide = opened_slide(study, slide_id)
    downsample = max(1.0, max(slide.image.width_px, slide.image.height_px) / max_px)
    picture = Image.fromarray(slide.image.thumbnail(max_px))
    if layer in layers.available(slide):
        overlay = _overlay(slide, layer, picture.size, downsample)
        picture.paste(overlay, mask=overlay.getchannel("A").point(lambda alpha: round(alpha * layers.OPACITY)))
    if slide.image.mpp:
        _draw_scale_bar(picture, slide.image.mpp * downsample)
    return picture


def region(
    study: Study, slide_id: str, x_px: float, y_px: float, size_px: float, out_px: int = 256, cells: bool = False
) -> Image.Image:
    """A square by its top left corner. `cells` marks its lymphocytes and outlines its clusters."""
    slide = opened_slide(study, slide_id)
    downsample = size_px / out_px
    picture = Image.fromarray(slide.image.read(x_px, y_px, size_px, size_px, downsample))
    if cells:
        draw, corner = ImageDraw.Draw(picture), np.array([x_px, y_px])
        for color, outlines in zip(layers.CLUSTERS.colors, tile_clusters(slide, x_px, y_px, size_px), strict=True):
            for outline in outlines:
                draw.line(((outline - corner) / downsample).ravel().tolist(), color, width=max(1, out_px // 200))
        found = slide.cells_in(x_px, y_px, size_px)
        for x, y in (found[found[:, 3] == 0, :2] - corner) / downsample:
            draw.circle((x, y), max(1, out_px / 250), layers.CELLS.colors[0])
    return picture


def gradcam(slide: OpenedSlide, x_px: int, y_px: int, size_px: int) -> Image.Image:
    """To lay over a patch: in the heatmap's end colors, and clear where the tissue did not sway the score."""
    from hpvscope.analysis.saliency import patch_saliency

    heat = patch_saliency(slide.study, slide.stored.slide_id, x_px + size_px // 2, y_px + size_px // 2).heat
    picture = Image.fromarray(layers.shades(layers.legend(slide.study, "hpv").colors, (heat > 0).astype(float)))
    picture.putalpha(Image.fromarray((np.abs(heat) * 200).astype(np.uint8)))
    return picture


def _overlay(slide: OpenedSlide, layer: str, size: tuple[int, int], downsample: float) -> Image.Image:
    if layer != "hpv":
        raster = layers.raster(slide, layer)
        step = downsample / raster.pixel_px
        return raster.image.transform(size, Image.Transform.AFFINE, (step, 0, 0, 0, step, 0)).convert("RGBA")
    overlay = Image.new("RGBA", size)
    for x, y, side, _, color in layers.patch_squares(slide):
        left, top, right, bottom = (round(edge / downsample) for edge in (x, y, x + side, y + side))
        overlay.paste(color, (left, top, right, bottom))
    return overlay


def _draw_scale_bar(picture: Image.Image, um_per_px: float) -> None:
    room_um = picture.width / 5 * um_per_px
    decade = 10.0 ** math.floor(math.log10(room_um))
    length_um = decade * max(factor for factor in (1, 2, 5) if factor * decade <= room_um)
    unit = max(4, max(picture.size) // 130)
    font, label = ImageFont.load_default(3 * unit), f"{length_um / 1000:g} mm"
    length, bottom = round(length_um / um_per_px), picture.height - unit
    draw = ImageDraw.Draw(picture)
    draw.rectangle((unit, bottom - 6 * unit, 3 * unit + max(length, font.getlength(label)), bottom), "white")
    draw.text((2 * unit, bottom - 2.4 * unit), label, INK, font, anchor="ls")
    draw.rectangle((2 * unit, bottom - 1.6 * unit, 2 * unit + length - 1, bottom - unit), INK)
