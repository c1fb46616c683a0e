"""The command line, in this process and without a JVM."""

import json
import os
import subprocess
import sys

import pytest

import bnspark
from bnspark.cli import run
from tests.support.cases import PREGNANCY_CASES, assert_same_tables, table, write
from tests.support.public import ROOT

GRAPH = "[Pr][Bt|Pr][Ut|Pr]"
GRASS = str(ROOT / "conf" / "wet-grass.toml")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bnspark.cli.commands.configure_jvm", lambda decodes_cases: None)
    write(tmp_path / "cases.parquet", PREGNANCY_CASES.take([0, 1, 2, 3, 4, 0]))


def fit(*flags):
    cases = [] if "--cases" in flags else ["--cases", "cases.parquet"]
    return run(["fit", "--network", GRAPH, *cases, "--out", "model", "--engine", "local", *flags])


def test_results_go_to_standard_output_and_logs_to_standard_error(capsys):
    assert fit() == 0
    out, err = capsys.readouterr()
    assert "Cases: 6, with 27.8% of cells missing" in out
    assert "Iteration 1:" in err
    assert "Iteration 1:" not in out
    assert fit("--json", "--quiet", "--overwrite") == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["status"], err) == ("converged", "")


@pytest.mark.parametrize("out", ["[draft] model", "[draft]"])
def test_a_path_may_start_with_a_bracket(tmp_path, capsys, out):
    (tmp_path / "cases.parquet").rename(tmp_path / "[2024] cases")
    assert fit("--cases", "[2024] cases", "--out", out) == 0
    assert bnspark.load(out).run["input"] == "[2024] cases"
    assert run(["report", out]) == 0
    predict = ["predict", "--model", out, "--cases", "[2024] cases", "--target", "Pr", "--engine", "local"]
    assert run([*predict, "--out", "[new] predictions"]) == 0
    assert "Wrote 6 cases." in capsys.readouterr().out
    assert run([*predict, "--out", "[2024] cases", "--overwrite"]) == 2


def test_in_a_config_file_such_a_path_is_relative_to_it_and_a_graph_is_not(tmp_path):
    write(tmp_path / "job" / "[2024] cases", PREGNANCY_CASES)
    entries = {"network": GRAPH, "cases": "[2024] cases", "out": "[draft]", "engine": "local"}
    (tmp_path / "job" / "fit.toml").write_text("".join(f'{key} = "{value}"\n' for key, value in entries.items()))
    (tmp_path / "job" / "report.toml").write_text('model = "[draft]"')
    assert (run(["fit", "--config", "job/fit.toml"]), run(["report", "--config", "job/report.toml"])) == (0, 0)
    assert (tmp_path / "job" / "[draft]" / "report.html").exists()


@pytest.mark.parametrize(("flags", "stream"), [([], "stdout"), (["--variable", "Cafe"], "stderr")])
def test_results_and_errors_are_utf8_under_an_ascii_locale(tmp_path, flags, stream):
    bnspark.convert({"variables": [{"name": "Café", "states": ["é", "e"], "table": [1, 0]}]}, "model.json")
    settings = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "bnspark", "show", "model.json", *flags]
    assert "Café" in getattr(subprocess.run(command, env=os.environ | settings, capture_output=True), stream).decode()


def test_logs_and_errors_as_json(capsys):
    assert (fit("--log-format", "json"), fit("--log-format", "json", "--min-cases", "7")) == (0, 4)
    assert fit("--log-format=json", "--bogus") == 2
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()][:-1]
    assert [line["iteration"] for line in lines if "objective" in line][:2] == [1, 2]
    assert (lines[-1]["level"], "--min-cases is 7" in lines[-1]["message"]) == ("ERROR", True)


def test_an_update_in_place(capsys, tmp_path):
    write(tmp_path / "more.parquet", PREGNANCY_CASES[1:2])
    update = ["update", "--model", "model", "--cases", "*.parquet", "--out", "model", "--engine", "local"]
    assert (fit(), run([*update, "--max-drift", "0.001"]), run(update), run(update)) == (0, 4, 0, 0)
    out = capsys.readouterr().out
    assert all(text in out for text in ("New cases: 1,", "Moved most: ", "No new cases"))
    assert run([*update, "--bogus"]) == 2
    assert json.loads((tmp_path / "model" / "run.json").read_text())["status"] == "failed"


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert fit() == 0
    err = capsys.readouterr().err
    assert "\rEM: " in err
    assert "Iteration 1:" not in err


