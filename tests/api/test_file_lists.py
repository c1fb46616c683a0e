"""A list of files behaves as a path does."""

import json

import pytest

import bnspark
from bnspark.cli import run

LOCAL = {"engine": "local"}


@pytest.fixture
def days(tmp_path):
    """Day n has n cases of a, and one of b."""
    (tmp_path / "days").mkdir()
    paths = [tmp_path / "days" / f"{day}.csv" for day in (1, 2, 3)]
    for day, path in enumerate(paths, 1):
        path.write_text("x\n" + "a\n" * day + "b\n")
    return paths


def counts(model):
    return bnspark.load(model)["x"].counts.ravel().tolist()


def test_a_file_counts_once_however_it_is_named(days, tmp_path):
    (tmp_path / "link.csv").symlink_to(days[0])
    (tmp_path / "empty").mkdir()
    cases = [tmp_path / "empty", days[0], days[0].parent, f"{days[0].parent}/[12].csv", tmp_path / "link.csv"]
    assert counts(bnspark.fit("[x]", cases, **LOCAL)) == [6, 3]


def test_the_same_files_in_another_order_are_the_same_run(days, tmp_path):
    first = bnspark.fit("[x]", days, out=tmp_path / "model", **LOCAL)
    again = bnspark.fit("[x]", reversed(days), out=tmp_path / "model", **LOCAL)
    assert again.run["reused"] == first.run["run_id"]
    with pytest.raises(bnspark.InputError, match="different run"):
        bnspark.fit("[x]", days[:2], out=tmp_path / "model", **LOCAL)


def test_an_update_reads_only_the_new_files(days):
    updated = bnspark.update(bnspark.fit("[x]", days[:2], **LOCAL), days[1:], **LOCAL)
    assert counts(updated) == [6, 3]
    assert bnspark.update(updated, days[0].parent.glob("*.csv"), **LOCAL).run["unchanged"]


def test_refusals(days, tmp_path):
    (tmp_path / "more").mkdir()
    cases = [days[0], tmp_path / "more"]
    with pytest.raises(bnspark.InputError, match="among the cases"):
        bnspark.fit("[x]", cases, out=tmp_path / "more" / "model", **LOCAL)
    with pytest.raises(bnspark.InputError, match="among the cases"):
        bnspark.fit("[x]", cases, scratch=tmp_path / "more")
    with pytest.raises(bnspark.InputError, match="holds the cases"):
        bnspark.predict(bnspark.fit("[x]", days, **LOCAL), cases, target="x", out=tmp_path / "more", **LOCAL)
    with pytest.raises(bnspark.InputError, match=r"4\.csv does not exist"):
        bnspark.fit("[x]", [days[0], tmp_path / "4.csv"], **LOCAL)
    with pytest.raises(bnspark.InputError, match="only paths"):
        bnspark.fit("[x]", [days[0], {"x": "a"}])
    with pytest.raises(bnspark.InputError, match="is empty"):
        bnspark.fit("[x]", [])


def test_flags_and_config_files(days, tmp_path, monkeypatch):
    monkeypatch.setattr("bnspark.cli.commands.configure_jvm", lambda decodes_cases: None)
    (tmp_path / "fit.toml").write_text(f"cases = {json.dumps(['days/1.csv', 'days/3.csv'])}")
    ways = {"flags": ["--cases", days[0], "--cases", days[2]], "config": ["--config", tmp_path / "fit.toml"]}
    for name, flags in ways.items():
        arguments = ["fit", "--network", "[x]", "--engine", "local", "--out", tmp_path / name, *flags]
        assert run(list(map(str, arguments))) == 0
        assert counts(tmp_path / name) == [4, 2]


def test_nothing_in_a_list_is_passed_over_in_silence(days, tmp_path, caplog):
    (tmp_path / "empty").mkdir()
    assert counts(bnspark.fit("[x]", [days[0], tmp_path / "empty"], **LOCAL)) == [1, 1]
    assert "empty holds no cases" in caplog.text
    assert counts(bnspark.fit("[x]", [days[0], days[1].rename(tmp_path / "_late.csv")], **LOCAL)) == [3, 2]
