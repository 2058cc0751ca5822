import json
import sys
from typing import NamedTuple

import pytest

pytest.register_assert_rewrite("support", "hardware")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def senseline(tmp_path, monkeypatch, capsys):
    """Run the command line in an empty folder. An exception that would be a traceback fails the test."""
    from senseline.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["senseline", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code, *capsys.readouterr())

    return run
