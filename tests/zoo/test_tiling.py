import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forgeryzoo.datamodules import Page
from forgeryzoo.zoo.inference.tiling import MaximumCanvas, cover, cover_on_grid, hann_blend

SHAPES = st.tuples(st.integers(1, 700), st.integers(1, 700))


@given(SHAPES, st.tuples(st.integers(0, 7), st.integers(0, 7)))
def test_windows_cover_every_pixel_from_the_jpeg_grid(shape, grid):
    canvas = MaximumCanvas(shape)
    for left, top, right, bottom in cover_on_grid(Page(np.zeros((*shape, 3)), grid=grid), 256, 32, 128):
        assert (top % 8, left % 8) == grid
        assert {right - left, bottom - top} <= set(range(128, 257, 32))
        canvas.add((left, top, right, bottom), np.ones((bottom - top, right - left), np.float32))
    assert canvas.map.all()


@given(SHAPES)
def test_hann_blending_of_a_constant_is_that_constant_up_to_the_border(shape):
    blended = hann_blend(shape, 224, 112, np.full(len(cover(shape, 224, 112)), 0.7))
    np.testing.assert_allclose(blended, np.full(shape, 0.7), atol=1e-6)


def test_hann_blending_is_the_weighted_mean_of_the_windows():
    boxes, taper = cover((50, 70), 32, 16), np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2
    scores, sums = np.random.default_rng(0).random(len(boxes)), np.zeros((2, 50, 70))
    for (left, top, right, bottom), score in zip(boxes, scores, strict=True):
        sums[:, top:bottom, left:right] += np.outer(taper, taper) * np.array([score, 1])[:, None, None]
    np.testing.assert_allclose(hann_blend((50, 70), 32, 16, scores), sums[0] / sums[1], atol=1e-5)
