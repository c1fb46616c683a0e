"""The report, in headless Chromium."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright

import bnspark
from bnspark.cli import run
from tests.support.cases import network, table, write
from tests.support.missing import POLL, backup_test, exit_poll
from tests.support.public import lacking, public

OFFLINE = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
OVERLAPS = """[...document.querySelectorAll('.box')].map(box => box.getBoundingClientRect()).filter((a, i, all) =>
    all.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        lacking("Chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE.split())


@pytest.fixture
def view(browser):
    """Opens a file. No page may log an error, open a dialog or ask for anything else."""
    page, troubles = browser.new_page(offline=True), []
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: troubles.append(str(what)))
    yield lambda path: page.goto(f"file://{path}") and page
    page.close()
    assert troubles == []


def warnings(page):
    return " ".join(page.locator(".warning").all_inner_texts())


def test_a_small_model(view, tmp_path):
    cases = table("A B", (6, "a x"), (2, "a y"), (40, "b y"))
    bnspark.fit("[A][B|A]", cases[4:], out=tmp_path, virtual_count=1)
    bnspark.fit("[A][B|A]", cases, out=tmp_path, overwrite=True, intervals=True, virtual_count=1)
    page = view(bnspark.report(tmp_path))
    assert page.locator("#n0 text").all_text_contents() == ["A", "a", "18.0%", "b", "82.0%"]
    # The 2.5% and 97.5% points of Beta(7, 3) are 0.3999 and 0.9251.
    assert page.locator("#t1 tr.weak td").nth(1).inner_text().split("\n") == [
        "0.700",
        "0.399 \N{EN DASH} 0.926",
        "n = 6",
    ]
    assert "1 of 3 table rows, in B" in warnings(page)
    assert "prior" not in warnings(page)
    assert "P(A=a) went from 0.1087 to 0.1800" in page.inner_text("#drift")
    assert page.locator("section").first.get_attribute("id") == "attention"


def test_it_leads_with_what_went_wrong(view, tmp_path):
    cases = backup_test(2_000)
    options = {"hidden": "H=2", "out": tmp_path, "max_iter": 3}
    bnspark.fit("[H][Disease|H][Backup|H]", cases, **options)
    with pytest.raises(bnspark.InputError):
        bnspark.fit("[H][Absent|H]", cases, overwrite=True, **options)
    page = view(bnspark.report(tmp_path, diagnosis=bnspark.diagnose(cases)))
    assert all(
        text in warnings(page) for text in ("attempt in this folder failed", "not converge", "Backup (on First)")
    )
    assert page.evaluate("document.querySelector('#convergence img').naturalWidth") > 0


def test_a_learned_graph_shows_its_doubts(view, tmp_path):
    result = bnspark.structure(exit_poll(2_000).drop_null(), bootstrap=3, intervals=True)
    page = view(bnspark.report(result, tmp_path / "r.html", title="Poll"))
    assert (page.inner_text("h1"), page.locator(".undecided").count()) == ("Poll", 2)
    assert "100.0%\teither way" in page.inner_text("#graph table")
    assert "not a cause" in page.inner_text("#attention")
    with pytest.raises(bnspark.InputError, match="none of the model's variables"):
        bnspark.report(result, tmp_path / "r.html", bnspark.diagnose(backup_test(100)))


def test_names_stay_text(view, tmp_path):
    names = ['<img src=x onerror="alert(1)">', "</script><script>alert(2)</script>", "{{ 7 * 7 }} $x^$ &amp; größer"]
    graph = network({"name": names[0], "label": names[1]}, {"name": names[1], "parents": names[:1]}) | {
        "name": names[1]
    }
    cases = pa.table({names[0]: names * 20, names[1]: [None, *names[1:]] * 20})
    result = bnspark.fit(graph, cases, intervals=True)
    page = view(bnspark.report(result, tmp_path / "r.html", bnspark.diagnose(cases)))
    assert (page.inner_text("h1"), set(page.locator("#t0 th").all_inner_texts())) == (names[1], {*names, "cases"})
    page.fill("#find", "<img")
    assert page.locator("#near > *").all_inner_texts() == names[:2]
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{result._repr_html_()}", "utf-8")
    page = view(tmp_path / "cell.html")
    assert (page.locator("script, img").count(), page.locator("summary b").all_inner_texts()) == (0, names[:2])


def test_a_thousand_variables(view, tmp_path):
    truth = bnspark.load(public("networks/munin.bif.gz"))
    page = view(bnspark.report(bnspark.fit(truth, bnspark.sample(truth, 500)), tmp_path / "r.html"))
    assert (page.locator(".node").count(), page.locator(".arc").count(), page.evaluate(OVERLAPS)) == (1041, 1397, 0)
    page.fill("#find", "r_apb_musize")
    node = page.locator(f"#n{truth.index['R_APB_MUSIZE']}")
    assert node.bounding_box()["width"] > 120
    assert set(truth["R_APB_MUSIZE"].parents) < set(page.locator("#near button").all_inner_texts())
    node.click()
    assert page.locator("details[open] summary b").all_inner_texts() == ["R_APB_MUSIZE"]
    page.fill("#filter", "musize")
    assert page.locator("details:not([hidden])").count() == sum("MUSIZE" in name for name in truth.names)


def test_a_bare_graph_and_a_table_of_many_states(view, tmp_path):
    assert "no record of a fit" in warnings(view(bnspark.report("[A][B|A]", tmp_path / "r.html")))
    cases = pa.table({"A": np.arange(5_000) % 500, "B": np.arange(5_000) % 499})
    page = view(bnspark.report(bnspark.fit("[A][B|A]", cases, virtual_count=1), tmp_path / "r.html"))
    assert "The prior has a large say in the tables of B" in warnings(page)
    assert "100 of 500 rows, and 30 of 499 states" in page.inner_text("#t1")


def test_the_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("bnspark.cli.commands.configure_jvm", lambda decodes_cases: None)
    monkeypatch.chdir(tmp_path)
    cases = ["--cases", str(write(tmp_path / "poll.parquet", exit_poll(5_000))), "--engine", "local"]

    def printed(*arguments, status=0):
        assert run(arguments) == status
        return capsys.readouterr()[status > 0]

    assert "Whether Vote is missing depends on\n  Paper (moderate" in printed("diagnose", *cases)
    (tmp_path / "d.json").write_text(printed("diagnose", *cases, "--json"))
    assert json.loads((tmp_path / "d.json").read_text())["variables"]["Vote"]["depends_on"] == ["Paper", "Issue"]
    assert "\n  3   " in printed("sensitivity", "--model", POLL, *cases, "--withheld", "Vote=Red", "--factor", "3")
    printed("fit", "--network", "[Vote]", *cases, "--informative-missing", "Vote", "--intervals", "--out", "m")
    assert "95% interval     range, at least" in printed("query", "--model", "m", "--target", "Vote")
    for _ in range(2):
        assert "report.html" in printed("report", "m", "--diagnosis", "d.json")
    (tmp_path / "mine.html").write_text("mine")
    assert "not a report" in printed("report", "m", "--out", "mine.html", status=2)
    assert "something else" in printed("report", "m", "--diagnosis", "m/run.json", status=2)


def test_a_model_with_a_run_and_no_settings_is_reported(tmp_path):
    fitted = bnspark.fit("[A][B|A]", pa.table({"A": ["x", "y", "x"], "B": ["u", None, "v"]})).model
    bnspark.report(replace(fitted, settings={}), tmp_path / "report.html")
    assert "learned from 3 cases" in (tmp_path / "report.html").read_text()
