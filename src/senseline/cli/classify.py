"""``senseline classify``."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image, ImageOps

from senseline import conv, io
from senseline.cli import options
from senseline.cli.console import Failures, progress_bar, report
from senseline.cli.options import in_panel, numbers

_PREPROCESSING = "Preprocessing: (pixel / divide - mean) / std"


class Fit(StrEnum):
    """How an image gets the model's size."""

    stretch = "stretch"
    crop = "crop"


class _Preprocessing:
    """From an image file to one input of a model."""

    def __init__(self, model: conv.Model, divide: float, mean: str, std: str, bgr: bool, fit: Fit) -> None:
        shape, dtype = model.input.shape, model.input.dtype
        if len(shape) != 3 or not {shape[0], shape[2]} & {1, 3}:
            raise ValueError(f"the model's input, {shape}, is not an image of 1 or 3 channels")
        self._channels_last = shape[0] not in {1, 3} or (shape[0], shape[2]) == (1, 3)
        height, width, self._channels = shape if self._channels_last else (*shape[1:], shape[0])
        self._size, self._bgr, self._fit = (width, height), bgr, fit
        means, spreads = numbers("mean", mean, float), numbers("std", std, float)
        if not {len(means), len(spreads)} <= {1, self._channels}:
            raise ValueError(
                f"--mean and --std take one number, or one for each of {self._channels} channels"
            )
        with np.errstate(all="ignore"):
            values = (np.arange(256)[:, None] / divide - means) / spreads * np.ones(self._channels)
        if not (abs(values) < 1e38).all():
            raise ValueError("--divide, --mean and --std must be finite, and only the mean may be zero")
        if dtype.kind != "f":
            values, limits = np.rint(values), np.iinfo(dtype)
            if values.min() < limits.min or values.max() > limits.max:
                raise ValueError(
                    f"the model takes {dtype}, and pixels would run from {values.min():g} to "
                    f"{values.max():g}; say how it was trained, as with --mean 128"
                )
        self._table = values.astype(dtype)

    def __call__(self, path: Path, bits: int | None) -> np.ndarray:
        image = Image.fromarray(io.read_image(path, bits=bits, colour=self._channels == 3))
        fit = ImageOps.fit if self._fit == Fit.crop else Image.Image.resize
        pixels = np.atleast_3d(np.asarray(fit(image, self._size, Image.Resampling.BILINEAR)))[
            ..., :: -1 if self._bgr else 1
        ]
        values = self._table[pixels, np.arange(self._channels)]
        return values if self._channels_last else values.transpose(2, 0, 1)


def _names(path: Path | None, classes: int) -> list[str]:
    if path is None:
        return [f"class {index}" for index in range(classes)]
    names = [line.strip() for line in io.read_text(path).splitlines() if line.strip()]
    if len(names) == 1:
        names = [name.strip() for name in re.split("[,;\t]", names[0])]
    if len(names) != classes:
        raise ValueError(
            f"{path} has {len(names)} labels, and the model {classes} classes; give one on each line"
        )
    return names


def command(
    model: Annotated[Path, typer.Argument(help="A quantised ONNX file.")],
    images: Annotated[list[Path], typer.Argument(help="Images, and folders of them.", readable=False)],
    top: Annotated[int, typer.Option(min=1, help="How many classes to show.")] = 3,
    labels: Annotated[Path | None, typer.Option(help="A class's name on each line.", metavar="FILE")] = None,
    shape: Annotated[
        str | None, typer.Option(help="The input's, if the model leaves it open: 3,32,32.")
    ] = None,
    divide: Annotated[float, in_panel(_PREPROCESSING, "255 for a model that takes 0 to 1.")] = 1,
    mean: Annotated[
        str, in_panel(_PREPROCESSING, "One number, or one for each of the model's channels.")
    ] = "0",
    std: Annotated[str, in_panel(_PREPROCESSING, "Likewise.")] = "1",
    bgr: Annotated[bool, in_panel(_PREPROCESSING, "Blue first, as OpenCV has it.")] = False,
    fit: Annotated[
        Fit,
        in_panel(
            _PREPROCESSING, "Resize to the model's size, or crop the middle first.", case_sensitive=False
        ),
    ] = Fit.stretch,
    bits: options.Bits = None,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Print each image's top classes, with the model's own scores."""
    network = conv.load(
        model, shape=numbers("shape", shape, int) if shape else None, backend=backend, threads=threads
    )
    prepare = _Preprocessing(network, divide, mean, std, bgr, fit)
    if sum(size > 1 for size in network.output.shape) > 1:
        raise ValueError(f"the model's output, {network.output.shape}, is not a score for each class")
    names = _names(labels, max(network.output.shape))
    found = {given: io.find_inputs(given) for given in images}
    files = [file for inside in found.values() for file in inside]
    results, lines, failures = [], [], Failures()
    for given in (given for given, inside in found.items() if not inside):
        failures.add(given, f"{given} holds no images")
    with progress_bar() as bar:
        for file in bar.track(files, description=""):
            try:
                scores = network(prepare(file, bits)[None]).ravel()
            except (OSError, ValueError) as error:
                failures.add(file, str(error))
                continue
            order = np.argsort(-scores.astype(float), kind="stable")[:top].tolist()
            best = [{"class": index, "label": names[index], "score": scores[index].item()} for index in order]
            results.append({"input": str(file), "top": best})
            lines.append(f"{file}: " + ", ".join(f"{each['label']} ({each['score']:.4g})" for each in best))
    report(as_json, {"results": results, "errors": failures}, lines)
    raise typer.Exit(1 if failures else 0)
