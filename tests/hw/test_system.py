"""The system wrapper, as cocotbext-axi sees it. Each scenario runs inside the simulator."""

import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
import system_bench
from amaranth.lib.wiring import Out
from hardware import lint, needs_verilator
from support import needs_compiler, noise

from senseline import hw
from senseline.catalogue import CORES
from senseline.conv.rtl import ConvCore
from senseline.doa.rtl import MusicCore, PeaksCore
from senseline.hw.blocks import streams
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.system.register_map import identity
from senseline.orb.rtl import FastCore, FrontendCore, MomentsCore, OrbCore

DONE, FRAME_ERROR, SHORT, LONG, BAD_SIZE, BAD_KEEP = (1 << bit for bit in range(6))


def set_ports(host, trial):
    for name, values in trial.stimulus.settings.items():
        host.write(name.upper(), int(values[0]))


def frames(host, core, trials):
    """Send each frame as soon as the one before has gone in, so that settings change under way."""
    assert host.read("ID") == identity(core)
    for count, trial in enumerate(trials, 1):
        set_ports(host, trial)
        host.send(trial.stimulus.data.tobytes())
        while host.read("PACKETS_IN") < count:
            host.wait(20)
    assert [host.receive() for _ in trials] == [trial.expected.data.tobytes() for trial in trials]
    assert not host.wait(5)
    counters = [host.read(name) for name in ("STATUS", "PACKETS_OUT", "BYTES_OUT", "ERRORS")]
    assert counters == [DONE, len(trials), trials[-1].expected.data.size, 0]


def images(core, *sizes):
    return [core.trial(noise(*size), 20 + 10 * index) for index, size in enumerate(sizes)]


@pytest.mark.parametrize(
    ("core", "bits", "trials"),
    [
        (FastCore(max_width=40), 64, lambda core: images(core, (9, 21), (12, 8), (1, 1), (2, 1), (8, 40))),
        (FastCore(pixels_per_clock=8, max_width=40), 32, lambda core: images(core, (9, 21), (11, 8))),
        (FrontendCore(max_width=40), 64, lambda core: images(core, (35, 37), (3, 3))),
        (MomentsCore(), 64, lambda core: images(core, (2, 5), (1, 3))),
        (PeaksCore(), 32, lambda core: [core.trial(noise(1, 256) / 99, level) for level in (0.3, 0.6)]),
        (ConvCore(height=2, width=3), 32, lambda core: core.examples() * 2),
    ],
    ids=lambda value: getattr(value, "name", value if isinstance(value, int) else ""),
)
def test_a_packet_in_gives_a_packet_out(core, bits, trials, tmp_path):
    system_bench.run(core, bits, tmp_path, frames, core, trials(core))


def faults(host, core):
    image = noise(8, 11)
    packet, whole = image.tobytes(), core.trial(image)

    def answer(pixels):
        return core.trial(np.frombuffer(pixels, np.uint8).reshape(image.shape)).expected.data.tobytes()

    def status():
        irq, flags = host.wait(10), host.read("STATUS")
        assert irq == bool(flags & ~DONE)
        host.write("STATUS", flags)
        assert not host.wait(2)
        return flags

    host.write("IRQ_ENABLE", 0xFF & ~DONE)
    for width in (0, 17):
        host.write("WIDTH", width)
        host.send(packet)
        host.wait(100)
        assert status() == BAD_SIZE
        set_ports(host, whole)
    for sent, keep, taken, flags in (
        (packet[:50], None, packet[:50].ljust(88, b"\0"), SHORT),
        (packet + bytes(9), None, packet, LONG),
        (packet + bytes(4), [1] * 88 + [0] * 4, packet, 0),  # The last word has no bytes.
        (packet, [1] * 41 + [0] + [1] * 46, packet[:41] + b"\0" + packet[42:], BAD_KEEP),
        (packet, None, packet, 0),
    ):
        host.send(sent, keep)
        assert (host.receive(), status()) == (answer(taken), DONE | flags)
    assert [host.read(name) for name in ("PACKETS_IN", "PACKETS_OUT", "ERRORS")] == [7, 5, 5]

    host.sink.clear_pause_generator()
    host.sink.pause = True
    host.send(packet[:4])
    host.wait(200)
    host.write("CONTROL", 1)
    host.sink.pause = False
    host.send(packet)
    assert host.receive() == answer(packet)

    host.write(host.offsets["WIDTH"] + 1, 0xAB, size=1)
    host.write(0x100 + host.offsets["WIDTH"], 5)
    host.write("PACKETS_OUT", 99)
    assert [host.read(each) for each in ("WIDTH", 0x100, "PACKETS_OUT", "CONTROL")] == [0xAB0B, 0, 6, 0]


def test_faults_are_reported_and_do_not_reach_the_next_packet(tmp_path):
    core = FastCore(max_width=16)
    system_bench.run(core, 32, tmp_path, faults, core)


