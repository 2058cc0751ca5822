"""Translating our kernels' PTX into C++. An instruction that is not known here is an error."""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

# a, b and c are the operands; T is their type, and W one that is twice as wide.
_INTEGER = {
    "add": "T(u64(a) + u64(b))", "sub": "T(u64(a) - u64(b))", "neg": "T(-u64(a))",
    "abs": "T(a < 0 ? -u64(a) : a)",
    "mul.lo": "T(u64(a) * u64(b))", "mul.hi": "T(W(a) * W(b) >> 8 * sizeof(T))", "mul.wide": "W(W(a) * W(b))",
    "mad.lo": "T(u64(a) * u64(b) + u64(c))", "div": "T(b ? a / b : -1)", "rem": "T(b ? a % b : -1)",
    "min": "std::min(a, b)", "max": "std::max(a, b)", "and": "T(a & b)", "or": "T(a | b)", "xor": "T(a ^ b)",
    "not": "T(a ^ T(-1))", "popc": "__builtin_popcountll(a)", "prmt": "permute(a, b, c)",
    "shl": "T(u32(b) < 8 * sizeof(T) ? u64(a) << b : 0)", "shr": "T(W(a) >> std::min<u32>(b, 8 * sizeof(T)))",
    "bfe": "T(T(u64(a) << 8 * sizeof(T) - b - c) >> 8 * sizeof(T) - c)",
    "bfi": "T(b & ~((1ull << d) - 1 << c) | (a & (1ull << d) - 1) << c)",
}  # fmt: skip
_FLOAT = {
    "add": "a + b", "sub": "a - b", "mul": "a * b", "div": "a / b", "fma": "std::fma(a, b, c)", "neg": "-a",
    "abs": "std::abs(a)", "min": "std::fmin(a, b)", "max": "std::fmax(a, b)", "sqrt": "std::sqrt(a)",
    "rcp": "T(1) / a", "rsqrt": "T(1) / std::sqrt(a)", "copysign": "std::copysign(b, a)",
    "sin": "std::sin(a)", "cos": "std::cos(a)", "ex2": "std::exp2(a)",
}  # fmt: skip
_COMPARE = {
    "eq": "a == b", "ne": "a < b || a > b", "lt": "a < b", "le": "a <= b", "gt": "a > b", "ge": "a >= b",
    "equ": "!(a < b || a > b)", "neu": "a != b", "ltu": "!(a >= b)", "leu": "!(a > b)", "gtu": "!(a <= b)",
    "geu": "!(a < b)", "nan": "a != a || b != b", "num": "a == a && b == b",
}  # fmt: skip
_PRODUCTS = {
    "mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32": "dot4",
    "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc": "shared_bits",
}
_ROUND = {"rni": "std::nearbyint", "rzi": "std::trunc", "rmi": "std::floor", "rpi": "std::ceil"}
_GAP = 256  # between shared arrays, where an access is a fault


def _value(operand):
    if match := re.fullmatch(r"0[fd]([0-9A-F]+)", operand):
        return f"0x{match[1]}ull"
    return f"u64({operand})" if re.fullmatch(r"-?\d+U?", operand) else operand


def _address(operand, modifiers):
    base, _, offset = operand.strip("[]").partition("+")
    return (
        f"u64(shared) + u32({base} + {offset or 0})" if "shared" in modifiers else f"{base} + {offset or 0}"
    )


def _wait(state, line):
    return f"state = {state}; resume = &&resume{line}; return; resume{line}:"


def _memory(name, modifiers, kind, operands):
    place, data = (operands[1], operands[0]) if name == "ld" else operands
    registers = [_value(each) for each in data.strip("{}").split(", ")]
    kind, size = kind.replace("f", "u"), int(kind[1:]) // 8
    if "param" in modifiers:
        return f"{data} = {kind}({place.strip('[]')});"
    cells = [
        f"at<{kind}>(p + {i * size}, {size * (1 if i else len(registers))})" for i in range(len(registers))
    ]
    moves = zip(registers, cells) if name == "ld" else zip(cells, registers)  # noqa: B905
    return f"u64 p = {_address(place, modifiers)}; " + " ".join(f"{a} = {b};" for a, b in moves)


