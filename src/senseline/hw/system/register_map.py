"""The wrapper's registers as plain data, from which its logic, its C header and its datasheet are made."""

import zlib
from typing import Literal, NamedTuple

from senseline.hw.core import Core
from senseline.hw.design import elaborate

ADDRESS_BITS = 12
_FIRST_PORT = 0x40


class Flag(NamedTuple):
    """One bit of a register."""

    name: str
    bit: int
    description: str


class Register(NamedTuple):
    """A 32-bit register of the system wrapper. All but ``ID`` are 0 after a reset.

    Attributes
    ----------
    offset
        Its address in bytes.
    access
        ``"ro"`` is read only, and ``"rw"`` is read and write. ``"wo"`` acts when it is written, and reads as
        0. In ``"w1c"``, a bit stays set until a 1 is written to it.
    bits
        How many of its low bits exist.
    flags
        Its bits, if each has a meaning of its own.
    port
        The port of the core that it sets or shows, if any.

    Examples
    --------
    >>> from senseline import hw
    >>> from senseline.orb.rtl import FastCore
    >>> hw.registers(FastCore())[-1][:3]
    ('THRESHOLD', 72, 'rw')
    """

    name: str
    offset: int
    access: Literal["ro", "rw", "wo", "w1c"]
    description: str
    bits: int = 32
    flags: tuple[Flag, ...] = ()
    port: str | None = None


EVENTS = (
    Flag("DONE", 0, "An output packet has ended."),
    Flag("FRAME_ERROR", 1, "The core raised `frame_error`."),
    Flag(
        "SHORT_PACKET",
        2,
        "A packet ended within a frame, a snapshot or a word, and was completed with zeros.",
    ),
    Flag("LONG_PACKET", 3, "A packet went on after its frame, and the rest was dropped."),
    Flag("BAD_SIZE", 4, "The core cannot take frames of the size that is set, so a packet was dropped."),
    Flag("BAD_KEEP", 5, "`tkeep` left out bytes before a packet's end, and they were taken as zeros."),
)
_RESET = Flag("RESET", 0, "Resets the core and both streams, and leaves the registers as they are.")
_COMMON = (
    Register("ID", 0x00, "ro", "A checksum of the core's name and parameters."),
    Register("CONTROL", 0x04, "wo", "Write `RESET` here, with the DMA engine stopped.", 1, (_RESET,)),
    Register(
        "STATUS", 0x08, "w1c", "A flag for each kind of event since it was last cleared.", len(EVENTS), EVENTS
    ),
    Register("IRQ_ENABLE", 0x0C, "rw", "The bits of `STATUS` that raise `irq`.", len(EVENTS)),
    Register("PACKETS_IN", 0x10, "ro", "How many packets have gone to the core, or been dropped."),
    Register("PACKETS_OUT", 0x14, "ro", "How many packets have been sent."),
    Register("BYTES_OUT", 0x18, "ro", "The length of the last packet that was sent."),
    Register("ERRORS", 0x1C, "ro", "In how many clocks an error has happened."),
)


def identity(core: Core) -> int:
    """Return the value of the ``ID`` register."""
    return zlib.crc32(repr((core.name, core.parameters())).encode())


def registers(core: Core) -> list[Register]:
    """Return the registers that the system wrapper gives `core`, in order of address.

    Raises
    ------
    ImportError
        If the ``hw`` extra is missing.
    ValueError
        If a port of the core is wider than a register, or has the name of one of the wrapper's own.

    Examples
    --------
    >>> from senseline import hw
    >>> from senseline.orb.rtl import FastCore
    >>> [register.name for register in hw.registers(FastCore()) if register.port]
    ['WIDTH', 'HEIGHT', 'THRESHOLD']
    """
    design, found = elaborate(core), list(_COMMON)
    shown = [port for port in design.outputs if "_axis_" not in port and port != "frame_error"]
    for index, port in enumerate([*design.settings, *shown]):
        name, bits = port.upper(), design.ports[port]
        if bits > 32:
            raise ValueError(f"the port {port} of {core.name} has {bits} bits, and a register holds 32")
        if any(register.name == name for register in found):
            raise ValueError(f"the port {port} of {core.name} has the name of another register")
        access: Literal["ro", "rw"] = "ro" if port in shown else "rw"
        meaning = design.meanings.get(port, f"The core's `{port}`.")
        found.append(Register(name, _FIRST_PORT + 4 * index, access, meaning, bits, port=port))
    return found
