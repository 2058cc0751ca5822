"""``senseline places``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from senseline import io, orb
from senseline._base.ownership import Guard
from senseline._base.wording import count
from senseline.cli import options
from senseline.cli.console import Inputs, printable, progress_bar, report, warn, working
from senseline.cli.extractor import extractor_options
from senseline.cli.signatures import with_groups
from senseline.orb.places.loops import REVISITS
from senseline.pictures import saving


@with_groups(settings=extractor_options, depth=options.depth)
def command(
    settings: dict[str, Any],
    sequence: Annotated[
        Path, Argument(help="A folder, a video, a data set's sequence or a bag.", readable=False)
    ],
    depth: dict[str, Any],
    vocabulary: Annotated[
        Path | None,
        Option(help="A DBoW2 file, such as ORBvoc.txt.", metavar="FILE", show_default="trained on the input"),
    ] = None,
    gap: Annotated[int, Option(min=1, help="The fewest frames between a visit and a revisit.")] = 5,
    least_matches: Annotated[int, Option(min=1, help="How many matches must fit one geometry.")] = 30,
    mask: options.Mask = None,
    topic: options.Topic = None,
    output: Annotated[Path | None, options.output("Save the revisits as CSV.")] = None,
    plot: options.Plot = None,
    force: options.Force = False,
    backend: options.HostBackend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """List loop closures: the frames of a sequence that show a place which was seen before."""
    extractor = orb.Extractor(**settings, backend=backend, threads=threads)
    shots, inputs = (
        io.shots(sequence, topic=topic, leave_out=[mask], **depth),
        Inputs(io.list_inputs([sequence], [mask])),
    )
    guard = Guard([*inputs.listing.parts(), vocabulary, mask], force)
    saving.check(plot, guard)
    guard.check(REVISITS, output, suffix=".csv")
    allowed = options.allowed_by(mask)
    words = vocabulary and orb.Vocabulary.load(vocabulary, backend=backend, threads=threads)
    if words:
        words.require_l1()
    with orb.Journey(gap, least_matches, backend=backend, threads=threads) as journey:
        with progress_bar() as bar:
            try:
                journey.read(
                    bar.track(shots, description="Extracting"), extractor, allowed, on_error=inputs.fail
                )
            except ValueError as error:  # A video or a bag that is cut off has frames before the damage.
                if not len(journey):
                    raise
                inputs.fail(sequence, error)
        with working("Finding places"):
            found = list(journey.revisits(words or journey.vocabulary()))
    if len(journey) > gap and not journey.left_behind:
        warn("the camera never leaves its first view; if a moving caption travels with it, give --mask")
    rows = [journey.describe(each) for each in found]
    lines = [f"{'frame':>7} {'earlier':>8} {'score':>6} {'matches':>8}"] if rows and not output else []
    lines += [
        f"{each.frame:7} {each.earlier:8} {each.score:6.3f} {each.matches:8}" for each in found if not output
    ]
    lines.append(f"{count(len(found), 'revisit')} in {count(len(journey), 'frame')}")
    if output:
        journey.save(output, found)
        lines.append(f"Saved to {output}")
    if plot:
        from senseline.pictures import orb as pictures

        saving.save(
            pictures.revisits(found, journey.scores, len(journey), printable(sequence.resolve().name)), plot
        )
        lines.append(f"Picture in {plot}")
    document = {"frames": len(journey), "revisits": rows, "errors": inputs.errors}
    report(as_json, document | {"output": output, "plot": plot}, lines)
