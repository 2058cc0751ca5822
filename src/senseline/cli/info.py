"""``senseline info`` and ``senseline demo``."""

from pathlib import Path
from typing import Annotated

from senseline import demo, machine
from senseline.cli import options
from senseline.cli.console import report


def info(as_json: options.Json = False) -> None:
    """Show the processor's features, the back ends and the versions in use."""
    facts = machine.facts()
    packages = {name: version for name, version in facts["packages"].items() if version}
    extras = {"Video": ("av", "video"), "Hardware": ("amaranth", "hw"), "ONNX": ("onnx", "onnx")}
    lines = [
        f"senseline {facts['version']} on Python {facts['python']}",
        f"Processor  {facts['processor']} ({facts['architecture']}), threads: {facts['threads']}",
        f"Features   {' '.join(facts['features']) or 'none listed'}",
        f"Vectors    {facts['vectors']}, {facts['vector_bytes']} bytes",
        *(f"Back end   {name}: {summary}" for name, summary in facts["backends"].items()),
        f"Packages   {', '.join(map(' '.join, packages.items()))}",
        f"GPU        {facts['gpu']}",
    ]
    for title, (package, extra) in extras.items():
        lines.append(f"{title:10} {'yes' if package in packages else f'no: it needs the {extra} extra'}")
    report(as_json, facts, lines)


def show_demo(
    output: Annotated[Path, options.output("The folder for the pictures.", "DIR")] = Path("senseline-demo"),
    force: options.Force = False,
    backend: options.Backend = "cpu",
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Match features in a photograph, follow two radio sources, run a convolution, and draw it all."""
    figures, lines = demo.run(output, force=force, backend=backend, threads=threads)
    report(as_json, figures, lines, not all(each.get("equals_reference", True) for each in figures.values()))
