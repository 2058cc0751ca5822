"""``senseline stereo``."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from senseline import io, orb
from senseline._base.ownership import Guard
from senseline._base.wording import count
from senseline.cli import options
from senseline.cli.console import list_entry, printable, progress_bar, report, saved_to, tell, warn
from senseline.cli.extractor import extractor_options
from senseline.cli.signatures import optional, with_groups
from senseline.io.calibration import calibration_files
from senseline.pictures import saving

_LEAST_SHARE = 0.1  # A sound pair gives a depth to about 40% of its features.
_NAMED = 5  # This many of the frames that have no partner are named on the terminal.


def _place(shot: io.Shot) -> dict[str, Any]:
    return {"input": shot.path, "frame": shot.number, "time_ns": shot.time_ns}


@with_groups(settings=optional(extractor_options), depth=options.depth)
def command(
    settings: dict[str, Any],
    inputs: Annotated[
        list[Path],
        Argument(
            help="Left and right images, folders or videos; a EuRoC or KITTI sequence; or a bag.",
            readable=False,
        ),
    ],
    depth: dict[str, Any],
    calibration: Annotated[
        list[Path] | None,
        Option(
            help="The cameras' file or folder. Repeat it for left and right.",
            metavar="FILE",
            show_default="the recording's",
        ),
    ] = None,
    cameras: Annotated[
        tuple[int, int] | None,
        Option(help="The numbers of the two cameras, where there are more.", metavar="LEFT RIGHT"),
    ] = None,
    mask: Annotated[
        list[Path] | None,
        Option(
            help="An image that is black where no feature may lie. Repeat it for the right.", metavar="FILE"
        ),
    ] = None,
    topic: options.Topics = None,
    output: Annotated[Path | None, options.output("A folder, or for one pair an .npz file.", "OUT")] = None,
    plot: options.Plot = None,
    force: options.Force = False,
    backend: options.HostBackend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find the depths of ORB features from a stereo camera. --plot draws the first pair."""
    if len(mask := mask or []) > 2:
        raise ValueError("give --mask once for both cameras, or once for each")
    recording = io.open_stereo(inputs, topics=topic or (), cameras=cameras, leave_out=mask, **depth)
    rig = io.calibration_of(recording, *calibration or ())
    guard = Guard(
        [*recording.files, *calibration_files(*calibration or (), cameras=recording.cameras), *mask], force
    )
    allowed = list(map(options.allowed_by, mask)) or [None]
    saving.check(plot, guard)
    if output and plot and output.resolve().is_relative_to(plot.resolve()):
        raise ValueError(f"-o needs {plot} to be a folder, and --plot a picture; give them different names")
    destination = orb.PairDestination(output, recording, guard) if output else None
    first, totals, unpaired, errors = None, Counter[str](), list[dict[str, Any]](), list[dict[str, Any]]()

    def warn_of_earlier_depths() -> None:
        if destination and destination.earlier and first:
            others, example = count(len(destination.earlier), "result"), min(destination.earlier).name
            warn(f"because of the errors, {output} still holds {others} of an earlier run, such as {example}")

    with ExitStack() as stack:
        stack.push(lambda failure, *_: warn_of_earlier_depths() if failure else None)
        bar = stack.enter_context(progress_bar())
        pairs = orb.extract_pairs(
            recording, rig, (allowed[0], allowed[-1]), **settings, backend=backend, threads=threads
        )
        for pair in bar.track(pairs, recording.length, description=""):
            shot = pair.left or pair.right
            assert shot
            saved = destination and destination.save(pair)
            if pair.error:
                errors.append({"input": shot.path, "error": str(pair.error)})
                tell(f"error: {pair.error}")
            elif not pair.stereo:
                unpaired.append(_place(shot) | {"side": "left" if pair.left else "right"})
            else:
                first = first or pair
                counts = {"features": len(pair.stereo.left), "depths": int((pair.stereo.depth > 0).sum())}
                totals.update(counts, pairs=1)
                if as_json:
                    list_entry("results", _place(shot) | counts | {"output": saved})
    for each in unpaired[:_NAMED]:
        number = "" if each["frame"] is None else f"frame {each['frame']} of "
        warn(f"the {each['side']} camera's {number}{each['input']} has no partner")
    if not (first and first.left and first.images and first.stereo):
        advice = "; partners must be taken at the same time, or without times have the same name"
        raise ValueError("no pair of frames could be used" + advice * (not errors))
    if totals["depths"] < _LEAST_SHARE * totals["features"]:
        warn("few features have a depth; check that both cameras see the scene, and that it is not far away")
    if destination:
        destination.remove_stale(failed=[each["input"] for each in errors])
        warn_of_earlier_depths()
    depths, features = count(totals["depths"], "depth"), count(totals["features"], "feature")
    lines = [f"{depths} for {features} from {count(totals['pairs'], 'pair')}"]
    if unpaired:
        lines.append(f"{count(len(unpaired), 'frame')} had no partner")
    lines.append(saved_to(output, destination.replaced if destination else 0, force))
    if plot:
        from senseline.pictures import orb as pictures

        saving.save(pictures.depths(first.images[0], first.stereo, printable(first.left.path.name)), plot)
        lines.append(f"Picture in {plot}")
    camera = {name: getattr(rig.camera, name) for name in ("fx", "fy", "cx", "cy")} | {"bf": rig.bf}
    facts = {"camera": camera, "parameters": vars(first.stereo.left.parameters), "unpaired": unpaired}
    report(as_json, {**totals, **facts, "errors": errors, "output": output, "plot": plot}, lines)
