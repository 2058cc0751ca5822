"""Interleaved samples of the types that SigMF names, such as ``ci16_le`` for complex 16-bit integers."""

import re

import numpy as np

_NAME = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(_le|_be)?")


class Datatype:
    """A type of sample, little-endian unless it says otherwise, and the channels that take turns."""

    def __init__(self, name: str, channels: int) -> None:
        if not (found := _NAME.fullmatch(str(name))):
            raise ValueError(
                f"{name!r} is an unknown core:datatype; examples are cf32_le, ci16_le, cu8 and ri16_le"
            )
        self.is_complex, self.channels = found[1] == "c", channels
        self.component = np.dtype(f"{'>' if found[3] == '_be' else '<'}{found[2][0]}{int(found[2][1:]) // 8}")
        #: The bytes in one sample of all the channels.
        self.size = self.component.itemsize * (1 + self.is_complex) * channels

    def decode(self, data: bytes | memoryview) -> np.ndarray:
        """Return (channels, samples) floats. Integers are scaled to run from -1 to 1."""
        kind, half = self.component.kind, 2 ** (8 * self.component.itemsize - 1)
        values = np.frombuffer(data, self.component).astype(
            float if self.component.itemsize == 8 else np.float32
        )
        if kind != "f":
            values -= half * (kind == "u")
            values /= half
        if self.is_complex:
            values = values.view(np.result_type(values, np.complex64))
        return values.reshape(-1, self.channels).T
