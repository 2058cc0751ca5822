"""Flowcharts, timing diagrams and figures as SVG."""

import io
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import schemdraw
from matplotlib.figure import Figure
from schemdraw import flow, logic

from senseline.datasheet.document import Picture, Step
from senseline.pictures import BLUE

_INK, _BOX, _QUESTION, _END = "#33404f", "#e8f0fa", "#fdf3d8", "#eceff3"
_WIDTH, _GAP, _LINE, _LANE = 5.0, 0.7, 0.36, 0.4  # In schemdraw's units.


def _canvas() -> Any:
    return schemdraw.Drawing(canvas="svg", show=False, fontsize=11, font="sans-serif", color=_INK, lw=1)


def _svg(drawing: Any) -> str:
    return drawing.get_imagedata("svg").decode()


def _literal(text: str) -> str:
    """Escape `text` for schemdraw, which escapes angle brackets itself, but reads & as XML and $ as maths."""
    return text.replace("&", "&amp;").replace("$", "&#36;")


def _node(step: Step, number: int) -> tuple[Any, float]:
    lines = textwrap.wrap(f"{number}. {step.title.replace('`', '')}", 18 if step.answer else 28, max_lines=3)
    height = 0.8 + 1.6 * _LINE * len(lines) if step.answer else 0.45 + _LINE * len(lines)
    shape, colour = (flow.Decision, _QUESTION) if step.answer else (flow.Box, _BOX)
    return shape(w=_WIDTH, h=height).fill(colour).label(_literal("\n".join(lines))), height


def flowchart(steps: Sequence[Step]) -> str:
    """Draw the steps from top to bottom, as SVG.

    Jumps forward pass on the right, and jumps back on the left.
    """
    tops: list[float] = []
    drawing, middles, y = _canvas(), [], 0.0
    ends = [(flow.Terminal(w=1.8, h=0.7).fill(_END).label(name), 0.7) for name in ("Start", "End")]
    for node, height in [ends[0], *(_node(step, n) for n, step in enumerate(steps, 1)), ends[1]]:
        if tops:
            drawing.add(flow.Arrow(headwidth=0.16, headlength=0.2).at((0, y + _GAP)).to((0, y)))
        drawing.add(node.at((0, y)).anchor("N").theta(0))
        tops.append(y)
        middles.append(y - height / 2)
        y -= height + _GAP

    jumps = [(number, step) for number, step in enumerate(steps, 1) if step.answer]
    lanes: dict[int, list[int]] = {1: [], -1: []}  # The targets on each side, innermost first.
    for number, step in sorted(jumps, key=lambda jump: abs(jump[1].target - jump[0])):
        side = 1 if step.target > number else -1
        if step.target not in lanes[side]:
            lanes[side].append(step.target)
        x = side * (_WIDTH / 2 + 0.8 + _LANE * lanes[side].index(step.target))
        corner, join = (side * _WIDTH / 2, middles[number]), tops[step.target] + _GAP / 2
        drawing.add(flow.Line().at(corner).to((x, middles[number])))
        drawing.add(flow.Line().to((x, join)))
        drawing.add(flow.Arrow(headwidth=0.16, headlength=0.2).to((0, join)))
        other, below = "no" if step.answer == "yes" else "yes", tops[number + 1] + _GAP - 0.06
        for text, place in (
            (step.answer, (corner[0] + 0.36 * side, corner[1] + 0.22)),
            (other, (0.55, below)),
        ):
            drawing.add(schemdraw.elements.Label().at(place).theta(0).label(text, fontsize=9))
    return _svg(drawing)


def timing(signals: list[dict[str, Any]], first_clock: int) -> str:
    """Draw waveforms, given as in WaveJSON, under the numbers of their clocks, as SVG."""
    drawing, waves = _canvas(), {"signal": signals, "head": {"tock": first_clock}}
    drawing.add(logic.TimingDiagram(waves, namecolor=BLUE, fontsize=10, datafontsize=8.5, risetime=0.08))
    return _svg(drawing)


def picture(name: str, figure: Figure, caption: str) -> Picture:
    """Convert a Matplotlib figure to SVG. Its text stays text, and the same figure gives the same bytes."""
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Picture(name, re.sub(r"(?s)\A.*?(?=<svg)", "", svg.getvalue()), caption)
