"""The datasheet's section on the system wrapper, with its register map."""

from senseline import hw
from senseline.datasheet.document import Section, Table, Text, code
from senseline.hw.design import elaborate
from senseline.hw.system import system_module
from senseline.hw.system.header import ACCESS


def wrapper_section(core: hw.Core, stream_bits: int, module: str | None = None) -> Section:
    """Describe the wrapper, with streams of `stream_bits`, around `core` as the Verilog `module`."""
    name, registers = system_module(core, stream_bits, module), hw.registers(core)
    size_in, size_out = (elaborate(core).size(f"{side}_axis_tdata") for side in "sm")
    packets = (
        "A packet in is one frame, and the frame's results are one packet out."
        if core.framing
        else "A packet in holds whole snapshots, or a table, and each snapshot's results are one packet out."
        if core.grouping
        else "Packets may have any length, and pass through as they are."
    )
    rows = [
        (code(f"0x{each.offset:02x}"), code(each.name), ACCESS[each.access], str(each.bits), each.description)
        for each in registers
    ]
    flags = [
        (code(each.name), str(flag.bit), code(flag.name), flag.description)
        for each in registers
        for flag in each.flags
    ]
    return Section(
        "System wrapper",
        [
            Text(
                f"{code(name)} puts the core between the {stream_bits}-bit streams `s_axis` and `m_axis`, "
                f"which only `tlast` and `tkeep` frame. {packets} A packet holds the core's words back to "
                f"back, low byte first: {8 * size_in} bits for each word in, and {8 * size_out} for each out."
            ),
            Text(
                f"The registers are on the AXI4-Lite port `s_axi`, and {code(f'{name}.h')} names them for C. "
                "`irq` is high while a bit is set in both `STATUS` and `IRQ_ENABLE`."
            ),
            Table(("Offset", "Register", "Access", "Bits", "Meaning"), rows, "The register map"),
            Table(("Register", "Bit", "Name", "Meaning"), flags, "The flags"),
        ],
    )
