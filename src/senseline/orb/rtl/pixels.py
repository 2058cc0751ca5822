"""What the cores that take grey frames share: their input, and square patches of it."""

from typing import Any

from amaranth.hdl import Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from senseline.hw.blocks import streams
from senseline.hw.blocks.framer import SIZE_BITS, Framer
from senseline.hw.blocks.stages import Stages
from senseline.hw.blocks.window import line_buffer, window
from senseline.orb.rtl.parameters import RingCore


class PixelsIn(wiring.Component):
    """The ports and the framer of a core that takes grey frames.

    Members
    -------
    i : In(stream)
        Pixels, the leftmost in the low byte. Each line starts a new word.
    width : In
        Pixels in a line, from 1 to `max_width`. It is read along with a frame's first word.
    height : In
        Lines in the frame, from 1 to 65,535. It is read along with a frame's first word.
    threshold : In
        The least score of a corner. It is read along with a frame's first word.
    frame_error : Out(1)
        Pulses when the input does not match the frame's size.
    """

    def __init__(self, core: RingCore, result: data.Layout) -> None:
        self.core = core
        self._pixels = data.ArrayLayout(8, core.pixels_per_clock)
        super().__init__(
            {
                "i": In(stream.Signature(streams.beat(self._pixels))),
                "o": Out(stream.Signature(streams.beat(result))),
                "width": In(SIZE_BITS),
                "height": In(SIZE_BITS),
                "threshold": In(8),
                "frame_error": Out(1),
            }
        )

    def framed(self, m: Module) -> Any:
        """Add a framer to `m`, and return its stream of words, which have the threshold as `setting`."""
        m.submodules.framer = framer = Framer(self._pixels, self.core.max_width, setting=8)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        m.d.comb += [framer.width.eq(self.width), framer.height.eq(self.height)]
        m.d.comb += [framer.setting.eq(self.threshold), self.frame_error.eq(framer.error)]
        return framer.o


def patches(stages: Stages, lanes: list[Value], x: Value, size: int, core: RingCore) -> list[Any]:
    """Return, for each lane, the square of `size` columns whose bottom right pixel is that lane's."""
    narrowest = -(-core.window // len(lanes))  # Narrower frames hold no corner.
    columns = line_buffer(stages, lanes, x, rows=size, max_words=core.max_words, min_words=narrowest)
    columns = window(stages, columns, len(lanes) + size - 1)
    return [columns[lane : lane + size] for lane in range(len(lanes))]
