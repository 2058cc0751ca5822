"""The record that tells compiled code about a plan."""

from senseline.simd import Record


class Setup(Record):
    """The numbers of a `Plan` and its grid, with the sizes of their tables."""

    sensors: int
    size: int
    max_sources: int
    counting: int
    fitting: int
    overflow: int
    removes_offset: int
    sums: int  # A covariance's tiles have this many real sums.
    terms: int  # This many sums go into each entry.
    rows: int
    columns: int
    pitch: int
    closed: int
    wavelengths: int
    table_size: int
    gate: float
    floor: float
    beacon_misfit: float
    lone_gate: float
    start: float  # This is the first azimuth.
    # These bound the search in azimuth and then in elevation, each with its longest step.
    left: float
    right: float
    across: float
    bottom: float
    top: float
    up: float
