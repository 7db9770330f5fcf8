import numpy as np
import pytest

from hpvscope.slides.stain import macenko

REFERENCE = np.array([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]])


def stained(amounts, stains):
    return np.clip(np.round(240 * np.exp(-amounts @ stains) - 1), 0, 255).astype(np.uint8)


def test_other_stains_and_strengths_become_the_reference():
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0.8, 1.5, (100, 100, 2))
    amounts[:20, :, 0] = amounts[-20:, :, 1] = 0  # each stain is seen pure
    other_lab = np.array([[0.65, 0.70, 0.29], [0.25, 0.90, 0.36]])
    normalized, changed = macenko(stained(amounts * [0.7, 1.1], other_lab))
    expected = stained(amounts / np.percentile(amounts, 99, axis=(0, 1)) * [1.9705, 1.0308], REFERENCE)
    assert changed
    assert np.abs(normalized.astype(int) - expected).mean() < 2


@pytest.mark.parametrize("color", [(245, 245, 245), (150, 90, 160)])
def test_glass_and_a_single_color_are_left_alone(color):
    rgb = np.full((40, 40, 3), color, np.uint8)
    normalized, changed = macenko(rgb)
    assert not changed
    assert np.array_equal(normalized, rgb)
