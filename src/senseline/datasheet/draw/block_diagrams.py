"""Block diagrams of elaborated hardware, as SVG."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.sax.saxutils import escape

from amaranth.hdl import Instance

from senseline.datasheet import markup
from senseline.datasheet.draw import graph_layout
from senseline.datasheet.draw.graph_layout import Arrow, Spot
from senseline.datasheet.extract.amaranth_internals import Block
from senseline.datasheet.extract.connections import Connection, Part, connections
from senseline.pictures import BLUE

LEGEND = (
    "Thick arrows are streams, with the width of their payload, and thin ones are plain ports. A hollow head "
    "means that a little logic lies on the way. Clocks, constants and `ready` are not drawn."
)
_INK, _FAINT = "#33404f", "#5d6876"
_FILLS = {"input": "#eceff3", "output": "#eceff3", "block": "#e8f0fa", "logic": "#fdf3d8"}
# All text is monospaced, so that its width is known without a font.
_FONT, _ADVANCE, _LEADING = "ui-monospace, Consolas, 'Liberation Mono', monospace", 0.61, 1.3
_PADDING, _PITCH, _HEAD = 8, 16, 9
#: A diagram must shrink to fit a printed page, and a taller one would have labels of under 6 points.
TALLEST = 1160


class _Line(NamedTuple):
    text: str
    size: float = 11
    colour: str = _FAINT
    bold: bool = False


def _extent(lines: Sequence[_Line]) -> tuple[float, float]:
    width = max(len(markup.legal(line.text)) * line.size for line in lines) * _ADVANCE
    return width, sum(line.size for line in lines) * _LEADING


def _text(lines: Sequence[_Line], x: float, middle: float, anchor: str) -> str:
    svg, y = "", middle - _extent(lines)[1] / 2
    for line in lines:
        svg += (
            f'<text x="{x:.1f}" y="{y + line.size:.1f}" font-size="{line.size}" fill="{line.colour}" '
            f'font-weight="{"bold" if line.bold else "normal"}" text-anchor="{anchor}">'
            f"{escape(markup.legal(line.text))}</text>\n"
        )
        y += line.size * _LEADING
    return svg


def _is_stream(connection: Connection) -> bool:
    return all(end.is_stream for end in (connection.source, connection.sink) if end.port)


def _caption(connection: Connection) -> _Line:
    """Name a connection by its ports on blocks, and give its width, or both widths if they differ."""
    ends = [end for end in (connection.source, connection.sink) if end.port]
    names = " → ".join(dict.fromkeys(end.port for end in ends if end.part.kind == "block"))
    widths = ends if ends[0].is_stream == ends[-1].is_stream else [end for end in ends if not end.is_stream]
    bits = " → ".join(dict.fromkeys(f"{end.bits:,}" for end in widths))
    text = f"{names}: {bits} bit{'s' if bits != '1' else ''}".removeprefix(": ")
    return _Line(text, colour=BLUE, bold=True) if _is_stream(connection) else _Line(text)


def _weight(bundle: list[Connection]) -> float:
    """Streams set the direction of a diagram. After them come wide ports, and last what only steers logic."""
    if _is_stream(bundle[0]):
        return 16
    bits = sum(each.sink.bits for each in bundle)
    return 1 + bits / (bits + 32)


def _memories(block: Block) -> list[_Line]:
    return [_Line(f"{name}: {depth:,} × {width:,} bits") for name, (depth, width) in block.memories.items()]


def _titles(
    block: Block, parts: Sequence[Part], verilog: Callable[[str], str] | None, ports: dict[str, str]
) -> dict[Part, list[_Line]]:
    """Return the lines of text in each part's box."""
    inside, titles = {inner.path: inner for inner in block.inside}, {}
    only_logic = sum(part.kind == "logic" for part in parts) == 1
    for part in parts:
        if part.kind == "block":
            name, inner = part.name.removeprefix(block.path).lstrip("."), inside[part.name]
            # A foreign cell, such as a vendor's primitive, has a type and no module of ours.
            if isinstance(inner.component, Instance):
                titles[part] = [_Line(name, 13, _INK, True), _Line(inner.component.type)]
            else:
                titles[part] = [_Line(name, 13, _INK, True), _Line(type(inner.component).__name__)]
                titles[part] += [_Line(verilog(part.name))] if verilog else []
        elif part.kind == "logic":
            # With several pieces of logic, it is not known which of them holds a memory.
            titles[part] = [_Line("own logic", 12, _INK), *(_memories(block) if only_logic else [])]
        else:
            titles[part] = [_Line(ports.get(part.name, part.name), 12, _INK)]
    return titles


