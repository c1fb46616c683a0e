"""Each option is defined once, and shows in Python, in `--help` and to type checkers."""

import inspect
import re
import subprocess
import sys

import pytest

import bnspark
from bnspark.cli import run
from bnspark.cli.commands import program
from bnspark.options.spelling import respell
from tests.support.cases import table, write
from tests.support.public import ROOT

COMMANDS = ["fit", "update", "structure", "predict", "evaluate", "diagnose", "sensitivity", "query", "sample"]
OF_THE_COMMAND_LINE = {"config", "json", "quiet", "log_format"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_a_documented_keyword(name):
    function = getattr(bnspark, name)
    flags = {flag.name for flag in program.commands[name].params if not flag.hidden}
    keywords = set(inspect.signature(function).parameters)
    assert keywords == flags - OF_THE_COMMAND_LINE
    assert keywords == set(re.findall(r"^(\w+) : .+\n    \S", inspect.getdoc(function), re.MULTILINE))


def test_help_starts_with_a_few_options_and_groups_the_rest(capsys):
    run(["fit", "--help"])
    first, *others = re.split(r"\n\n(?=\S.*:\n)", capsys.readouterr().out)[1:]
    assert re.findall(r"^  (--[a-z-]+)", first, re.MULTILINE)[:3] == ["--network", "--cases", "--out"]
    assert first.count("\n  --") <= 8
    assert any(section.startswith("EM:") and "--tol" in section for section in others)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Pass --overwrite, or --unknown missing.", 'Pass overwrite=True, or unknown="missing".'),
        ("--max-drift is 0.5; pass --folds K.", "`max_drift` is 0.5; pass folds=K."),
        ("Pass --hidden H=3 or --exclude 'it'\\''s'.", 'Pass hidden="H=3" or exclude="it\'s".'),
        ("Pass --missing A=x --missing B=y.", 'Pass missing=["A=x", "B=y"].'),
        ('"--out" in /a/--out, b--out', '"--out" in /a/--out, b--out'),
        ("spark-submit --packages, `bnspark fit --out x`", "spark-submit --packages, `bnspark fit --out x`"),
    ],
)
def test_respelling(flags, keywords):
    assert respell(flags) == keywords


def test_an_error_is_in_the_spelling_of_its_caller(tmp_path, capsys):
    cases = write(tmp_path / "cases.parquet", table("A", "a"))
    with pytest.raises(bnspark.InputError, match='Add one, or use init="auto"'):
        bnspark.fit("[A]", cases, init="network")
    assert run(["fit", "--network", "[A]", "--cases", str(cases), "--dry-run", "--init", "network"]) == 2
    assert "Add one, or use --init auto" in capsys.readouterr().err


def test_mypy_sees_the_keywords_and_the_results(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import bnspark\n"
        "result = bnspark.fit('[H][A|H]', 'cases', hidden={'H': 3}, tol=1e-5, missing=['?', -9])\n"
        "cases: float = result.run['cases']\n"
        "posterior: dict[str, float] = result.model.query('A')\n"
        "bnspark.fit('[A]', 'cases', tolerance=1e-5)\n"
        "bnspark.fit('[A]', 'cases', estimate='map')\n"
        "bnspark.evaluate(result, 'cases')['model']\n"
    )
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"user\.py:(\d+): error", found) == ["5", "6", "7"], found
