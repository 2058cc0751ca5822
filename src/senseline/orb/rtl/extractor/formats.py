"""The ``orb`` core's commands, as its C header and its datasheet state them."""

from senseline.hw.handover import Constant, Field, Format, Handover
from senseline.orb.common.commands import (
    FAST,
    LEAST_CELL,
    MOST_KEYPOINTS,
    RECORD_LAG,
    WHOLE,
    Operation,
    Status,
)
from senseline.orb.common.constants import BORDER, CELL, MARGIN

_OPERATIONS = {
    Operation.RESIZE: "Its table has a tap for each padded column, then each row. It gives the next level.",
    Operation.DETECT: "Its table is one setting. It gives a record for each four pixels with a corner.",
    Operation.DESCRIBE: f"Its table has 1 to {MOST_KEYPOINTS:,} points. It gives a feature for each.",
    Operation.SEARCH: "Its table is a setting, then the taps. It gives records and the next level's rows.",
}
_STATUSES = {
    Status.DONE: "All went well.",
    Status.WRONG_LENGTH: "A packet was too short or too long. Missing pixels count as 0.",
    Status.WRONG_HEADER: "The header was refused, and nothing else is sent.",
    Status.WRONG_TABLE: "A field of the table is not as it is described, and nothing else is sent.",
}


def _halves(name: str, caption: str, **meanings: str) -> Format:
    fields = (Field(field, 16 * place, 16, text) for place, (field, text) in enumerate(meanings.items()))
    return Format(name, caption, tuple(fields))


_RECORD = _halves(
    "RECORD",
    "A record. They come in raster order.",
    X="The first of four columns: a multiple of 4.",
    Y="The row.",
)
_FEATURE = _halves(
    "FEATURE",
    "A feature's first word. Four more hold its descriptor, low byte first.",
    X="The keypoint's column.",
    Y="Its row.",
)
_FORMATS = (
    _halves(
        "HEADER",
        "A command's first word. Its table follows in the same packet, and the level's pixels in the next.",
        OPERATION="What to do.",
        WIDTH=f"The level's width, from {CELL + 2 * MARGIN} to the core's limit.",
        HEIGHT="Its height, likewise.",
        ENTRIES="The words in the table.",
    ),
    _halves(
        "TAP",
        "A tap, which describes the gap between one input pixel and the one before it.",
        WEIGHT=f"This pixel's weight in the output, out of {WHOLE}. The first pixel can only have all.",
        LANE="The output's index, modulo 8.",
        USED="1 if an output falls in this gap. It is 0 otherwise, and in the padding.",
    ),
    _halves(
        "SETTING",
        "A setting, which says how corners are found and where their cells end.",
        THRESHOLD="The least score, up to 255: the lower of the extractor's two thresholds.",
        CELL_WIDTH=f"A cell's width, from {LEAST_CELL} to 255.",
        CELL_HEIGHT="Its height, likewise.",
    ),
    _halves(
        "POINT",
        f"A point. It lies at least {BORDER} pixels inside the level.",
        X="Its column.",
        Y="Its row, which is not above that of the point before.",
    ),
    _RECORD._replace(
        fields=(
            *_RECORD.fields,
            Field("SCORES", 32, 32, "A byte for each column, the first lowest; 0 for no corner."),
        )
    ),
    _FEATURE._replace(
        fields=(*_FEATURE.fields, Field("ANGLE", 32, 32, "Its angle in degrees, as a float32's bits."))
    ),
)
_FORMULAS = (
    (
        "A level's width or height",
        "rint(side * (1 / s)) in float32, where s is the running product of the scale factor",
    ),
    ("A row's bytes", "stride = 8 * ceil(width / 8)"),
    (
        "A cell's width or height",
        f"ceil(a / floor(a / {CELL})), where a = side - {2 * MARGIN}. Cells start at {BORDER}.",
    ),
    (
        "Output i of t, from n pixels",
        "p = float32((i + 0.5) * (1 / (t / n)) - 0.5). It is tap floor(p) + 1, of weight "
        f"rint({WHOLE} * (p - floor(p))). If t = n, it is tap i, of weight {WHOLE}.",
    ),
    ("Bytes in reply to resize", "stride' * height' + 8, where ' marks the next level"),
    (
        "Bytes in reply to detect",
        f"at most 8 * (floor((width - {2 * BORDER}) / 4) + 2) * (height - {2 * BORDER}) + 8",
    ),
    ("Bytes in reply to describe", "40 * entries + 8"),
)
_SEARCH = (
    ("Bytes in reply to search", "those of detect, and (stride' + 8) * height' more"),
    (
        "Order in reply to search",
        f"The row that tap r finishes follows the records of rows up to r - {RECORD_LAG}. "
        "A word of 64 ones precedes it.",
    ),
)


def handover(lanes: int, max_width: int, max_height: int) -> Handover:
    """Return what the driver of a core of this form and size must know."""
    operations = {
        each: text for each, text in _OPERATIONS.items() if each != Operation.SEARCH or lanes == FAST
    }
    duties = (
        "Keep the levels, and choose among each one's corners with the quadtree. `senseline_orb_create_on` "
        "in the C library does that, and so does `orb.rtl.Driver` in Python.",
        "Carry every packet whole. 752x480 has packets of up to 900 kB, so a DMA engine's length register "
        f"needs 20 bits, and {(3 * max_width * max_height).bit_length()} at this core's limits. AMD's AXI "
        "DMA has 14 by default.",
        "Queue commands, and be ready for each reply before sending its command. A status ends each reply.",
    )
    constants = (
        Constant("PIXELS_PER_CLOCK", lanes, "What a transport must declare."),
        Constant("MAX_WIDTH", max_width, "The widest level."),
        Constant("MAX_HEIGHT", max_height, "The tallest level."),
        *(Constant(f"OPERATION_{each.name}", int(each), text) for each, text in operations.items()),
        *(Constant(f"REPLY_{each.name}", int(each), text) for each, text in _STATUSES.items()),
    )
    return Handover(duties, constants, _FORMATS, _FORMULAS + _SEARCH * (lanes == FAST))
