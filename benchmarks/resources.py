"""Record shipped cores' costs for the datasheets: ``python benchmarks/resources.py [BUILD...]``.

Routing a large core takes up to half an hour. The manual's figures are the ones that this prints.
"""

import argparse
import json
from dataclasses import asdict

from senseline import hw
from senseline.catalogue import CORES
from senseline.doa.rtl import MusicCore
from senseline.hw.estimates import FILE
from senseline.orb.rtl import OrbCore

BUILDS = {name: entry.kind for name, entry in CORES.items()} | {
    "orb-8": lambda: OrbCore(pixels_per_clock=8),
    "music-288": lambda: MusicCore(clocks=288),
}


def record(core: hw.Core, report: hw.Report) -> None:
    """Put `report` in the file, in place of any on the same build and target."""
    builds, key = json.loads(FILE.read_text()), {"core": core.name, "parameters": core.parameters()}
    before = next((each["reports"] for each in builds if key.items() <= each.items()), [])
    reports = {each["target"]: each for each in [*before, asdict(report)]}
    del reports[report.target]["cells"]
    builds = [each for each in builds if not key.items() <= each.items()] + [
        key | {"reports": list(reports.values())}
    ]
    FILE.write_text("[\n" + ",\n".join(sorted(map(json.dumps, builds))) + "\n]\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", help=f"some of {', '.join(BUILDS)}; by default, all")
    parser.add_argument("--target", choices=["xc7", "ecp5"], default="xc7")
    options = parser.parse_args()
    for name in options.builds or BUILDS:
        record(core := BUILDS[name](), cost := hw.report(core, options.target))
        print(name, cost.part, cost.lut, cost.ff, cost.bram, cost.dsp, cost.fmax_mhz, flush=True)


if __name__ == "__main__":
    main()
