"""Checks of the public functions' arguments.

Each returns its array C-contiguous, and in the memory (the host's or a GPU's) that it came in.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from senseline._base import arguments, devices, limits
from senseline.backends import Backend
from senseline.orb.common.constants import DESCRIPTOR_BYTES, MAX_WINDOW, PATCH_RADIUS, ring

MAX_DESCRIPTORS = 8_000_000

_BYTE = np.dtype(np.uint8)


def image(pixels: ArrayLike, backend: Backend = "cpu") -> np.ndarray:
    """Return `pixels` as a 2-D uint8 array, or raise if it is not a grey image within the size limit."""
    if type(pixels) is np.ndarray and pixels.dtype is _BYTE and pixels.ndim == 2:  # The usual case.
        limits.check_size(*pixels.shape[::-1])
        return np.ascontiguousarray(pixels)
    array = devices.asarray(pixels, backend)
    if array is not pixels and getattr(pixels, "mode", None) == "P":
        raise TypeError("image is a Pillow image of palette indices; use senseline.io.to_grey(image)")
    if array.ndim != 2 or array.dtype != _BYTE:
        raise _not_grey(pixels, array)
    height, width = array.shape
    limits.check_size(width, height)
    return devices.contiguous(array)


def _not_grey(pixels: object, array: np.ndarray) -> Exception:
    """Return the error for an input that is not a grey image, with advice on converting it."""
    if array.ndim == 0:
        return TypeError(
            f"image must be a 2-D uint8 array, not {type(pixels).__name__}; "
            "senseline.io.read_image(path) reads one from a file"
        )
    if array.ndim != 2:
        return ValueError(
            f"image must be a 2-D grey array, not one of shape {array.shape}; for colour use "
            "senseline.io.to_grey(rgb), for one channel image[..., 0], and for a stack Extractor.batch"
        )
    if array.dtype.kind == "f":
        remedy = "if it runs from 0 to 1, use np.rint(image * 255).astype(np.uint8)"
    elif array.dtype == np.uint16:
        remedy = "keep its top 8 bits, as in (image >> 8).astype(np.uint8) for 16-bit data"
    else:
        remedy = "scale it to 0..255 and use .astype(np.uint8)"
    return TypeError(f"image must be uint8, not {array.dtype}; {remedy}")


@lru_cache(typed=True)  # FAST can take as little as 15 microseconds, so these checks are cached.
def ring_test(threshold: int, arc: int | None, window: int) -> tuple[int, int, int]:
    """Check and return FAST's threshold, arc and window. An `arc` of None becomes the shortest allowed."""
    window = arguments.integer("window", window, 3, MAX_WINDOW)
    if window % 2 == 0:
        raise ValueError(f"window must be odd, not {window}")
    length = len(ring(window))
    shortest = length // 2 + 1
    arc = shortest if arc is None else arguments.integer(f"arc (for window {window})", arc, shortest, length)
    return arguments.integer("threshold", threshold, 0, 255), arc, window


def mask(allowed: ArrayLike, shape: tuple[int, ...], backend: Backend) -> np.ndarray:
    """Return the mask for an image of `shape`, as bytes that are non-zero where features may lie."""
    array = devices.asarray(allowed, backend)
    if array.dtype.kind not in "bui":
        raise TypeError(f"mask must hold booleans or integers, not {array.dtype}; pass mask > 0")
    if array.shape != shape:
        raise ValueError(f"mask must have the image's shape {shape}, not {array.shape}")
    return devices.contiguous(array if array.itemsize == 1 else array != 0).view(np.uint8)


def patch_centres(xy: ArrayLike, shape: tuple[int, ...], backend: Backend) -> np.ndarray:
    """Return `xy` as (N, 2) int32, after checking that each patch lies inside an image of `shape`."""
    array = devices.asarray(xy, backend)
    if array.shape == (0,):
        array = array.reshape(0, 2)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "uif":
        raise ValueError(f"xy must be numbers of shape (N, 2), not {array.dtype} of shape {array.shape}")
    if array.dtype.kind == "f" and not (array == np.rint(array)).all():
        raise ValueError("xy must be whole pixel positions; round them with np.rint(xy)")
    outside = (array < PATCH_RADIUS) | (
        array >= devices.on_device_of(array, np.array(shape[::-1]) - PATCH_RADIUS)
    )
    if outside.any():
        index = int(outside.any(axis=1).argmax())
        raise ValueError(
            f"xy[{index}] = {array[index].tolist()} is not {PATCH_RADIUS} pixels inside the "
            f"{shape[1]}x{shape[0]} image; drop the points near the border, or pad the image"
        )
    return array.astype(np.int32, order="C")


def descriptors(name: str, rows: ArrayLike, backend: Backend) -> np.ndarray:
    """Return `rows` as (N, 32) uint8 descriptors. Errors call the argument `name`."""
    if hasattr(rows, "descriptors"):  # NumPy would index Features without end.
        raise TypeError(f"{name} must be a uint8 array such as features.descriptors, not the features")
    array = devices.asarray(rows, backend)
    if array.dtype != np.uint8:
        raise TypeError(f"{name} must be a uint8 array such as features.descriptors, not {array.dtype}")
    if array.ndim != 2 or array.shape[1] != DESCRIPTOR_BYTES:
        raise ValueError(f"{name} must have the shape (N, {DESCRIPTOR_BYTES}), not {array.shape}")
    if len(array) > MAX_DESCRIPTORS:
        raise ValueError(f"{name} has {len(array):,} rows, over the limit of {MAX_DESCRIPTORS:,}")
    return devices.contiguous(array)
