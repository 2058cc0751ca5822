"""Rank a burst of photographs by focus: ``python sharpest_photo.py FOLDER``.

Focus is the variance of the Laplacian. The convolution is exact, so every machine gives the same ranking.
"""

import argparse

import numpy as np

from senseline import conv, io

LAPLACIAN = conv.Conv2d(np.array([[[[0, 1, 0], [1, -4, 1], [0, 1, 0]]]]))


def main(folder: str) -> None:
    focus = {path: LAPLACIAN(io.read_image(path)[None, None]).var() for path in io.find_inputs(folder)}
    for path in sorted(focus, key=lambda path: focus[path], reverse=True):
        print(f"{focus[path]:9.1f}  {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    main(parser.parse_args().folder)
