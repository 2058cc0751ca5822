"""Thinning the candidates to the level's quota, evenly over the image."""

from dataclasses import dataclass

import numpy as np

from senseline.orb.common.constants import MARGIN
from senseline.orb.common.levels import Level
from senseline.orb.reference.introsort import argsort


@dataclass(eq=False)
class Node:
    """A rectangle of the level, and its candidates as rows of x, y and score."""

    left: int
    top: int
    right: int
    bottom: int
    points: np.ndarray

    def children(self) -> list["Node"]:
        """Return the quarters that hold a point, in reading order. Points on a cut go right or down."""
        x_cut = self.left + (self.right - self.left + 1) // 2
        y_cut = self.top + (self.bottom - self.top + 1) // 2
        east, south = self.points[:, 0] >= x_cut, self.points[:, 1] >= y_cut
        quarters = [
            Node(self.left, self.top, x_cut, y_cut, self.points[~east & ~south]),
            Node(x_cut, self.top, self.right, y_cut, self.points[east & ~south]),
            Node(self.left, y_cut, x_cut, self.bottom, self.points[~east & south]),
            Node(x_cut, y_cut, self.right, self.bottom, self.points[east & south]),
        ]
        return [node for node in quarters if len(node.points)]


def distribute(points: np.ndarray, level: Level, masked: bool) -> np.ndarray:
    """Thin the candidates to the level's quota, by splitting the level into nodes and keeping one in each.

    Tracking needs features all over the image more than it needs the strongest. ORB-SLAM3 gives up after a
    pass that adds no node. A node is *crowded* if it holds several points. Where a mask has removed
    candidates, that happens at once if the rest share a quarter, so a masked level goes on while it can.

    Parameters
    ----------
    points
        The candidates' x, y and score.
    level
        Its geometry and quota.
    masked
        Whether a mask has removed any candidate.

    Returns
    -------
    chosen : (N, 3) int32
        Each node's best point, newest node first.

    Steps
    -----
    1. Make the roots: nearly square nodes, side by side.
    2. Far from the quota? That is, nodes + 3 * crowded nodes is within it. If so, go to step 4.
    3. Sort the crowded nodes: by population and left edge. Ties fall as in GCC's ``std::sort``.
    4. Split them into quarters: all of them, or once sorted, the most crowded first until the quota is met.
    5. Quota met, or no gain? If not, go to step 2.
    6. Keep each node's best: the highest score, and the earliest of equals.
    """
    edges, owners = level.roots()
    owner = owners[points[:, 0] - MARGIN]
    roots = [
        Node(MARGIN + edges[i], MARGIN, MARGIN + edges[i + 1], level.height - MARGIN, points[owner == i])
        for i in np.unique(owner)
    ]
    nodes = dict.fromkeys(reversed(roots))  # The dictionary serves as an ordered set, oldest first.

    fine = False
    while True:
        before = len(nodes)
        crowded = [node for node in nodes if len(node.points) > 1]
        if fine:  # Close to the quota, the most crowded go first.
            crowded = [crowded[i] for i in argsort([(len(node.points), node.left) for node in crowded])]
        for node in reversed(crowded):
            del nodes[node]
            nodes.update(dict.fromkeys(node.children()))
            if fine and len(nodes) >= level.quota:
                break
        if len(nodes) >= level.quota or (not crowded if masked else len(nodes) == before):
            break
        fine = fine or len(nodes) + 3 * sum(len(node.points) > 1 for node in nodes) > level.quota

    best = [node.points[node.points[:, 2].argmax()] for node in reversed(nodes)]
    return np.array(best, np.int32).reshape(-1, 3)
