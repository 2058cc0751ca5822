"""Growing a vocabulary's tree by k-majority, which is k-means for bits. A whole level is split at once."""

import numpy as np

from senseline.orb.interface import Nodes, Tree, Words

_ROUNDS = 6


def _starts(owners: np.ndarray) -> np.ndarray:
    """Return where each run of equal `owners` begins."""
    return np.flatnonzero(np.diff(owners, prepend=-1))


def _seeds(members: np.ndarray, owners: np.ndarray, branches: int, rng: "np.random.Generator") -> np.ndarray:
    """Return the rows of each node's first centres, drawn as by k-means++. No two of a node's are equal."""
    words, starts, chosen = members.view(np.uint64), _starts(owners), []
    sizes, nearest = np.diff(starts, append=len(owners)), np.full(len(owners), 256, np.int64)
    for _ in range(branches):
        # A row is drawn in proportion to its squared distance from the centres so far.
        edges = np.concatenate([[0], np.cumsum(nearest**2)])
        low, high = edges[starts], edges[starts + sizes]
        rows = (np.searchsorted(edges, rng.integers(low, np.maximum(high, low + 1)), "right") - 1).clip(
            starts, starts + sizes - 1
        )
        chosen.append(rows[high > low])
        nearest = np.minimum(
            nearest, np.bitwise_count(words ^ words[rows].repeat(sizes, axis=0)).sum(axis=1, dtype=np.int64)
        )
    return np.sort(np.concatenate(chosen))


def _majorities(members: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return, for each run of equal `owners`, the descriptor that has the bits which most of it has."""
    starts = _starts(owners)
    sizes, centres = (
        np.diff(starts, append=len(owners))[:, None],
        np.zeros((len(starts), members.shape[1]), np.uint8),
    )
    for bit in range(8):
        centres |= (2 * np.add.reduceat(members >> bit & 1, starts, dtype=np.int32) > sizes).view(
            np.uint8
        ) << bit
    return centres


def _split(
    members: np.ndarray, owners: np.ndarray, branches: int, kernels: Words, rng: "np.random.Generator"
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each new child's parent and centre, and each member's child. The `owners` ascend."""
    seeds = _seeds(members, owners, branches, rng)
    parents, centres = owners[seeds], members[seeds]
    for remaining in reversed(range(_ROUNDS)):
        # In this tree of one level, the slots of the children come first, and then those of their parents.
        starts = _starts(parents)
        spans = np.pad(
            np.column_stack([starts, np.diff(starts, append=len(parents))]), ((len(parents), 0), (0, 0))
        )
        slots = (len(parents) + np.searchsorted(parents[starts], owners)).astype(np.int32)
        children = kernels.descend(kernels.arrange(Tree(centres, spans.astype(np.int32))), members, slots, 1)
        used, children = np.unique(children, return_inverse=True)
        parents, centres = parents[used], centres[used]
        if remaining:
            order = np.argsort(children, kind="stable")
            centres = _majorities(members[order], children[order])
    return parents, centres, children


def grow(images: list[np.ndarray], branches: int, levels: int, kernels: Words, seed: int) -> Nodes:
    """Return a tree for the descriptors of some images. A word weighs more the fewer of them it is in."""
    members, rng = np.concatenate(images), np.random.default_rng(seed)
    sources = np.repeat(np.arange(len(images)), list(map(len, images)))
    owners, count, parts = np.zeros(len(members), np.int64), 1, []
    for remaining in reversed(range(levels)):
        parents, centres, children = _split(members, owners, branches, kernels, rng)
        order = np.argsort(children, kind="stable")
        members, sources, children = members[order], sources[order], children[order]
        differs = (members != centres[children]).any(axis=1)
        is_word = (np.bincount(children, differs) == 0) | (remaining == 0)
        seen_in = np.bincount(np.unique(children * len(images) + sources) // len(images))
        # A word that is in every image keeps a little weight. Six digits are what a text file holds.
        weights = np.log((len(images) + 1) / seen_in).round(5) * is_word
        parts.append(Nodes(parents.astype(np.int32), is_word, centres, weights))
        going_on = ~is_word[children]
        members, sources, owners, count = (
            members[going_on],
            sources[going_on],
            count + children[going_on],
            count + len(parents),
        )
        if not len(members):
            break
    return Nodes._make(map(np.concatenate, zip(*parts, strict=True)))
