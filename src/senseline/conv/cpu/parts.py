"""Cutting each step of a network into parts, so that a team of threads can work on one image.

Nearly every step is cut across its rows. A thread then reads mostly what it wrote itself in the step before.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from senseline._base import parallel
from senseline.conv.cpu import dense, steps
from senseline.conv.cpu.assembler import Code
from senseline.conv.cpu.setup import LANES, Tables
from senseline.simd import WIDTH, addresses

_OF_TWO_BYTES = steps.ADD, steps.FIXED_ADD, steps.MULTIPLY, steps.PAIR_LOOKUP
# These pool so many channels at a time. With any other number, a pixel's last vector runs on into the next.
_POOLED = {steps.MAX_POOL: WIDTH, steps.AVERAGE_POOL: LANES}
#: For the steps that work value by value, these are the bytes of a value in each operand.
_VALUE_BYTES = {
    **{kind: {"source": 1, "other": 1, "target": 1} for kind in _OF_TWO_BYTES},
    steps.LOOKUP: {"source": 1},
    steps.QUANTIZE: {"source": 4, "target": 1},
    steps.DEQUANTIZE: {"source": 1, "target": 4},
    steps.ARITHMETIC: {"source": 4, "other": 4, "target": 4},
    steps.EXP: {"source": 4, "target": 4},
}

Changes = dict[str, Any]


def _spans(total: int, parts: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Return the start and the length of up to so many `parts`, which start at a `multiple`."""
    units = parallel.spans(-(-total // multiple), parts)
    return [(start * multiple, min(end * multiple, total) - start * multiple) for start, end in units]


def _of_convolution(step: Any, parts: int, convolutions: list[Tables]) -> Iterator[Changes]:
    """Cut the rows, or else the strips of channels, whose tables are then added to `convolutions`."""
    tables = convolutions[step["convolution"]]
    [setup] = tables.setup
    pixels = int(setup["channels"] * setup["height"] * setup["width"])
    results = int(setup["outputs"] * setup["out_height"] * setup["out_width"])
    rows = _spans(int(step["rows"]), parts, int(setup["tile"]))
    # By rows every thread reads all the weights. By strips all pixels move between cores, which is dearer.
    if setup["strips"] <= len(rows) or (len(rows) == parts and tables.weights.size < 8 * (pixels + results)):
        yield from ({"top": top, "rows": count} for top, count in rows)
        return
    for first, count in _spans(int(setup["strips"]), parts):
        convolutions.append(tables._replace(setup=tables.setup.copy(), strips=tables.strips[first:]))
        convolutions[-1].setup["strips"] = count
        yield {"convolution": len(convolutions) - 1}


def _parts(step: Any, parts: int, convolutions: list[Tables]) -> Iterator[Changes]:
    """Yield what differs from `step` in each of its parts. None writes beyond its end, but for the last."""
    kind = int(step["kind"])
    if kind == steps.CONVOLVE:
        yield from _of_convolution(step, parts, convolutions)
    elif kind == steps.DENSE:
        block = dense.block_bytes(int(step["size"]), bool(step["offsets"]))
        for first, count in _spans(int(step["depth"]), parts, WIDTH):
            table = step["table"] + first // WIDTH * block
            yield {"depth": count, "table": table, "target": step["target"] + first}
    elif kind in {steps.COPY, steps.INTERPOLATE, steps.ARG_MAX}:
        yield from ({"top": top, "rows": count} for top, count in _spans(int(step["rows"]), parts))
    elif kind in _VALUE_BYTES:
        sizes = {"target": step["entry_bytes"]} | _VALUE_BYTES[kind]
        for first, count in _spans(int(step["size"]), parts, WIDTH):
            yield {"size": count} | {name: step[name] + first * size for name, size in sizes.items()}
    elif kind in _POOLED and not step["depth"] % _POOLED[kind]:
        for first, count in _spans(int(step["out_height"]), parts):
            pixels = first * step["out_width"]
            places = {"table": step["table"] + 4 * pixels, "target": step["target"] + pixels * step["depth"]}
            yield {"out_height": count, "top": step["top"] - first * step["down"]} | places
    else:
        yield {}


def for_team(code: Code, convolutions: list[Tables], threads: int) -> tuple[Code, list[Tables]]:
    """Return code with each step's part for each of the `threads`, and the tables that it needs alive."""
    records, convolutions = np.repeat(code.steps, threads).reshape(-1, threads), list(convolutions)
    for step, row in zip(code.steps, records, strict=True):
        parts = list(_parts(step, threads, convolutions))
        row["kind"][len(parts) :] = steps.NOTHING
        for record, changes in zip(row, parts, strict=False):
            for name, value in changes.items():
                record[name] = value
    tables, totals = np.array(list(map(addresses, convolutions)), np.uintp), code.totals.copy()
    totals["parts"] = threads
    return Code(totals, records.ravel(), tables, code.constants), convolutions