def test_the_iteration_limit_is_status_3_and_the_model_says_so(capsys):
    assert fit("--max-iter", "1") == 3
    assert run(["show", "model"]) == 0
    assert "NOT converged: the run stopped" in capsys.readouterr().out
    assert fit() == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cases", "nowhere"], "nowhere does not exist"),
        (["--network", "nowhere.bif"], "nowhere.bif does not exist"),
        (["--network", "[A|B][B|A]"], "cycle"),
        (["--network", "[Prr]"], 'Did you mean "Pr"'),
        (["--bogus"], "No such option"),
        (["--config", "nowhere.toml"], "nowhere.toml does not exist"),
        (["--ess", "many"], "--ess cannot be 'many'"),
        (["--estimate", "best"], "'smoothed', 'mode' or 'ml'"),
    ],
)
def test_bad_input_is_status_2_with_one_message_and_no_model(capsys, tmp_path, flags, message):
    assert fit("--quiet", *flags) == 2
    out, err = capsys.readouterr()
    assert (out, err[:7], err.count("\n"), message in err) == ("", "error: ", 1, True)
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["run.json"]
    assert message in json.loads((tmp_path / "model" / "run.json").read_text())["message"]


def test_a_config_file_has_paths_relative_to_itself_and_flags_win(tmp_path, capsys):
    write(tmp_path / "job" / "data.parquet", table("X", "a", "a", "b"))
    config = tmp_path / "job" / "fit.toml"
    config.write_bytes(
        b'\xef\xbb\xbfnetwork = "[X]"\r\ncases = "data.parquet"\r\nout = "m"\r\nengine = "local"\r\n'
        b"virtual-count = 5\r\noverwrite = true\r\n"
    )
    assert run(["fit", "--config", "job/fit.toml"]) == 0
    assert bnspark.load(tmp_path / "job" / "m").probability("X", "a") == pytest.approx(7 / 13)
    assert run(["fit", "--config", "job/fit.toml", "--virtual-count", "0"]) == 0
    assert bnspark.load(tmp_path / "job" / "m").probability("X", "a") == pytest.approx(2 / 3)
    config.write_text("max-itre = 5")
    assert run(["fit", "--config", str(config)]) == 2
    assert 'unknown key max-itre. Did you mean "max-iter"?' in capsys.readouterr().err


def test_query_predict_and_evaluate(capsys, tmp_path):
    ask = ["query", "--model", GRASS, "--target", "Cloudy"]
    for flags in (["--given", "Sprinkler=on"], ["--blanket"], ["--independent-of", "Grass", "--given", "Rain"]):
        assert run([*ask, *flags]) == 0
    assert capsys.readouterr().out.splitlines() == [
        *["Cloudy", "  yes  0.1667", "  no   0.8333", "Probability of the evidence: 0.3"],
        *["Markov blanket of Cloudy: Sprinkler, Rain", "Not independent by the graph."],
    ]
    assert (run([*ask, "--target", "Rain", "--joint", "--method", "gibbs"]), run([*ask[:3], "--most-probable"])) == (
        0,
        0,
    )
    assert "+- 0.00" in capsys.readouterr().out

    write(tmp_path / "grass.parquet", bnspark.sample(GRASS, 50))
    (tmp_path / "both.toml").write_text(f"model = ['{GRASS}', '{GRASS}']\ncases = 'grass.parquet'\nengine = 'local'")
    assert run(["predict", "--config", "both.toml", "--target", "Rain", "--out", "predicted"]) == 0
    assert run(["evaluate", "--config", "both.toml", "--target", "Rain", "--model-prior", "1,3"]) == 0
    out = capsys.readouterr().out
    assert all(text in out for text in ("Wrote 50 cases.", "0.7500", "Higher is better", "Calibration"))


def test_sample_show_and_convert(capsys, tmp_path):
    assert run(["sample", "--model", GRASS, "--rows", "10", "--out", "drawn", "--engine", "local"]) == 0
    assert bnspark.fit(GRASS, "drawn", engine="local").run["cases"] == 10
    assert run(["convert", GRASS, "grass.bif.gz"]) == 0
    assert_same_tables(bnspark.load("grass.bif.gz"), bnspark.load(GRASS), 0)
    assert run(["convert", GRASS, "grass.bif.gz"]) == 2
    assert run(["convert", "grass.bif.gz", "grass.bif.gz", "--overwrite"]) == 2
    capsys.readouterr()
    assert run(["show", "grass.bif.gz", "--variable", "Sprinkler", "--beside", GRASS]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "P(Sprinkler | Cloudy)",
        "  Cloudy               on              off",
        "  yes     0.1000 [0.1000]  0.9000 [0.9000]",
        "  no      0.5000 [0.5000]  0.5000 [0.5000]",
    ]
    assert run(["show", GRASS, "--json", "--variable", "Cloudy"]) == 0
    assert [each["table"] for each in json.loads(capsys.readouterr().out)["variables"]] == [[[0.5, 0.5]]]
