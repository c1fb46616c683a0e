"""The product as users start it: spark-submit, signals, the wheel, and the README."""

import json
import re
import shutil
import subprocess
import sys
import time

import psutil
import pytest

import bnspark
from tests.support.cases import assert_same_tables, write
from tests.support.processes import REQUIRED, await_text, built_wheel, call, environment
from tests.support.public import ROOT, public

GRASS = ROOT / "conf" / "wet-grass.toml"


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn") / "cases"
    bnspark.sample(GRASS, 600_000, missing_rate=0.2, out=folder, engine="local")
    return folder


def fit_flags(cases):
    return ["--network", GRASS, "--cases", cases, "--out", "model"]


def assert_fitted(folder, cases):
    assert_same_tables(bnspark.load(folder / "model"), bnspark.fit(GRASS, cases, engine="local").model, 1e-8)
    assert_same_tables(bnspark.load(folder / "model"), bnspark.load(GRASS), 0.01)


def test_spark_submit_in_local_mode_listens_on_loopback_only(cases, tmp_path):
    command = ["spark-submit", "--properties-file", ROOT / "conf/spark.properties", ROOT / "jobs/fit.py", "--json"]
    with (tmp_path / "log").open("w") as log:
        job = psutil.Popen(
            [*command, *fit_flags(cases), *REQUIRED],
            cwd=tmp_path,
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=log,
        )
        addresses = set()
        while job.poll() is None:
            try:
                found = [each for process in (job, *job.children(True)) for each in process.net_connections()]
                addresses |= {each.laddr.ip for each in found if each.status == psutil.CONN_LISTEN}
            except psutil.Error:
                continue
            time.sleep(0.2)
    assert job.returncode == 0, (tmp_path / "log").read_text()
    assert json.loads(job.communicate()[0])["path"] == {"engine": "spark", "scan": "spark", "iterate": "spark"}
    assert set() < addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert_fitted(tmp_path, cases)


def test_sigterm_stops_the_command_and_the_same_one_goes_on(cases, tmp_path):
    command = ["bnspark", "fit", *fit_flags(cases), "--log-format", "json", "--tol", "1e-9"]
    with (tmp_path / "log").open("w") as log:
        job = psutil.Popen([*command, *REQUIRED], cwd=tmp_path, env=environment(), stderr=log)
    await_text(tmp_path / "log", '"iteration": 2,', job)
    started = job.children(recursive=True)
    job.terminate()
    assert (job.wait(30), psutil.wait_procs(started, timeout=30)[1]) == (1, [])
    assert "SIGTERM" in json.loads((tmp_path / "model" / "run.json").read_text())["message"]
    done = call(*command, "--engine", "local", cwd=tmp_path)
    assert min(json.loads(line).get("iteration", 99) for line in done.stderr.splitlines()) > 2
    assert_same_tables(bnspark.load(tmp_path / "model"), bnspark.fit(GRASS, cases, engine="local", tol=1e-9).model)
    assert "Starting Spark" not in call(*command, cwd=tmp_path).stderr


def test_the_wheel_fits_outside_the_checkout(cases, tmp_path):
    site, wheel = tmp_path / "site", built_wheel(tmp_path)
    assert (
        call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel, cwd=tmp_path).returncode == 0
    )
    where = call(sys.executable, "-c", "import bnspark; print(bnspark.__file__)", cwd=tmp_path, PYTHONPATH=str(site))
    assert where.stdout.startswith(str(site))
    done = call(site / "bin" / "bnspark", "fit", *fit_flags(cases), cwd=tmp_path, PYTHONPATH=str(site))
    assert done.returncode == 0, done.stderr
    assert_fitted(tmp_path, cases)


def test_a_file_that_spark_cannot_decode_gives_no_stack_trace(tmp_path):
    bad = write(tmp_path / "bad.parquet", {"A": [1, 2] * 500})
    bad.write_bytes(b"PAR1" + b"\xff" * 40 + bad.read_bytes()[44:])
    flags = ["--network", "[A]", "--cases", bad, "--out", "model", *REQUIRED]
    done = call("spark-submit", ROOT / "jobs/fit.py", *flags, cwd=tmp_path)
    assert (done.returncode, "bad.parquet cannot be read as Parquet" in done.stderr) == (2, True)
    assert not re.search(r"Traceback|\tat ", done.stdout + done.stderr)


def test_the_remedy_is_named_where_java_is_absent(cases, tmp_path):
    for command in (["bnspark", "fit", *fit_flags(cases)], ["make", "-C", ROOT, "java"]):
        done = call(*command, cwd=tmp_path, JAVA_HOME=str(tmp_path))
        assert (done.returncode, "Install Java 17" in done.stderr) == (2, True)


@pytest.mark.parametrize("page", ["README.md", "docs/using.md", "docs/structure.md", "docs/tutorial.md"])
def test_the_examples_run(tmp_path, page):
    for folder in ("conf", "jobs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    if page == "docs/tutorial.md":
        shutil.copy(public("cases/election.csv"), tmp_path)
    printed = ""
    for language, code in blocks:
        runnable = re.sub(r"(?m)^(pip|make) .*", "", code)  # These install, and one of them runs this test.
        done = call(*(["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]), runnable, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    for quoted in re.findall(r"```text\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        assert set(quoted.splitlines()) <= set(printed.splitlines())
    if page == "docs/tutorial.md":
        assert "VOTE3 (35.0%)" in (tmp_path / "vote" / "report.html").read_text("utf-8")
    elif page == "README.md":
        assert_same_tables(bnspark.load(tmp_path / "model"), bnspark.load(GRASS), 0.02)
    elif page == "docs/structure.md":
        assert "0 edits" in printed
    else:
        assert float(done.stdout) > 0.6  # The commonest state has half the cases.


def test_the_demo_configuration_runs(tmp_path):
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    assert call("spark-submit", ROOT / "jobs/sample.py", "--config", "conf/sample.toml", cwd=tmp_path).returncode == 0
    assert call("bnspark", "fit", "--config", "conf/fit.toml", "--engine", "local", cwd=tmp_path).returncode == 0
    assert_same_tables(bnspark.load(tmp_path / "build/demo/model"), bnspark.load(GRASS), 0.02)
