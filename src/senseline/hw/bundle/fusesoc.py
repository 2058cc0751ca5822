"""What build tools need beside the Verilog: a FuseSoC description and a clock constraint."""

import yaml

from senseline import __version__
from senseline.hw.core import Core


def clock_constraint(clock_mhz: float) -> str:
    """Return the constraint in SDC, of which Vivado's XDC is an extension."""
    return (
        f"# It asks for {clock_mhz:g} MHz when the module is a design's top, or is built out of context.\n"
        "# Within a larger design, the constraint on the clock's source covers it.\n"
        f"create_clock -name aclk -period {1000 / clock_mhz:.3f} [get_ports aclk]\n"
    )


def fusesoc_core(core: Core, module: str, wrapper: str | None) -> str:
    """Return the body of a ``.core`` file for the Verilog `module`, and for its `wrapper` if there is one."""
    verilog = "verilogSource-2005"
    vectors = [f"{module}_in.mem", f"{module}_out.mem"]
    top = wrapper or module
    description = {
        "name": f"senseline:cores:{module}:{__version__}",
        "description": core.summary(),
        "filesets": {
            "rtl": {"files": [f"{name}.v" for name in (module, wrapper) if name], "file_type": verilog},
            "bench": {
                "files": [
                    {f"{module}_tb.v": {"file_type": verilog}},
                    *({name: {"file_type": "user", "copyto": name}} for name in vectors),
                ]
            },
            "clock": {"files": [f"{module}.sdc"], "file_type": "SDC"},
        },
        "targets": {
            "default": {"filesets": ["rtl", "is_toplevel ? (clock)"], "toplevel": top},
            "sim": {
                "description": "Runs the core's testbench.",
                "filesets": ["rtl", "bench"],
                "toplevel": f"{module}_tb",
                "flow": "sim",
                "flow_options": {"tool": "icarus", "iverilog_options": ["-g2005"]},
            },
            "lint": {
                "description": "Lints the design.",
                "filesets": ["rtl"],
                "toplevel": top,
                "flow": "lint",
                "flow_options": {"tool": "verilator"},
            },
        },
    }
    return str(yaml.safe_dump(description, sort_keys=False))
