import io

import numpy as np
from PIL import Image

from tests.browser.driving import at_rest, choose_layer


def test_real_tissue_shows_its_hpv_heatmap(serve, page, mosaic_study):
    serve(mosaic_study).open(page, "slides")
    at_rest(page)
    views = []
    for layer in ("Tissue", "HPV heatmap"):
        choose_layer(page, layer)
        picture = page.locator(".slide-viewer .openseadragon-canvas").first.screenshot()
        views.append(np.asarray(Image.open(io.BytesIO(picture)).convert("L").resize((200, 100)), int))
    covered = np.abs(views[0] - views[1]) > 15
    # A mosaic's tumor is in its right half.
    assert covered[:, 100:].sum() > max(covered[:, :100].sum(), 200)