class Invert(Pipeline):
    """Inverts words. A packet whose last word is odd is joined to the next, and one of zeros is an error."""

    def compute(self, stages, word, result):
        stages.m.d.comb += [result.data.eq(~word.data), result.last.eq(word.last & ~word.data[0])]
        stages.m.d.comb += self.frame_error.eq(stages.valid & (word.data == 0))
        return stages.valid


@dataclass(frozen=True, kw_only=True)
class InvertCore(hw.Core):
    name = "invert"
    takes_packets = True

    def create(self):
        return Invert(streams.beat(64), streams.beat(64), frame_error=Out(1))

    def examples(self):
        words = np.full((1, 1, 8), 2, np.uint8)
        return [hw.Trial(hw.Beats.frame(words), hw.Beats.frame(~words))]


def packets(host):
    odd, even = noise(30, 8) | 1, noise(17, 8) & 254
    for packet in (odd, odd[:1], even, even[:1]):
        host.send(packet.tobytes())
    assert host.receive() == (~np.vstack([odd, odd[:1], even])).tobytes()
    assert host.receive() == (~even[:1]).tobytes()
    host.wait(5)
    assert [host.read(name) for name in ("STATUS", "PACKETS_IN", "PACKETS_OUT")] == [DONE, 4, 2]
    host.send(bytes(3))
    assert host.receive() == b"\xff" * 8
    assert host.read("STATUS") == DONE | FRAME_ERROR | SHORT


@pytest.mark.parametrize("bits", [32, 64])
def test_the_packets_of_a_packet_core_pass_as_they_are(bits, tmp_path):
    system_bench.run(InvertCore(), bits, tmp_path, packets)


def wrong(host):
    assert host.read("PACKETS_IN") == 1


def test_the_bench_fails_when_a_scenario_does(tmp_path):
    with pytest.raises((AssertionError, SystemExit)):
        system_bench.run(InvertCore(), 64, tmp_path, wrong)


@needs_verilator
@pytest.mark.parametrize("name", CORES)
def test_plain_lint_passes(name, tmp_path):
    design, *_, wrapper, _ = hw.export(CORES[name].kind(), tmp_path, system=32)
    assert lint(design, wrapper) == ""


@needs_compiler
def test_the_header_compiles_and_has_the_map(tmp_path):
    header = hw.export(PeaksCore(), tmp_path, module="tags", system=64)[-1]
    claims = [f"TAGS_{each.name} == {each.offset}" for each in hw.registers(PeaksCore())]
    claims += ["TAGS_STATUS_BAD_SIZE == 16", "TAGS_WORD_BYTES_IN == 32", "TAGS_STREAM_BYTES == 8"]
    source = f'#include "{header.name}"\nstatic_assert({" && ".join(claims)}, "");'
    done = subprocess.run(["c++", "-fsyntax-only", "-xc++", "-"], input=source, text=True, cwd=tmp_path)
    assert done.returncode == 0


@needs_compiler
def test_headers_say_what_registers_and_commands_mean(tmp_path):
    text = hw.export(MusicCore(sensors=2, samples=8, points=8, region=2), tmp_path, system=64)[-1].read_text()
    assert "float32" in text and re.search("MUSIC_FIRST_TAG +10u", text)
    header = hw.export(OrbCore(max_width=96, max_height=96), tmp_path, module="orb", system=64)[-1]
    claims = "ORB_OPERATION_DETECT == 2 && ORB_REPLY_WRONG_TABLE == 3 && ORB_HEADER_HEIGHT_SHIFT == 32"
    source = f'#include "{header.name}"\nstatic_assert({claims}, "");'
    subprocess.run(["c++", "-fsyntax-only", "-xc++", "-"], input=source, text=True, cwd=tmp_path, check=True)
    assert "AXI DMA has 14" in " ".join(header.read_text().replace(" * ", " ").split())


def test_the_command_puts_the_map_in_the_datasheet(senseline, tmp_path):
    assert senseline("hw", "export", "peaks", "--system", 64, "--datasheet", "md", "-o", "rtl").status == 0
    sheet = (tmp_path / "rtl" / "senseline_peaks.md").read_text()
    assert re.search(r"`0x40` *\| *`THRESHOLD` *\| *read and write", sheet)
    again = senseline("hw", "export", "peaks", "--datasheet", "none", "-o", "rtl")
    assert "senseline_peaks_system.v was not rewritten" in " ".join(again.err.split())


def test_the_report_can_include_the_wrapper():
    assert hw.report(InvertCore(), system=32).ff > hw.report(InvertCore()).ff + 200


@pytest.mark.parametrize("bits", [0, 16, True, "64"])
def test_other_widths_are_refused(bits, tmp_path):
    with pytest.raises(ValueError, match="32, 64, 128 or 256 bits"):
        hw.export(PeaksCore(), tmp_path, system=bits)
    assert not list(tmp_path.iterdir())
