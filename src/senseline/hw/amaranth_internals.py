"""All that the hardware layer takes from Amaranth beyond its documented interface.

``tests/test_internals.py`` tries it, so that an upgrade of Amaranth which breaks it says so.
"""

import inspect
import re
from contextlib import suppress
from typing import Any

from amaranth.back import rtlil
from amaranth.hdl import Elaboratable, Fragment, Instance, Module, Value
from amaranth.hdl._ir import PortDirection
from amaranth.lib import memory
from amaranth.lib.wiring import In

from senseline.hw.verilog import PURPOSE, STATES


def component_of(fragment: Any) -> Any:
    """Return the component that made `fragment`, or None for a bare module or a memory."""
    if isinstance(fragment, Instance):
        return fragment
    for origin in fragment.origins or ():
        while type(origin).__name__ == "TransformedElaboratable":  # DomainRenamer makes these.
            origin = origin._elaboratable_
        if isinstance(origin, Elaboratable) and not isinstance(origin, Module | memory.Memory):
            return origin
    return None


def _states(signal: Any) -> list[str]:
    """Return the names of a state machine's states, by number, if `signal` is its register."""
    names: list[str] = []
    if signal.name.endswith("_state") and inspect.isfunction(signal.decoder):
        with suppress(KeyError):
            for number in range(2 ** len(signal)):
                names.append(re.sub(r"\W", "_", str(signal.decoder(number)).rpartition("/")[0]))
    return names if all(names) else []


def _name_states(fragment: Any) -> None:
    """Leave the names of each machine's states as an attribute of its register, for the Verilog writer."""
    for statements in fragment.statements.values():
        for signal in statements._lhs_signals():
            if names := _states(signal):
                signal.attrs[STATES] = " ".join(names)


def _summary(fragment: Any) -> str:
    component = component_of(fragment) if type(fragment) is Fragment else None
    text = None if component is None else type(component).__doc__
    return inspect.cleandoc(text or "").partition("\n\n")[0]


def _with_purposes(text: str, purposes: dict[str, str]) -> str:
    """Return RTLIL in which each module has its purpose as an attribute, which Amaranth has no way to set."""

    def described(head: re.Match[str]) -> str:
        plain = re.sub(r'[^ -~]|["\\]', " ", purposes.get(head[1], ""))
        return f'attribute \\{PURPOSE} "{plain}"\n{head[0]}'

    return re.sub(r"^module \\(.+)$", described, text, flags=re.MULTILINE)


def to_rtlil(top: Any, module: str, purpose: str) -> str:
    """Return the component `top`, whose members are all plain ports, as the RTLIL `module`."""
    ports = {
        name: (
            Value.cast(getattr(top, name)),
            PortDirection.Input if member.flow == In else PortDirection.Output,
        )
        for name, member in top.signature.members.items()
    }
    design, purposes = Fragment.get(top, None).prepare(ports, hierarchy=(module,)), {}
    for fragment, facts in design.fragments.items():
        _name_states(fragment)
        purposes[".".join(facts.name)] = _summary(fragment)
    text, _ = rtlil.convert_fragment(design, name=module, emit_src=False)
    text = _with_purposes(text, purposes | {module: purpose})
    # Past the end of a signed value, Amaranth documents copies of the sign, and its netlist selects zeros.
    text = text.replace("cell $shift ", "cell $sshr ")
    # Yosys never takes a case of no bits, which is what a machine with a single state has.
    return text.replace(" case 0'\n", " case\n")
