"""Networks, cases and output on an S3-compatible server."""

import json

import pyarrow.parquet as pq
import pytest

import bnspark
from bnspark import uris
from bnspark.cli import run
from bnspark.store import leases
from tests.support.cases import assert_same_tables
from tests.support.faults import failing_at
from tests.support.public import ROOT

GRASS = ROOT / "conf" / "wet-grass.toml"


@pytest.fixture(autouse=True)
def no_jvm(monkeypatch):
    monkeypatch.setattr("bnspark.cli.commands.configure_jvm", lambda decodes_cases: None)


def test_a_fit_a_resume_and_an_update_show_no_credentials(s3, capsys):
    bnspark.convert(GRASS, s3("nets/grass.bif"))
    bnspark.sample(GRASS, 500, missing_rate=0.3, out=s3("my cases/day=1"), engine="local")
    places = ["--cases", s3("my cases/day=?", "s3a"), "--out", s3("model"), "--engine", "local"]
    with failing_at(3):
        assert run(["fit", "--network", s3("nets/grass.bif"), *places]) != 0
    assert run(["fit", "--network", s3("nets/grass.bif"), *places]) == 0
    expected = bnspark.fit(GRASS, bnspark.sample(GRASS, 500, missing_rate=0.3))
    assert_same_tables(bnspark.load(s3("model")), expected.model)
    assert json.loads(uris.read_bytes(s3("model/run.json")))["resumed"]

    bnspark.sample(GRASS, 70, seed=1, out=s3("my cases/day=2"), engine="local")
    assert run(["update", "--model", s3("model"), *places]) == 0
    assert bnspark.load(s3("model")).run["cases"] == 70
    assert sorted(uris.names_in(s3("model"))) == ["model.json", "run.json"]
    written = [uris.read_bytes(s3(f"model/{name}")).decode() for name in ("model.json", "run.json")]
    assert not any("hunter22" in text for text in (*written, *capsys.readouterr()))


def test_only_earlier_output_is_replaced(s3):
    bnspark.sample(GRASS, 5, out=s3("cases"), engine="local")
    uris.write_bytes(s3("cases/_notes"), b"mine")
    bnspark.sample(GRASS, 7, out=s3("cases"), engine="local", overwrite=True)
    for _ in range(2):
        bnspark.predict(GRASS, s3("cases"), target="Rain", out=s3("out"), engine="local", overwrite=True)
    filesystem, path = uris.resolve(s3("out"))
    assert pq.read_table(path, filesystem=filesystem).num_rows == 7
    assert (len(uris.names_in(s3("cases"))), uris.read_bytes(s3("cases/_notes"))) == (3, b"mine")


def test_drafts_stay_until_their_lease_lapses(s3, monkeypatch):
    theirs = {f".bnspark-{'0' * 32}-{name}" for name in ("lease", "part.draft")}
    for name in theirs:
        uris.write_bytes(s3(f"out/{name}"), b"")
    bnspark.sample(GRASS, 5, out=s3("out"), engine="local")
    assert theirs <= set(uris.names_in(s3("out")))
    monkeypatch.setattr(leases, "LAPSE_SECONDS", -60)
    bnspark.sample(GRASS, 5, out=s3("out"), engine="local", overwrite=True)
    assert not theirs & set(uris.names_in(s3("out")))


@pytest.mark.parametrize("flag", ["--network", "--cases", "--scratch", "--seed", ""])
def test_an_error_shows_no_credentials(s3, tmp_path, capsys, flag):
    usual = ["fit", "--network", "[A]", "--out", str(tmp_path), "--engine", "local"]
    usual += [] if flag == "--cases" else ["--cases", "none"]
    assert run([*usual, *flag.split(), s3("absent.bif")]) == 2
    assert not any("hunter22" in text for text in ((tmp_path / "run.json").read_text(), *capsys.readouterr()))


def test_a_scheme_that_pyarrow_lacks_is_refused_before_the_cases_are_looked_at():
    with pytest.raises(bnspark.InputError, match="pyarrow cannot reach dbfs:/model"):
        bnspark.fit("[A]", "absent", out="dbfs:/model")


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("s3://key:se/cret@bucket/a", "s3://bucket/a"),
        ("s3a://key:7/secret@bucket/a", "s3a://bucket/a"),
        ("s3://bucket/mail=a@b/day=?", "s3://bucket/mail=a@b/day=?"),
        ("abfss://box@account.example/a?sig=secret&b=c", "abfss://box@account.example/a"),
        ("hdfs://node:8020/mail=a@b", "hdfs://node:8020/mail=a@b"),
    ],
)
def test_only_credentials_are_hidden(uri, shown):
    assert (uris.shown(uri), uris.redacted(f"see '{uri}' now")) == (shown, f"see '{shown}' now")
