"""Imports point down the layers, and stay light."""

import ast
import subprocess
import sys

import pytest

from tests.support.public import ROOT

LAYERS = """__main__ cli ml __init__ api runs model options reporting spark local store search evaluation missingness
prediction uncertainty training learning cases sources lowering conditionals inference formats graph engine entries
results records metadata network forms uris interrupts arrays wording errors version"""
FILES = sorted((ROOT / "bnspark").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    rank = {name: place for place, name in enumerate(LAYERS.split())}
    for path in FILES:
        own = path.relative_to(ROOT / "bnspark").parts[0].removesuffix(".py")
        for package, *rest in (name.split(".") for name in imports(path)):
            assert package != "pyspark" or own in ("spark", "ml"), path
            assert package != "bnspark" or rank[[*rest, "__init__"][0]] >= rank[own], (path, rest)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import bnspark; bnspark.show('conf/wet-grass.toml')", "pyspark numba"),
        ("import bnspark, pyarrow; bnspark.fit('[A]', pyarrow.table({'A': [1]}))", "pyspark"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
    check = f"{code}; import sys; print(*(set({absent!r}.split()) & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], cwd=ROOT, text=True).strip() == ""
