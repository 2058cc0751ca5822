"""Sample inputs that need no file, for trying senseline out and for worked examples."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from senseline import io

CREDIT = "a photograph of Grace Hopper that comes with Matplotlib"


def photograph(size: tuple[int, int] | None = None, colour: bool = False) -> np.ndarray:
    """Return a public-domain portrait, or its upper middle scaled to a `size` of (width, height)."""
    from matplotlib import get_data_path

    pixels = io.read_image(Path(get_data_path(), "sample_data", "grace_hopper.jpg"), colour=colour)
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), size, centering=(0.5, 0.3))) if size else pixels


def turned(image: np.ndarray, degrees: float) -> np.ndarray:
    """Return `image` turned counter-clockwise about its centre."""
    return np.asarray(Image.fromarray(image).rotate(degrees, Image.Resampling.BICUBIC))


def edge_kernels() -> np.ndarray:
    """Return 64 kernels of 3x5x5, as first layers learn: edges and bars at 8 angles, in 4 mixes of colour."""
    y, x = np.mgrid[-2:3, -2:3]
    along = np.array([x * np.cos(angle) + y * np.sin(angle) for angle in np.arange(8) * np.pi / 8])
    shapes = np.array([np.sin(along), np.cos(1.8 * along)]) * np.exp(-(x * x + y * y) / 6)
    mixes = np.array([[1, 1, 1], [1, -1, 0], [-0.5, -0.5, 1], [-1, 0, 1]])
    kernels = np.einsum("mc,sayx->msacyx", mixes, shapes - shapes.mean(axis=(2, 3), keepdims=True))
    return np.rint(127 * kernels / abs(kernels).max()).astype(np.int8).reshape(64, 3, 5, 5)
