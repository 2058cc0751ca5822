"""The shipped cores' costs as `report` last gave them, since synthesis takes too long for every datasheet.

``benchmarks/resources.py`` writes the file.
"""

import json
from pathlib import Path
from typing import Any

from senseline.hw.core import Core
from senseline.hw.synthesis import Report

FILE = Path(__file__).with_suffix(".json")


def recorded(core: Core) -> tuple[list[Report], dict[str, Any]]:
    """Return the reports on the build that is most like `core`, and its parameters that differ."""
    own = core.parameters()
    is_shipped = type(core).__module__.startswith("senseline.")
    builds = [each for each in json.loads(FILE.read_text()) if each["core"] == core.name and is_shipped]
    if not builds:
        return [], {}

    def differences(build: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in build["parameters"].items() if own.get(name) != value}

    nearest = min(builds, key=lambda build: len(differences(build)))
    return [Report(**each, cells={}) for each in nearest["reports"]], differences(nearest)