def _convert(modifiers, operand):
    target, source = modifiers[-2:]
    value = f"as<{source}>({operand})"
    assert set(modifiers[:-2]) <= {"rn", *_ROUND}, modifiers
    if modifiers[0] in _ROUND:
        value = f"{_ROUND[modifiers[0]]}({value})"
    return f"raw({f'saturate<{target}>' if source[0] == 'f' != target[0] else target}({value}))"


def _instruction(opcode, operands, line):
    name, *modifiers = opcode.split(".")
    kind = re.sub("^b", "u", modifiers[-1]) if modifiers else ""
    out, *values = [_value(each) for each in operands] or [""]
    match name:
        case "bra":
            return f"goto {out};"
        case "ret":
            return "state = DONE; return;"
        case "ld" | "st":
            return _memory(name, modifiers, kind, operands)
        case "atom":
            new = {"add": "cell + b", "min": "std::min(cell, b)"}[modifiers[-2]]
            cell = f"at<{kind}>({_address(operands[1], modifiers)}, sizeof b)"
            return f"{kind} b = {values[1]}, &cell = {cell}; {out} = cell; cell = {new};"
        case "bar" if "warp" in modifiers:
            return f"mask = {out}; flip = 0; {_wait('AT_WARP', line)};"
        case "bar" | "barrier":
            vote = {"sync": "", "popc": f"{out} = received", "or": f"{out} = received > 0"}
            result = vote[modifiers[1] if "red" in modifiers else "sync"]
            return f"offered = {values[-1] if result else 0}; {_wait('AT_BLOCK', line)} {result};"
        case "shfl":
            assert "bfly" in modifiers
            offer = f"offered = u32({values[0]}); flip = {values[1]}; mask = {values[3]};"
            return f"{offer} {_wait('AT_WARP', line)} {out.partition('|')[0]} = received;"
        case "mma":
            given = zip("abc", (each.strip("{}").split(", ") for each in operands[1:]), strict=True)
            offer = " ".join(f"{x}[{i}] = {_value(each)};" for x, row in given for i, each in enumerate(row))
            take = " ".join(f"{each} = c[{i}];" for i, each in enumerate(out.strip("{}").split(", ")))
            wait = f"dot = {_PRODUCTS[opcode]}; mask = -1; flip = 0; {_wait('AT_WARP', line)} dot = 0;"
            return f"{offer} {wait} {take}"
        case "cvta":
            base = "u64(shared)" if "shared" in modifiers else 0
            return f"{out} = {values[0]} {'-' if 'to' in modifiers else '+'} {base};"
        case "cvt":
            return f"{out} = {_convert(modifiers, values[0])};"
        case "mov" if "{" in out + values[0]:
            parts = (out if "{" in out else values[0]).strip("{}").split(", ")
            bits = int(kind[1:]) // len(parts)
            if "{" in out:
                return " ".join(
                    f"{part} = u{bits}({values[0]} >> {i * bits});" for i, part in enumerate(parts)
                )
            shifted = (f"u64(u{bits}({part})) << {i * bits}" for i, part in enumerate(parts))
            return f"{out} = {' | '.join(shifted)};"
        case "mov":
            return f"{out} = {values[0]};"
        case "selp":
            return f"{out} = {values[2]} ? {values[0]} : {values[1]};"
        case "dp4a":
            assert modifiers == ["u32", "s32"]
            return f"{out} = dot4({', '.join(values)});"
        case "setp":
            assert len(modifiers) == 2
            formula = _COMPARE[modifiers[0]]
        case _ if kind[0] == "f":
            assert set(modifiers[:-1]) <= {"rn", "approx", "ftz"}, opcode
            formula = _FLOAT[name]
        case _:
            formula = _INTEGER[".".join([name, *modifiers[:-1]])]
    wide = f"using W = {kind[0]}{2 * int(kind[1:])};" if "W" in formula else ""
    inputs = ", ".join(f"{letter} = as<T>({value})" for letter, value in zip("abcd", values, strict=False))
    return f"using T = {kind}; {wide} T {inputs}; {out} = raw({formula});"


