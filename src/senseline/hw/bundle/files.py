"""Exporting a core as its Verilog, a testbench with its vectors, and the files that go with them."""

from itertools import accumulate
from pathlib import Path

from senseline._base.files import PathLike, write_together
from senseline._base.ownership import CHECKSUM, Checksum, Guard
from senseline.hw.bundle import fusesoc
from senseline.hw.core import Beats, Core
from senseline.hw.design import Design, elaborate, module_name
from senseline.hw.system import elaborate_system, system_module
from senseline.hw.system.header import c_header
from senseline.hw.verilog import escaped

EXPORTED = Checksum("an exported core's file")
# How the heading starts where a comment is not ``//``. FuseSoC reads its version from the very first line.
_COMMENTS = {".core": "CAPI=2:\n#", ".sdc": "#"}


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
        ports=list(map(escaped, design.ports)),
        driven={
            escaped(port): (low, design.inputs[port]) for port, low in zip(design.driven, starts, strict=True)
        },
        outputs={escaped(port): bits for port, bits in design.outputs.items()},
        bits_in=bits_in,
        bits_out=8 * sum(map(design.size, design.observed)),
        words_in=len(stimulus),
        words_out=len(expected),
        max_idle_cycles=design.core.max_idle_cycles,
    )


def export(
    core: Core,
    folder: PathLike,
    *,
    module: str | None = None,
    system: int | None = None,
    clock_mhz: float | None = None,
    force: bool = False,
) -> list[Path]:
    """Write `core` into `folder` as the Verilog `module`, and return the files.

    They are the design, its testbench, the testbench's two files of vectors, a FuseSoC description and a
    constraint for a clock of `clock_mhz`, by default the core's `goal_mhz`. With `system`, from 32 to 256,
    they go on with the system wrapper for streams of that many bits, and the C header of its registers.

    Raises
    ------
    OSError
        If a tool is missing or the files cannot be written. Without `force`, also if they would replace a
        file that was edited or that senseline did not write, such as a user's own wrapper of the same name.
    ValueError
        If `module` is not a valid name in Verilog, or `system` or `clock_mhz` is out of range.

    Examples
    --------
    >>> from senseline import hw
    >>> from senseline.orb.rtl import FastCore
    >>> [path.name for path in hw.export(FastCore(), "rtl", module="corners")]
    ['corners.v', 'corners_tb.v', 'corners_in.mem', 'corners_out.mem', 'corners.core', 'corners.sdc']
    """
    name, clock_mhz = module_name(core, module), core.checked_mhz(clock_mhz)
    wrapper = None if system is None else system_module(core, system, module)
    files = [name + end for end in (".v", "_tb.v", "_in.mem", "_out.mem", ".core", ".sdc")]
    paths = [Path(folder, file) for file in files + ([f"{wrapper}.v", f"{wrapper}.h"] if wrapper else [])]
    Guard(core.files, force).check(EXPORTED, *paths)
    design = elaborate(core, module)
    stimulus, expected = map(Beats.join, zip(*core.examples(), strict=True))
    texts = [
        design.verilog,
        _testbench(design, stimulus, expected),
        _vectors(design, stimulus, design.driven),
        _vectors(design, expected, design.observed),
        fusesoc.fusesoc_core(core, name, wrapper),
        fusesoc.clock_constraint(clock_mhz),
    ]
    if system is not None:
        texts += [elaborate_system(core, system, module).verilog, c_header(core, name, int(system))]
    write_together(
        {
            path: EXPORTED.filled(f"{_COMMENTS.get(path.suffix, '//')} {design.heading} {CHECKSUM}\n{text}")
            for path, text in zip(paths, texts, strict=True)
        }
    )
    return paths
