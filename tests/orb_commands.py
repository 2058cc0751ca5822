"""Commands for the orb core, written from the manual's formulas alone."""

import numpy as np

from senseline.orb.common import levels


def padded(image):
    return np.pad(image, ((0, 0), (0, -image.shape[1] % 8)))


def command(operation, image, table, most_reply_bytes):
    """What `Transport.exchange` takes."""
    head = np.zeros((1 + len(table), 4), "<u2")
    head[0], head[1:, : len(table[0])] = (operation, *image.shape[::-1], len(table)), table
    return head, padded(image), most_reply_bytes


def _taps(source, target, length):
    position = np.float32((np.arange(target) + 0.5) * (1 / (target / source)) - 0.5)
    table = np.zeros((length, 3), int)
    table[position.astype(int) + 1] = np.column_stack(
        [np.rint(position % 1 * 2048), np.arange(target) % 8, [1] * target]
    )
    return table


def resize(image, width, height):
    taps = [*_taps(image.shape[1], width, padded(image).shape[1]), *_taps(len(image), height, len(image))]
    return command(1, image, taps, (width + -width % 8) * height + 8)


def detect(image, threshold):
    cell = levels.Level(*image.shape[::-1], np.float32(1), 0).cell
    return command(
        2, image, [[threshold, *cell]], 8 * ((image.shape[1] - 38) // 4 + 2) * (len(image) - 38) + 8
    )


def describe(image, xy):
    return command(3, image, xy, 40 * len(xy) + 8)


def search(image, threshold, width, height):
    (first, _, corners), (second, _, rows) = detect(image, threshold), resize(image, width, height)
    return command(4, image, [*first[1:], *second[1:]], corners + rows - 8 + 8 * height)
