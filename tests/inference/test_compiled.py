"""The cache of compiled kernels never runs old code, and never stops a run."""

import os
import resource
import shutil
import subprocess
import sys

import pytest

from tests.support.public import ROOT

KERNEL = """
from bnspark.inference.compiled import kernel
from bnspark.inference.other import number

@kernel
def answer():
    return number()
"""
PART = "from bnspark.inference.compiled import part\n@part\ndef number():\n    return {}\n"
CALL = "from bnspark.inference.own import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    """The way that kernels are compiled, with one small kernel whose part is in another file."""
    folder = tmp_path / "site" / "bnspark" / "inference"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "bnspark" / "inference" / "compiled.py", folder)
    (folder / "__init__.py").touch()
    (folder.parent / "__init__.py").touch()
    (folder / "own.py").write_text(KERNEL)
    (folder / "other.py").write_text(PART.format(1))
    return folder


def answer_and_hits(site, limit=None, **changes):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment = inherited | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"} | changes
    output = subprocess.check_output([sys.executable, "-c", CALL], cwd=site.parent, env=environment, preexec_fn=limit)
    return tuple(map(int, output.split()))


def test_a_change_in_another_file_is_compiled_and_a_damaged_cache_is_mended(package):
    site = package.parents[1]
    assert answer_and_hits(site) == (1, 0)
    (package / "other.py").write_text(PART.format(2))
    assert answer_and_hits(site) == (2, 0)
    for index in package.glob("__pycache__/*.nbi"):
        index.write_bytes(b"")
    assert [answer_and_hits(site), answer_and_hits(site)] == [(2, 0), (2, 1)]


def test_a_full_disk(package):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert answer_and_hits(package.parents[1], no_room) == (1, 0)


def test_a_zip_file_without_a_writable_home(package, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "code"), "zip", package.parents[1])
    assert answer_and_hits(tmp_path / archive, HOME=archive) == (1, 0)
