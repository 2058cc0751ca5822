"""The ``conv`` core: framer, padder, windows, slicer, and the multipliers."""

from functools import partial
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.conv.rtl.parameters import LayerCore
from senseline.conv.rtl.requantize import factors, requantize
from senseline.conv.rtl.windows import Slicer, Windows
from senseline.hw.blocks import streams
from senseline.hw.blocks.framer import Framer
from senseline.hw.blocks.padder import Padder
from senseline.hw.blocks.pipeline import Pipeline
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.sums import Term, add_up


def _look_up(stages: Stages, name: str, rows: list[list[int]], address: Value) -> list[Value]:
    """Return the row at `address` of a constant table, which arrives two clocks later."""
    shape = Shape.cast(range(min(0, *map(min, rows)), max(1, *map(max, rows)) + 1))
    row = data.ArrayLayout(shape, len(rows[0]))
    stages.m.submodules[f"rom_{name}"] = rom = memory.Memory(shape=row, depth=max(len(rows), 2), init=rows)
    port = rom.read_port()
    stages.m.d.comb += port.addr.eq(address)
    stages.register()
    return list(row(stages.register(**{name: port.data.as_value()})[0]))


class Products(Pipeline):
    """Multiplies slices of a window by some filters' weights, and gathers an output pixel.

    Each filter has a multiplier for each tap of a slice, a tree of adders and a total, which starts from the
    bias. After a window's last slice the totals are complete, and the next filters take their turn. Filters
    of different groups each have their own part of a slice.

    Members
    -------
    i : In(stream)
        Slices of windows, each with the taps for one clock.
    o : Out(stream)
        Output pixels.

    Steps
    -----
    1. Look up the weights: the ROM has a row for each step.
    2. Multiply and add: in a tree for each filter, onto its total.
    3. Last slice? If not, go to step 1.
    4. Requantise the totals.
    5. Last round? If not, go to step 1.
    6. Send the pixel.

    Notes
    -----
    The taps are unsigned, as a signed input is moved up by 128. The zero point's term is folded into the
    bias.
    """

    def __init__(self, core: LayerCore, sliced: data.Layout, bits: int) -> None:
        self._core, self._bits = core, bits
        super().__init__(sliced, streams.beat(bits * core.layer.outputs))

    def _sums(self, stages: Stages, word: Any) -> list[Value]:
        """Return each filter's sum over one slice."""
        (filters, taps), layer = self._core.folding, self._core.layer
        dense = layer.weights.transpose(0, 2, 3, 1).reshape(layer.outputs, -1)
        dense = np.pad(dense, ((0, 0), (0, -dense.shape[1] % taps)))
        steps = (
            dense.reshape(-1, filters, dense.shape[1] // taps, taps)
            .transpose(0, 2, 1, 3)
            .reshape(-1, filters * taps)
        )
        pixels = stages.keep(word.taps.as_value(), "taps")
        weights = _look_up(stages, "weights", steps.tolist(), word.step)
        sliced = [tap ^ 128 if self._core.signed else tap for tap in word.taps.shape()(pixels())]
        groups = [sliced[first :: len(sliced) // taps] for first in range(len(sliced) // taps)]
        values = [value for index in range(filters) for value in groups[index * len(groups) // filters]]
        [products] = stages.register(
            product=[value * weight for value, weight in zip(values, weights, strict=True)]
        )
        lows, highs = (
            (255 * steps.min(axis=0).clip(max=0)).tolist(),
            (255 * steps.max(axis=0).clip(min=1)).tolist(),
        )
        terms = list(map(Term, products, lows, highs))
        return [
            term.value
            for term in add_up(stages, [terms[first : first + taps] for first in range(0, len(terms), taps)])
        ]

    def compute(self, stages: Stages, word: Any, result: Any) -> Value:
        m, core, layer, filters = stages.m, self._core, self._core.layer, self._core.folding[0]
        low, high = layer.bounds(core.dtype)
        tag = stages.keep([word.open, word.round], "tag")
        ending, closing = (
            stages.keep([word.final, word.first, word.last], "ending"),
            stages.keep(word.close, "close"),
        )
        bias = layer.folded_bias(128 * core.signed)
        sums, biases = stages.side_by_side(
            partial(self._sums, word=word),
            partial(_look_up, name="bias", rows=bias.reshape(-1, filters).tolist(), address=word.round),
        )

        # A total may wrap on the way. The true one fits, so it comes out right.
        opens, round_ = tag()
        totals = [Signal(range(min(low, -1), max(high, 1) + 1), name="total", reset_less=True) for _ in sums]
        with m.If(stages.valid):
            m.d.sync += [
                total.eq(Mux(opens, start, total) + part)
                for total, start, part in zip(totals, biases, sums, strict=True)
            ]
        [round_] = stages.register(round=round_)

        outputs = totals
        if layer.requantize:
            scales, shift = factors(layer.requantize, layer.outputs, max(-low, high))
            later = stages.keep(totals, "total")
            rows = [scales[first : first + filters] for first in range(0, layer.outputs, filters)]
            chosen = _look_up(stages, "scales", rows, round_)
            rounding = partial(requantize, shift=shift, result=layer.requantize)
            outputs = stages.side_by_side(
                *(partial(rounding, total=t, factor=f) for t, f in zip(later(), chosen, strict=True))
            )

        gathered = Signal(self._bits * layer.outputs, reset_less=True)
        fresh = Signal(data.ArrayLayout(self._bits, filters))
        m.d.comb += [fresh[index].eq(value) for index, value in enumerate(outputs)]
        with m.If(stages.valid & closing()):
            m.d.sync += gathered.eq(Cat(gathered, fresh)[-len(gathered) :])
        stages.register()
        final, first, last = ending()
        m.d.comb += result.eq(Cat(gathered, first, last))
        return stages.valid & final


class Layer(wiring.Component):
    """The convolution core's streams: one layer, on frames of a fixed size.

    Line buffers turn the stream of pixels into a window for each output pixel. The window is held while the
    multipliers work through it, a few taps of a few filters in each clock, with weights from a ROM. So the
    number of multipliers trades area for time, and never changes a result.

    Members
    -------
    i : In(stream)
        A pixel, with channel 0 in the low byte.
    o : Out(stream)
        An output pixel, with channel 0 lowest and as many bytes to a channel as the layer's result has.
    frame_error : Out(1)
        High for a clock for each word that does not fit the frame.

    Steps
    -----
    1. Framer: gives each pixel its place.
    2. Padder: adds the border.
    3. Windows: gathers each output pixel's window.
    4. Slicer: feeds it to the multipliers, a part at a time.
    5. Products: sums, requantises, and gathers the channels.

    Notes
    -----
    The input waits while the multipliers work, and either side may stall at any time. A frame that is cut
    short is completed with the zero point.

    The core takes the fastest split of filters and taps that its multipliers allow. The input side needs a
    clock for each padded pixel, which sets the pace once there are very many.
    """

    def __init__(self, core: LayerCore) -> None:
        self._core, self._bits = core, 8 * core.layer.output_type(core.dtype).itemsize
        self._pixel = data.ArrayLayout(8 * core.layer.inputs, 1)
        result = streams.beat(
            self._bits * core.layer.outputs, f"{core.layer.outputs} × {core.layer.output_type(core.dtype)}"
        )
        ports = {
            "i": In(stream.Signature(streams.beat(self._pixel, f"{core.layer.inputs} × {core.dtype}"))),
            "o": Out(stream.Signature(result)),
        }
        super().__init__({**ports, "frame_error": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, core, layer = Module(), self._core, self._core.layer
        fill = int.from_bytes(bytes([layer.input_zero_point % 256] * layer.inputs))
        m.submodules.framer = framer = Framer(self._pixel, core.size[1], setting=0)
        m.d.comb += [
            framer.height.eq(core.size[0]),
            framer.width.eq(core.size[1]),
            self.frame_error.eq(framer.error),
        ]
        m.d.comb += [
            framer.i.payload.eq(self.i.payload.as_value()),
            framer.i.valid.eq(self.i.valid),
        ]
        m.d.comb += self.i.ready.eq(framer.i.ready)

        padder = Padder(framer.o.payload.shape(), core.size, layer.sliding.padding, fill)
        windows = Windows(padder.o.payload.shape(), core)
        slicer = Slicer(windows.o.payload.shape(), core)
        products = Products(core, slicer.o.payload.shape(), self._bits)
        source = framer.o
        chain: dict[str, Any] = {
            "padder": padder,
            "windows": windows,
            "slicer": slicer,
            "products": products,
        }
        source = streams.chain(m, source, **chain)
        wiring.connect(m, source, wiring.flipped(self.o))
        return m
