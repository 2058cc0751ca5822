"""The checksums in FFV1 video (RFC 9043). FFmpeg only logs one that fails, and hands over a patched frame."""

import zlib

#: A slice ends with its size in three bytes, and if it has a checksum, with a status and the parity too.
_SIZE_BYTES, _FOOTER_BYTES = 3, 8
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_ONES = 0xFFFFFFFF
#: What the CRC starts from, and must come back to, with its bits reversed. The second is version 4's.
_STARTS = 0, int(f"{0x79408C7A:032b}"[::-1], 2)


def _is_chain(packet: bytes, footer: int) -> bool:
    """Return whether the slices' sizes, read from footers of this length, lead back to the packet's start."""
    end = len(packet)
    while end > footer and (size := int.from_bytes(packet[end - footer : end - footer + _SIZE_BYTES])):
        end -= size + footer
    return end == 0


def is_damaged(packet: bytes) -> bool:
    """Return whether a packet of version 3 or later fails a checksum, or its slices do not add up."""
    if not _is_chain(packet, _FOOTER_BYTES):
        return not _is_chain(packet, _SIZE_BYTES)
    # Each slice brings the CRC back to its start, so one pass checks all. zlib takes the bits in reverse.
    reflected = packet.translate(_REVERSED)
    return all(zlib.crc32(reflected, start ^ _ONES) ^ _ONES != start for start in _STARTS)
