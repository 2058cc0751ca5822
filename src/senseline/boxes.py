"""Cleaning up character detections along one line of text, such as a number plate.

A detector that slides along the line also fires between two characters, on half of each. Such a box
overlaps both its neighbours, and they stand too close for a character to fit between them.

Steps
-----
1. Order the boxes: from left to right.
2. Estimate the pitch: unless it is given.
3. Drop the straddlers: the first and the last box always stay.
"""

import numpy as np
from numpy.typing import ArrayLike

from senseline import backends
from senseline._base import arguments, parallel
from senseline.backends import Backend

TOLERANCE, RATIO = 2, 0.7


def drop_straddlers(
    xywh: ArrayLike,
    pitch: float | None = None,
    *,
    tolerance: float = TOLERANCE,
    ratio: float = RATIO,
    backend: Backend = "cpu",
    threads: int | None = None,
) -> np.ndarray:
    """Drop the false boxes that straddle two characters.

    The rule is sequential: after a drop, the next box is tested against the same box on its left.

    Parameters
    ----------
    xywh : (N, 4)
        Each box's x, y, width and height, in any order.
    pitch
        The distance from one character to the next. By default it is the mean width plus the mean gap.
    tolerance
        How near a false box comes to the next, and how far inside the last one kept it starts.
    ratio
        The gap between those two must be under this times the pitch.
    backend, threads
        They are checked as in other calls, but ``"cpu"`` and ``"reference"`` both run this code, on one
        thread.

    Returns
    -------
    kept : (M,) int64
        Indices into `xywh`, from left to right.

    Raises
    ------
    TypeError
        If `pitch`, `tolerance` or `ratio` is not a number.
    ValueError
        If `xywh` is not (N, 4) finite numbers, a width or height is negative, an option is out of range, or
        `backend` is not ``"cpu"`` or ``"reference"``.

    Steps
    -----
    1. Keep the first box.
    2. Does the next straddle? It is set against the last box kept. If so, go to step 4.
    3. Keep it.
    4. Only one left? If not, go to step 2.
    5. Keep the last box.

    Notes
    -----
    Only x and width decide. Ties in x are settled by the other values, never by the order given.

    Examples
    --------
    >>> from senseline import boxes
    >>> boxes.drop_straddlers([(12, 0, 10, 20), (6, 0, 10, 20), (0, 0, 10, 20)]).tolist()
    [2, 0]
    """
    if backend not in backends.SOFTWARE:
        raise ValueError(
            f"the box rule has no back end {backend!r}; choose from {', '.join(backends.SOFTWARE)}"
        )
    parallel.thread_count(threads)
    boxes = np.asarray(xywh)
    if boxes.shape != (0,) and (boxes.ndim != 2 or boxes.shape[1] != 4 or boxes.dtype.kind not in "uif"):
        raise ValueError(f"xywh must be numbers of shape (N, 4), not {boxes.dtype} of shape {boxes.shape}")
    x, y, width, height = boxes.astype(float).reshape(-1, 4).T
    if not (np.isfinite(boxes).all() and (width >= 0).all() and (height >= 0).all()):
        raise ValueError("boxes must be finite, with no negative width or height")
    tolerance, ratio = (
        arguments.real("tolerance", tolerance, -1e9, 1e9),
        arguments.real("ratio", ratio, 0, 1e9),
    )
    pitch = None if pitch is None else arguments.real("pitch", pitch, 0, 1e12)

    order = np.lexsort((height, y, width, x))  # Ties in x must not depend on the order given.
    if len(order) < 3:
        return order
    left, right = x[order], (x + width)[order]
    widest_gap = ratio * (pitch or character_pitch(left, width[order]))
    kept = [0]
    for box in range(1, len(order) - 1):
        if not straddles((left[box], right[box]), right[kept[-1]], left[box + 1], tolerance, widest_gap):
            kept.append(box)
    return order[[*kept, -1]]


def character_pitch(left: np.ndarray, width: np.ndarray) -> float:
    """Estimate the distance from one character to the next.

    False boxes count too, and their gaps are negative, so this errs on the small side.

    Parameters
    ----------
    left
        All the boxes' left edges, in order.
    width
        Their widths.

    Returns
    -------
    pitch : float
        The distance, in the boxes' units.

    Steps
    -----
    1. Average the widths.
    2. Average the gaps: from each right edge to the next left edge.
    3. Add the two.
    """
    return width.mean() + (left[1:] - (left + width)[:-1]).mean()


def straddles(
    edges: tuple[float, float], before: float, after: float, tolerance: float, widest_gap: float
) -> bool:
    """Decide whether a box is a false one, across its two neighbours.

    It touches both of them, and there is no room for a character between them.

    Parameters
    ----------
    edges
        The box's left and right edges.
    before
        The right edge of the last box kept.
    after
        The left edge of the next box.
    tolerance
        How near it must come to the next, and how far inside the last it must start.
    widest_gap
        What the gap between those two must be under.

    Returns
    -------
    false : bool
        Whether to drop it.

    Steps
    -----
    1. Reaches the next box? To within `tolerance`. If not, stop.
    2. Starts inside the last? By at least `tolerance`. If not, stop.
    3. Those two close? Their gap is under `widest_gap`. If not, stop.
    4. Drop the box.
    """
    left, right = edges
    return right + tolerance >= after and left + tolerance <= before and after - before < widest_gap
