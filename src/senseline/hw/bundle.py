"""Exporting a core as its Verilog, a testbench and the testbench's vectors."""

from itertools import accumulate
from pathlib import Path

from senseline.files import PathLike, write_together
from senseline.hw.core import Beats, Core
from senseline.hw.design import Design, elaborate, module_name
from senseline.ownership import Guard


def _vectors(design: Design, beats: Beats, ports: list[str]) -> str:
    """Return a hexadecimal line for each word, in which every port takes whole bytes."""
    lines = (row.tobytes().hex() for row in design.rows(beats, ports)[:, ::-1])
    return "\n".join([f"// {', '.join(reversed(ports))}", *lines, ""])


def _testbench(design: Design, stimulus: Beats, expected: Beats) -> str:
    from jinja2 import StrictUndefined, Template

    *starts, bits_in = accumulate((8 * design.size(port) for port in design.driven), initial=0)
    source = Path(__file__).with_name("testbench.v.jinja").read_text()
    return Template(source, undefined=StrictUndefined, keep_trailing_newline=True).render(
        module=design.module,
        ports=design.ports,
        driven={port: (low, design.inputs[port]) for port, low in zip(design.driven, starts, strict=True)},
        outputs=design.outputs,
        bits_in=bits_in,
        bits_out=8 * sum(map(design.size, design.observed)),
        words_in=len(stimulus),
        words_out=len(expected),
        max_idle_cycles=design.core.max_idle_cycles,
    )


def export(core: Core, folder: PathLike, *, module: str | None = None, force: bool = False) -> list[Path]:
    """Write `core` into `folder` as the Verilog `module`, with a testbench, and return the files.

    Raises
    ------
    OSError
        If a tool is missing or the files cannot be written. Without `force`, also if they would replace a
        file that senseline did not write, such as a user's own wrapper of the same name.
    ValueError
        If `module` is not a valid name in Verilog.

    Examples
    --------
    >>> from senseline import hw
    >>> from senseline.orb.rtl import FastCore
    >>> [path.name for path in hw.export(FastCore(), "rtl", module="corners")]
    ['corners.v', 'corners_tb.v', 'corners_in.mem', 'corners_out.mem']
    """
    paths = [Path(folder, module_name(core, module) + end) for end in (".v", "_tb.v", "_in.mem", "_out.mem")]
    Guard(core.files, force).check(*paths)
    design = elaborate(core, module)
    stimulus, expected = map(Beats.join, zip(*core.examples(), strict=True))
    texts = [
        design.verilog,
        _testbench(design, stimulus, expected),
        _vectors(design, stimulus, design.driven),
        _vectors(design, expected, design.observed),
    ]
    write_together({path: f"{design.heading}\n{text}" for path, text in zip(paths, texts, strict=True)})
    return paths
