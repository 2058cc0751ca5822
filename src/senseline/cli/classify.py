"""``senseline classify``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from senseline import conv, io
from senseline.cli import options
from senseline.cli.console import Inputs, progress_bar, report, tell, warn
from senseline.cli.options import in_panel, numbers
from senseline.cli.signatures import with_groups

_PIXELS = "Preprocessing: (pixel / divide - mean) / std. By default it is recognised from the model"


@with_groups(depth=options.depth)
def command(
    model: Annotated[Path, Argument(help="A quantised .tflite or ONNX file.")],
    images: Annotated[list[Path], Argument(help="Images, and folders of them.", readable=False)],
    depth: dict[str, Any],
    top: Annotated[int, Option(min=1, help="How many classes to show.")] = 3,
    labels: Annotated[
        Path | None, Option(help="The classes' names: one on each line, or in JSON.", metavar="FILE")
    ] = None,
    shape: Annotated[
        str | None, Option(help="The input's shape, if the model leaves it open: 3,32,32.")
    ] = None,
    outputs: Annotated[
        str | None, Option(help="The tensor of scores, if it is not the first output.", metavar="NAME")
    ] = None,
    divide: Annotated[float | None, in_panel(_PIXELS, "255 for a model that takes 0 to 1.")] = None,
    mean: Annotated[
        str | None, in_panel(_PIXELS, "One number, or one for each of the model's channels.")
    ] = None,
    std: Annotated[
        str | None, in_panel(_PIXELS, "One number, or one for each of the model's channels.")
    ] = None,
    bgr: Annotated[bool, in_panel(_PIXELS, "The model takes blue first, as OpenCV has it.")] = False,
    fit: Annotated[
        Literal["stretch", "crop"], options.choice("Stretch an image to the model's size, or crop it.")
    ] = "stretch",
    backend: options.HostBackend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Print each image's top classes, with the model's scores as real numbers."""
    sizes, wanted = numbers("shape", shape, int), [outputs] if outputs else None
    network = conv.load(model, shape=sizes, outputs=wanted, backend=backend, threads=threads)
    given = {"divide": divide, "mean": numbers("mean", mean), "std": numbers("std", std)}
    scaling: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    names = io.read_labels(labels) if labels else None
    classifier = conv.Classifier(
        network, conv.Preprocessing(**scaling) if scaling else None, labels=names, bgr=bgr, fit=fit
    )
    if not scaling:
        tell(f"the model's range shows its input to be {classifier.preprocessing}")
    elif not classifier.is_plausible:
        warn("with these options, pixels do not suit the range that the model was calibrated for")

    found, results, lines = Inputs(io.list_inputs(images)), [], []
    with progress_bar() as bar:
        for file in bar.track(found.files, description=""):
            try:
                best = classifier(io.read_image(file, **depth, colour=classifier.channels == 3), top)
            except (OSError, ValueError) as error:
                found.fail(file, error)
                continue
            listed = [
                {"class": each.number, "label": each.label, "score": each.score, "real": each.real}
                for each in best
            ]
            results.append({"input": file, "top": listed})
            lines.append(f"{file}: " + ", ".join(f"{each.label} ({each.real:.4g})" for each in best))
    for line in found.summary():  # Standard output keeps to a line for each image.
        tell(line)
    report(
        as_json,
        {"results": results, "preprocessing": vars(classifier.preprocessing)} | found.document(),
        lines,
    )
