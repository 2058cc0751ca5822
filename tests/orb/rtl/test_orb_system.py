"""The driver on the wrapped orb core, with cocotbext-axi as its DMA engine."""

import skimage.data
import system_bench

from senseline import orb
from senseline.orb.rtl import Driver, OrbCore

SETTINGS = {"n_features": 6, "n_levels": 2}


class Dma:
    def __init__(self, host):
        self.host = host

    def exchange(self, head, pixels, most_reply_bytes):
        self.host.send(head.tobytes())
        self.host.send(pixels.tobytes())
        reply = self.host.receive()
        assert len(reply) == self.host.read("BYTES_OUT") <= most_reply_bytes
        return reply


def extraction(host, image, expected):
    assert Driver(Dma(host), orb.Parameters(**SETTINGS))(image) == expected
    assert (host.read("PACKETS_OUT"), host.read("ERRORS")) == (5, 0)


def test_a_photographs_features_come_through_with_random_pauses(tmp_path):
    image = skimage.data.camera()[120:202, 230:315].copy()
    expected = orb.extract(image, **SETTINGS)
    assert set(expected.octave) == {0, 1}
    system_bench.run(OrbCore(max_width=128, max_height=128), 32, tmp_path, extraction, image, expected)
