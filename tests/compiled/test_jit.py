"""The cache on disk, seen from new processes that use a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamkde

PROGRAM = """
from numba.core import event
from streamkde.compiled import CLASSES, FEATURES
from streamkde.space import Space

space = Space(4)
space.resize({CLASSES: 1, FEATURES: 1})
space.scaling.scale[0], space.scaling.shape[0] = 1, (0, 0.5, 2, 0)
with event.install_recorder("numba:compile") as compiles:
    print(round(space.scaling.project(0, 2.0), 3), bool(compiles.buffer))
"""


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(streamkde.__file__).parent, tmp_path / "streamkde", ignore=ignore)


def run(package, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes(package):
    assert run(package) == ["1.763", "True"]
    assert run(package) == ["1.763", "False"]
    maths = package / "compiled" / "maths.py"
    maths.write_text(maths.read_text().replace("LOG_TWO = math.log(2)", "LOG_TWO = 0.0"))
    assert run(package) == ["0.376", "True"]


def test_it_runs_with_no_folder_to_cache_in(package):
    (package / "space" / "__pycache__").touch()  # unlike a mode, a file stops root too
    nowhere = str(package / "py.typed")
    for _ in range(2):
        assert run(package, HOME=nowhere, XDG_CACHE_HOME=nowhere) == ["1.763", "True"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(package, suffix):
    run(package)
    for kept in (0.5, 0):
        (path,) = package.rglob(f"*project*.{suffix}")
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
        assert run(package) == ["1.763", "True"]
    assert run(package) == ["1.763", "False"]


def test_with_the_compiler_switched_off_a_command_says_so_in_one_line():
    command = [sys.executable, "-m", "streamkde", "replay", "river:Phishing"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "unset NUMBA_DISABLE_JIT" in line
