"""Compiled code is reused, but never when it is stale or damaged."""

import pytest
from support import python

KERNEL = """
from senseline.simd import kernel
from callee import step

@kernel("the probe")
def probe(x: int):
    return step(x)

print(probe(1))
"""
CALLEE = "from senseline.simd import inline\n@inline\ndef step(x):\n    return x + {}\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))

    def run(**environment):
        done = python("-B", tmp_path / "main.py", NUMBA_CACHE_DIR="", **environment)
        return int(done.stdout), "compiling the probe" in done.stderr

    return run


def test_reuse_until_a_callee_changes_or_the_file_is_damaged(run, tmp_path):
    assert run() == (2, True)
    assert run() == (2, False)
    (tmp_path / "callee.py").write_text(CALLEE.format(5))
    assert run() == (6, True)
    [saved] = tmp_path.rglob("*.kernel")
    saved.write_bytes(saved.read_bytes()[:-100])
    assert run() == (6, True)


def test_a_read_only_installation_uses_the_users_cache(run, tmp_path):
    (tmp_path / "__pycache__").touch()  # unlike a permission, this stops root too
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert run(**home) == (2, True)
    assert run(**home) == (2, False)
    nowhere = dict.fromkeys(home, str(tmp_path / "main.py" / "home"))
    assert run(**nowhere) == (2, True)


def test_code_is_read_from_a_folder_that_another_user_has_filled(run, tmp_path):
    locked = "from senseline.simd import cache; cache._is_writable = lambda folder: False\n"
    (tmp_path / "sitecustomize.py").write_text(locked)
    assert run() == (2, True)
    assert run(PYTHONPATH=str(tmp_path)) == (2, False)
