import numpy as np
import pytest

from symfactor.report.pictures import Painter

IMAGES = np.random.default_rng(0).integers(256, size=(5, 20, 30, 3)).astype(np.uint8)
OPAQUE = np.full((5, 20, 30, 1), 255, np.uint8)


def painted(frames):
    return Painter(frames).paint(frames)


@pytest.mark.parametrize(
    "frames",
    [
        IMAGES,
        IMAGES / 255,
        (IMAGES / 127.5 - 1).astype(np.float32),
        IMAGES * 1e-3 + 1e9,
        IMAGES.astype(np.uint16) * 257,
        (IMAGES.astype(int) - 128).astype(np.int8),
        IMAGES.transpose(0, 3, 1, 2),
        IMAGES[:, None],
        np.concatenate([IMAGES, OPAQUE], axis=3),
    ],
)
def test_one_image_looks_the_same_in_any_dtype_range_and_layout(frames):
    np.testing.assert_array_equal(painted(frames), IMAGES)


@pytest.mark.parametrize("shape", [(20, 30), (1, 20, 30), (20, 30, 1)])
def test_grey_images_stay_grey(shape):
    np.testing.assert_array_equal(painted(IMAGES[..., 0].reshape(5, *shape)), IMAGES[..., :1].repeat(3, axis=3))


def test_a_stack_of_frames_is_laid_side_by_side():
    picture = painted(IMAGES[:4].reshape(2, 2, 20, 30, 3))[0]
    np.testing.assert_array_equal(picture[:, :30], IMAGES[0])
    np.testing.assert_array_equal(picture[:, -30:], IMAGES[1])


@pytest.mark.parametrize(
    "shape", [(1,), (3,), (2, 2), (100,), (5000,), (1, 131, 2), (4, 84, 84), (9, 9, 20), (2, 3, 4, 5), (700, 900, 3)]
)
def test_any_shape_gives_a_small_picture_that_tells_frames_apart(shape):
    frames = np.random.default_rng(0).normal(size=(2, *shape))
    painter = Painter(frames)
    first, second = painter.paint(frames)
    assert first.shape == (*painter.shape, 3)
    assert first.dtype == np.uint8
    assert first[..., 0].size <= 17_000
    assert (first != second).any()


def test_a_vectors_columns_each_fill_their_own_range():
    small = np.array([[0.0, 0, 5], [1, 1, 5], [0.5, 0, 5]])
    np.testing.assert_array_equal(painted(small), painted(small * [1e-6, 1e6, 1]))
