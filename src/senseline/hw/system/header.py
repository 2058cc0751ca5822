"""The register map as a C header."""

import re
import textwrap

from senseline.hw.core import Core
from senseline.hw.design import elaborate
from senseline.hw.system.register_map import identity, registers

ACCESS = {"ro": "read only", "rw": "read and write", "wo": "write only", "w1c": "write 1 to clear"}


def _harmless(text: str) -> str:
    """Return `text` as it may stand within a comment."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", " ".join(text.replace("`", "").split()))


def _paragraph(text: str) -> list[str]:
    return textwrap.wrap(f"/* {_harmless(text)} */", 110, subsequent_indent=" * ", break_on_hyphens=False)


def c_header(core: Core, module: str, stream_bits: int) -> str:
    """Return the header for `core` under the name `module`, with which each of its macros starts."""
    prefix, design = module.upper(), elaborate(core)
    duties, constants, formats, formulas = core.handover
    facts = [
        ("ID_VALUE", f"0x{identity(core):08x}u", "What ID reads as."),
        ("STREAM_BYTES", f"{stream_bits // 8}u", "The width of both streams."),
        ("WORD_BYTES_IN", f"{design.size('s_axis_tdata')}u", "A packet is whole words of this size."),
        ("WORD_BYTES_OUT", f"{design.size('m_axis_tdata')}u", "Likewise for the results."),
        *((name, f"{value}u", meaning) for name, value, meaning in constants),
    ]

    def define(name: str, value: str, comment: str) -> str:
        return f"#define {prefix}_{name:<26} {value:<11} /* {_harmless(comment)} */"

    lines = [
        f"#ifndef {prefix}_SYSTEM_H",
        f"#define {prefix}_SYSTEM_H",
        "",
        *(line for duty in duties for line in _paragraph(duty)),
        "",
        *(define(*each) for each in facts),
    ]
    lines += ["", "/* The offset in bytes of each 32-bit register, and the masks of its bits. */"]
    for register in registers(core):
        comment = f"{ACCESS[register.access].capitalize()}. {register.description}"
        lines.append(define(register.name, f"0x{register.offset:02x}u", comment))
        lines += [
            define(f"{register.name}_{flag.name}", f"(1u << {flag.bit})", flag.description)
            for flag in register.flags
        ]
    for word, caption, fields in formats:
        lines += ["", *_paragraph(caption)]
        for name, low, bits, meaning in fields:
            lines.append(define(f"{word}_{name}_SHIFT", f"{low}u", f"{bits} bits. {meaning}"))
    lines += [line for title, formula in formulas for line in ("", *_paragraph(f"{title}: {formula}"))]
    return "\n".join([*lines, "", "#endif", ""])