def _body(text):
    """The statements of a kernel, and the names of its registers."""
    code, names = [], set()
    text = re.sub(r"(?m)^\s*[{}]\s*$", "", re.sub(r"\{\s*\.reg", ".reg", text)).replace(";}", ";")
    for line, statement in enumerate(re.split(r";|(?<=:)\n", text)):
        statement = " ".join(statement.lstrip("\n\t }").split())
        if match := re.fullmatch(r"\.reg \.\w+ (.*)", statement):
            for name, count in re.findall(r"(\w+)(?:<(\d+)>)?", match[1]):
                names |= {f"{name}{i}" for i in range(int(count))} if count else {name}
        elif statement.endswith(":"):
            code.append(f"{statement};")
        elif statement and not statement.startswith("."):
            guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", statement).groups()
            operands = re.findall(r"\{[^}]*\}|[^,\s]+", rest)
            code.append(f"{f'if ({guard}) ' if guard else ''}{{ {_instruction(opcode, operands, line)} }}")
    return "\n".join(code), ", ".join(sorted(names))


def translate(ptx):
    """C++ for the one kernel in `ptx`, and the size in bytes of each of its parameters."""
    ptx = re.sub(r"%(n?c?t\w*id)\.([xy])", r"\1_\2", re.sub(r"//.*", "", ptx))
    ptx = re.sub(r"%laneid", "laneid", ptx).replace("%", "R").replace("$", "_")
    statics, spans, offset = [], [], _GAP
    for space, align, bits, name, count, values in re.findall(
        r"\.(shared|const|global) \.align (\d+) \.[bu](\d+) (\w+)(?:\[(\d+)\])?(?: = \{([^}]*)\})?;", ptx
    ):
        size = int(count or 1) * int(bits) // 8
        if space == "shared":
            # no more aligned than is asked
            statics.append(f"static const u64 {name} = {offset + int(align)};")
            spans.append(f"{{u64(shared) + {name}, u64(shared) + {name} + {size}}}")
            offset += (size // _GAP + 2) * _GAP
        elif values:
            statics.append(f"alignas(16) static u{bits} {name}_data[{count}] = {{{values}}};")
            statics.append(f"static const u64 {name} = u64({name}_data);")
            spans.append(f"{{{name}, {name} + {size}}}")

    listed, text = re.search(r"(?s)\.entry \w+\((.*?)\)[^{]*\{(.*?)\n\}", ptx).groups()
    parameters = re.findall(r"\.param \.[a-z](\d+) (\w+)", listed)
    depot = re.search(r"(__local_depot\d+)\[(\d+)\]", text)
    code, registers = _body(text.replace(f", {depot[1]};", ", Rdepot;") if depot else text)
    source = [
        '#include "machine.h"',
        *statics,
        *(f"#define {name} arguments[{index}]" for index, (_, name) in enumerate(parameters)),
        "#define Rdepot u64(depot)",
        f"struct Thread : Context {{ u64 {registers};",
        f"alignas(16) u8 depot[{depot[2] if depot else 1}];",
        f"static const int SHARED_BYTES = {offset};",
        f"static std::vector<Span> own_spans() {{ return {{{', '.join(spans)}}}; }}",
        f"void run() {{ if (resume) goto *resume;\n{code} }} }};",
        'extern "C" const char *run(u32 *shape, u64 *values, Span *spans, int count, bool backwards) {',
        "return launch<Thread>(shape, values, spans, count, backwards); }",
    ]
    return "\n".join(source), [int(bits) // 8 for bits, _ in parameters]


def build(ptx):
    """The kernel as a C function, and the sizes of its parameters."""
    source, sizes = translate(ptx)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "kernel.so"
        flags = [
            "-std=c++17",
            "-Og",
            "-w",
            "-ffp-contract=off",
            "-fno-strict-aliasing",
            "-shared",
            "-fPIC",
            "-xc++",
        ]
        line = ["c++", *flags, f"-I{Path(__file__).parent}", "-o", library, "-"]
        done = subprocess.run(line, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr[:2000]
        run = ctypes.CDLL(library).run
    run.restype = ctypes.c_char_p
    return run, sizes
