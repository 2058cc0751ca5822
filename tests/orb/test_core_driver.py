"""The orb core's driver, on transports that answer from the core's model."""

from collections import deque

import numpy as np
import pytest
from support import noise, photo

from senseline import orb
from senseline.orb.rtl import Driver
from senseline.orb.rtl.extractor.model import Model

IMAGE, SETTINGS = photo(150, 203), {"n_features": 80, "n_levels": 4}


class Queue:
    """Runs a command only when its reply is asked for, and passes that reply through `spoil`."""

    def __init__(self, lanes, spoil=lambda number, reply: reply):
        self.pixels_per_clock, self._model, self._spoil = lanes, Model(lanes), spoil
        self.queued, self.depths, self.resets = deque(), [], 0

    def send(self, head, pixels, reply):
        self.queued.append((head, pixels, reply))

    def receive(self):
        self.depths.append(len(self.queued))
        head, pixels, reply = self.queued.popleft()
        answer = self._spoil(len(self.depths) - 1, self._model.exchange(head, pixels, len(reply)).copy())
        reply[: len(answer)] = answer[: len(reply)]
        return len(answer)

    def reset(self):
        self.queued.clear()
        self.resets += 1


def extract(transport):
    return Driver(transport, orb.Parameters(**SETTINGS))(IMAGE)


@pytest.mark.parametrize("lanes", [4, 8])
def test_commands_are_queued_ahead(lanes):
    assert extract(queue := Queue(lanes)) == orb.extract(IMAGE, **SETTINGS)
    assert max(queue.depths) <= 4 and queue.depths.count(1) <= 3 and not queue.resets


def lost(reply):
    raise OSError("no reply")


SPOILERS = {
    "lost": lost,
    "empty": lambda reply: reply[:0],
    "ragged": lambda reply: reply[:-3],
    "no status": lambda reply: reply[:-8],
    "overlong": lambda reply: np.zeros(10**6, np.uint8),
    "noise": lambda reply: np.r_[noise(1, len(reply) + 8).ravel(), reply[-8:]],
}


@pytest.mark.parametrize("lanes", [4, 8])
@pytest.mark.parametrize("fault", SPOILERS)
def test_any_one_bad_reply_costs_a_second_try(lanes, fault):
    extract(clean := Queue(lanes))
    for bad in range(len(clean.depths)):
        queue = Queue(
            lanes, lambda number, reply, bad=bad: SPOILERS[fault](reply) if number == bad else reply
        )
        assert (extract(queue), queue.resets) == (orb.extract(IMAGE, **SETTINGS), 1)


def test_a_core_that_always_fails_is_reported_with_nothing_left_queued():
    with pytest.raises(OSError, match="does the DMA engine split long packets"):
        extract(queue := Queue(4, lambda *_: np.array([1], "<u8").view(np.uint8)))
    assert (queue.resets, len(queue.queued)) == (2, 0)


def test_a_dma_engine_that_is_too_short_is_refused_before_anything_is_sent():
    queue = Queue(8)
    queue.most_packet_bytes = 16_383
    with pytest.raises(ValueError, match="carries 16,383; give the DMA engine a length register of 16 bits"):
        extract(queue)
    assert not queue.depths and not queue.queued


def test_a_transport_may_itself_extract():
    def busy(number, reply):
        orb.extract(photo(300 + number, 400), threads=1)
        return Driver(Model())(noise(70, 80)) and reply

    assert extract(queue := Queue(8, busy)) == orb.extract(IMAGE, **SETTINGS) and not queue.resets


def test_rows_are_padded_with_zeros_whatever_came_before():
    Driver(Model(), orb.Parameters(**SETTINGS))(np.full((150, 208), 255, np.uint8))
    Driver(model := Model(), orb.Parameters(**SETTINGS))(IMAGE)
    sent = model.trial().stimulus
    first = sent[np.flatnonzero(sent.last)[0] + 1 :].data[: 150 * 26].reshape(150, 208)
    np.testing.assert_array_equal(first, np.pad(IMAGE, ((0, 0), (0, 5))))
