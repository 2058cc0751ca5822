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
    averages: int
    terms: int  # A point of the spectrum sums this many.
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
    slack: float  # Refining lowers the root of a minimum's depth by less than this.
    start: float  # The first azimuth.
    # These bound the search in azimuth and then in elevation, each with its longest step.
    left: float
    right: float
    across: float
    bottom: float
    top: float
    up: float
    # The `paths.Search`, with no blocks if there is none.
    points: int
    blocks: int
    slants: int
    step: float
    elevation: float
    low: float
    high: float
    margin: float
    # For the correction of frequency.
    band: float
    is_line: int
    broadside: float
    # A reported azimuth lies within `reach` of `middle`. That is negative if the grid goes all the way round.
    middle: float
    reach: float
    squelch: float
