"""Identifiers that are legal in both Verilog and SystemVerilog, since linters read either as the latter."""

import re
import textwrap

_WORDS = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind
bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos
config const constraint context continue cover covergroup coverpoint cross deassign default defparam design
disable dist do edge else end endcase endchecker endclass endclocking endconfig endfunction endgenerate
endgroup endinterface endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable
endtask enum event eventually expect export extends extern final first_match for force foreach forever fork
forkjoin function generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements
implies import incdir include initial inout input inside instance int integer interconnect interface intersect
join join_any join_none large let liblist library local localparam logic longint macromodule mailbox matches
medium modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or
output package packed parameter pmos posedge primitive priority process program property protected pull0 pull1
pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randomize randsequence rcmos
real realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always
s_eventually s_nexttime s_until s_until_with scalared semaphore sequence shortint shortreal showcancelled
signed small soft solve specify specparam static std string strong strong0 strong1 struct super supply0
supply1 sync_accept_on sync_reject_on table tagged task this throughout time timeprecision timeunit tran
tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef union unique unique0 unsigned until until_with
untyped use uwire var vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard wire with
within wone wor wreal xnor xor
"""
RESERVED = frozenset(_WORDS.split())
_DIRECTIVE = r"(?i)verilator|synopsys|synthesis|pragma|cadence|ambit|altera|exemplar"


def natural(name: str) -> list[str]:
    """Return a key that sorts numbers within names by value, which is the order that they were made in."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def escaped(name: str) -> str:
    """Return a port's name as Verilog must spell it."""
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name not in RESERVED else f"\\{name} "


def comment(text: str) -> list[str]:
    """Return any text as lines of comment, which no tool takes for a directive."""
    plain = " ".join(re.sub(r":\w+:|`", "", text).encode("ascii", "replace").decode().split())
    return [
        f"// - {line}" if re.match(_DIRECTIVE, line) else f"// {line}" for line in textwrap.wrap(plain, 105)
    ]


class Names:
    """The identifiers of one module."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: dict[str, int] = {}

    def keep(self, name: str) -> str:
        """Take `name` just as it is, and return its spelling."""
        self._taken.add(name)
        return escaped(name)

    def new(self, wanted: str) -> str:
        """Take and return an unused identifier that is as near to `wanted` as can be."""
        # The core is merged into the top module, and Amaranth numbers the names that come twice.
        stem = re.sub(r"[\W_]+", "_", re.sub(r"^core\.|\$\d+", "", wanted), flags=re.ASCII).strip("_")
        name = stem = stem if stem[:1].isalpha() else f"n{stem}"
        if name in RESERVED:
            name += "_"
        while name in self._taken:
            self._repeats[stem] = self._repeats.get(stem, 0) + 1
            name = f"{stem}_{self._repeats[stem]}"
        return self.keep(name)