def _feet(box: Spot, neighbours: list[Spot]) -> dict[Spot, float]:
    """Return where the arrow from each of `neighbours` meets the edge of `box`."""
    neighbours, reach = sorted(neighbours, key=lambda spot: spot.x), box.left - _PITCH
    room = reach - _PITCH * (len(neighbours) - 1)
    wanted = [
        min(max(spot.x, box.x - reach + _PITCH * index), box.x + room + _PITCH * index)
        for index, spot in enumerate(neighbours)
    ]
    count = len(neighbours)
    return dict(zip(neighbours, graph_layout.spread(wanted, [_PITCH] * count, [1] * count), strict=True))


def _arrow(arrow: Arrow, is_stream: bool, direct: bool) -> str:
    top, *bends, bottom = arrow.route
    start = _feet(top, [spot for spot, _ in top.links if spot.row > top.row])[bends[0]]
    stop = _feet(bottom, [spot for spot, _ in bottom.links if spot.row < bottom.row])[bends[-1]]
    down = arrow.head is bottom
    x, tip = (stop, bottom.y) if down else (start, top.y + top.height)
    base = tip - _HEAD if down else tip + _HEAD

    # Each run is upright, from one height to another, and curves join the runs.
    runs = [(spot.x, spot.y, spot.y + spot.height) for spot in bends]
    upper, lower = top.y + top.height, bottom.y
    leaving, arriving = (start, upper, upper + _HEAD), (stop, lower - _HEAD, base if down else lower)
    path = f"M{start:.1f} {upper if down else base:.1f}V{upper + _HEAD:.1f}"
    for (x0, _, y0), (x1, y1, y2) in pairwise([leaving, *runs, arriving]):
        middle = (y0 + y1) / 2
        path += f"C{x0:.1f} {middle:.1f} {x1:.1f} {middle:.1f} {x1:.1f} {y1:.1f}V{y2:.1f}"
    colour, width, half = (BLUE, 2.6, 5) if is_stream else (_FAINT, 1, 3.5)
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>\n'
        f'<path d="M{x:.1f} {tip:.1f}L{x - half:.1f} {base:.1f}h{2 * half}z" stroke="{colour}" '
        f'fill="{colour if direct else "white"}"/>\n'
    )


def diagram(
    block: Block, verilog: Callable[[str], str] | None, ports: dict[str, str], is_compact: bool = False
) -> str:
    """Draw the parts of `block` and their connections.

    `verilog` gives the name of a block's Verilog module from its path. `ports` renames the block's own ports.
    One that would be over `TALLEST` is drawn compactly, with closer rows and a single line in each block.
    """
    bundles: dict[tuple[Part, Part], list[Connection]] = {}
    for each in sorted(connections(block), key=lambda each: not _is_stream(each)):
        bundles.setdefault((each.source.part, each.sink.part), []).append(each)
    parts = [
        *(Part("block", inner.path) for inner in block.inside),
        *(part for pair in bundles for part in pair),
    ]
    titles, boxes = _titles(block, list(dict.fromkeys(parts)), verilog, ports), {}
    for part, lines in titles.items():
        is_roomy = part.kind == "block" and not is_compact
        if part.kind == "block" and is_compact:
            lines[:] = [lines[0]._replace(text=f"{lines[0].text}: {lines[1].text}")]
        (width, height), most = (
            _extent(lines),
            max(sum(pair[side] == part for pair in bundles) for side in (0, 1)),
        )
        half = max(width / 2 + 1.5 * _PADDING, _PITCH * (most + 2) / 2)
        boxes[part] = Spot(half, half, height + _PADDING * (2 if is_roomy else 1))

    labels, arrows = [list(map(_caption, bundle)) for bundle in bundles.values()], []
    for ((source, sink), bundle), lines in zip(bundles.items(), labels, strict=True):
        width, height = _extent(lines)
        arrows.append(Arrow(boxes[source], boxes[sink], Spot(0, width + _PADDING, height), _weight(bundle)))
    width, height = graph_layout.place(list(boxes.values()), arrows, 0.5 if is_compact else 1)
    if height > TALLEST and not is_compact:
        return diagram(block, verilog, ports, is_compact=True)

    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="blocks" role="img" aria-label="Block diagram" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}" '
        f'font-family="{_FONT}">\n<rect width="100%" height="100%" fill="white"/>\n'
    )
    for part, box in boxes.items():
        corner = box.height / 2 if part.kind in {"input", "output"} else 3
        svg += (
            f'<rect x="{box.x - box.left:.1f}" y="{box.y:.1f}" width="{2 * box.left:.1f}" '
            f'height="{box.height:.1f}" rx="{corner:.1f}" fill="{_FILLS[part.kind]}" stroke="{_INK}"/>\n'
        )
        svg += _text(titles[part], box.x, box.y + box.height / 2, "middle")
    for arrow, lines, bundle in zip(arrows, labels, bundles.values(), strict=True):
        svg += _arrow(arrow, _is_stream(bundle[0]), all(each.direct for each in bundle))
        svg += _text(lines, arrow.label.x + _PADDING, arrow.label.y + arrow.label.height / 2, "start")
    return f"{svg}</svg>\n"
