"""The host's side of the ``orb`` core: it queues commands, runs the quadtree, and assembles the features."""

from collections import deque
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from senseline.orb.common import checks
from senseline.orb.common.arrays import FeatureArrays, join
from senseline.orb.common.commands import FAST, SMALL, Operation, Status
from senseline.orb.common.parameters import Parameters
from senseline.orb.features.result import Features
from senseline.orb.interface import HOSTING, HostedFrame

_FAULTS: dict[int, str] = {
    Status.WRONG_LENGTH: "a packet had the wrong length; does the DMA engine split long packets?",
    Status.WRONG_HEADER: "it refused the header; is the image too large, or pixels_per_clock wrong?",
    Status.WRONG_TABLE: "it refused the table",
}


class Transport(Protocol):
    """Whatever carries packets to the core and back, a command at a time, such as a simulator.

    It may have the attributes and the `reset` of a `QueueingTransport` too.
    """

    def exchange(self, head: np.ndarray, pixels: np.ndarray, most_reply_bytes: int) -> bytes | np.ndarray:
        """Be ready to receive, send the two arrays' bytes as a packet each, and return the reply's bytes.

        The arrays are the driver's own memory, which later commands overwrite.
        """


class QueueingTransport(Protocol):
    """A transport that takes up to four commands ahead, so that the core need not wait for the host.

    It may have two attributes. ``pixels_per_clock`` is the core's, and by default 4. ``most_packet_bytes`` is
    the longest packet that it can carry whole, and by default there is no limit.
    """

    def send(self, head: np.ndarray, pixels: np.ndarray, reply: np.ndarray) -> None:
        """Queue the first two arrays as a packet each, and `reply` to receive one. Return at once."""

    def receive(self) -> int:
        """Wait for the oldest command's reply, and return its length. Raise `OSError` if none comes."""

    def reset(self) -> None:
        """Drop all that is queued, and reset the core."""


class _OneByOne:
    """Makes a plain transport look as if it queued."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._lengths: deque[int] = deque()

    def send(self, head: np.ndarray, pixels: np.ndarray, reply: np.ndarray) -> None:
        received = np.frombuffer(self._transport.exchange(head, pixels, len(reply)), np.uint8)
        reply[: len(received)] = received[: len(reply)]
        self._lengths.append(len(received))

    def receive(self) -> int:
        return self._lengths.popleft()

    def reset(self) -> None:
        self._lengths.clear()
        if hasattr(self._transport, "reset"):
            self._transport.reset()


def _run(frame: HostedFrame, queue: QueueingTransport) -> None:
    """Take a frame that has begun to its end. If anything goes wrong, leave nothing queued."""
    operations: deque[int] = deque()
    try:
        while True:
            while command := frame.next_command():
                operations.append(command.head[0, 0])
                queue.send(*command)
            if frame.is_finished:
                return
            if frame.is_damaged:
                raise OSError("the orb core failed to detect: its reply is damaged")
            operation = operations.popleft()
            if status := frame.take_reply(queue.receive()):
                fault = _FAULTS.get(status, "its reply is cut short or damaged")
                raise OSError(f"the orb core failed to {Operation(operation).name.lower()}: {fault}")
    except BaseException:
        queue.reset()
        raise


class Driver:
    """Extracts ORB-SLAM3's features with the ``orb`` core, exactly as `orb.Extractor` does.

    If a frame fails, as when a packet is lost, it resets the transport and tries that frame once more.

    Parameters
    ----------
    transport
        The way to the core.
    parameters
        The extractor's settings; by default, ORB-SLAM3's usual ones.

    Examples
    --------
    >>> from senseline import io, orb
    >>> from senseline.orb.rtl import Driver, OrbCore, Simulator
    >>> image = io.read_image("left.png")
    >>> Driver(Simulator(OrbCore()))(image) == orb.extract(image)
    True
    """

    def __init__(
        self, transport: Transport | QueueingTransport, parameters: Parameters | None = None
    ) -> None:
        self.transport, self.parameters = transport, parameters or Parameters()

    def __call__(self, image: ArrayLike, mask: ArrayLike | None = None) -> Features:
        """Return the features of a (height, width) uint8 image, within any `mask`.

        Raises
        ------
        TypeError, ValueError
            As for `orb.Extractor`, or if the image needs longer packets than the transport carries.
        OSError
            If the core or the transport fails twice.
        """
        pixels = checks.image(image)
        allowed = None if mask is None else checks.mask(mask, pixels.shape, "cpu")
        return Features(*self.arrays(pixels, allowed), self.parameters)

    def arrays(self, image: np.ndarray, mask: np.ndarray | None) -> FeatureArrays:
        """Return the arrays of the features of an image and a mask that have been checked."""
        transport: Any = self.transport
        if (lanes := getattr(transport, "pixels_per_clock", SMALL)) not in (SMALL, FAST):
            raise ValueError(f"a transport's pixels_per_clock must be {SMALL} or {FAST}, not {lanes!r}")
        if (frame := HOSTING.on("cpu").host_frame(image, mask, self.parameters, int(lanes))) is None:
            return join([])
        longest = frame.longest_packet
        if longest > (most := getattr(transport, "most_packet_bytes", longest)):
            raise ValueError(
                f"this image needs packets of {longest:,} bytes, and the transport carries {most:,}; give "
                f"the DMA engine a length register of {longest.bit_length()} bits or more"
            )
        if not frame.begin():
            raise ValueError("the orb core cannot shrink a level by so little; use a larger scale_factor")
        # A plain transport may have a `send` and a `receive` for its own use.
        queue = _OneByOne(transport) if hasattr(transport, "exchange") else transport
        with frame.reserved():
            try:
                _run(frame, queue)
            except OSError:
                frame.begin()
                _run(frame, queue)
        return frame.features()
