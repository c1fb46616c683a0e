"""Daily updates, against a fit on everything and against closed forms."""

import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import assert_same_tables, network, table, write
from tests.support.oracle import as_table, enumerated, random_codes, random_network
from tests.support.public import ROOT

GRASS = ROOT / "conf" / "wet-grass.toml"
COIN = network({"name": "X", "states": ["h", "t"]})
PAIR = network(
    {"name": "A", "states": ["a", "b"], "table": [[0.3, 0.7]]},
    {"name": "B", "states": ["x", "y"], "parents": ["A"], "table": [[0.9, 0.1], [0.2, 0.8]]},
)


def flips(heads, tails):
    return table("X", (heads, "h"), (tails, "t"))


def counts(result):
    return result.model["X"].counts.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_on_complete_cases_it_equals_a_fit_on_everything(seed):
    random = np.random.default_rng(seed)
    truth = random_network(random, zeros=False)
    cases = as_table(truth, random_codes(truth, random, 90, 0.0)).append_column("w", [random.integers(1, 900, 90)])
    prior = [{}, {"ess": 7}, {"estimate": "ml"}, {"virtual_count": 0}][seed % 4]
    options = prior | [{}, {"frequency_weight": "w"}, {"sampling_weight": "w"}][seed % 3]
    model = bnspark.fit(truth, cases[:20], **options)
    for day, part in enumerate((cases[20:25], cases[25:])):
        model = bnspark.update(model, part, batch_id=day)
    whole = bnspark.fit(truth, cases, **options).model
    assert_same_tables(model.model, whole, 1e-12)
    for variable in whole:
        assert_allclose(model.model[variable.name].counts, variable.counts, rtol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_with_missing_values_it_is_the_fixed_point_of_incremental_em(seed):
    random = np.random.default_rng(seed)
    truth = random_network(random, zeros=False)
    old, new = (random_codes(truth, random, 150, 0.2) for _ in range(2))
    before = bnspark.fit(truth, as_table(truth, old)).model
    result = bnspark.update(before, as_table(truth, new), batch_id=1, tol=1e-9)
    expected, log_likelihood = enumerated(result.model, new, keep_barren=False)
    for variable in result.model:
        assert_allclose(variable.counts, before[variable.name].counts + expected[variable.name], atol=1e-6)
    assert result.log_likelihood == pytest.approx(log_likelihood)


def test_fading_forgets_counts_and_not_the_prior():
    result = bnspark.update(bnspark.fit(COIN, flips(80, 20), virtual_count=2), flips(0, 10), fade=0.5, batch_id=1)
    assert (counts(result), result.model.probability("X", "h")) == ([[40, 20]], pytest.approx(42 / 64))


def test_an_experts_table_is_worth_the_cases_given_once():
    expert = network({"name": "X", "states": ["h", "t"], "table": [[0.9, 0.1]]})
    with pytest.raises(bnspark.InputError, match="prior_strength"):
        bnspark.update(expert, flips(0, 10), batch_id=1)
    first = bnspark.update(expert, flips(0, 10), batch_id=1, prior_strength=100)
    second = bnspark.update(first, flips(0, 10), batch_id=2, prior_strength=100)
    assert second.model.probability("X", "h") == pytest.approx(90 / 120)


@pytest.mark.parametrize(
    ("fitted", "cases", "options", "message"),
    [
        ({"textbook": True}, flips(1, 1), {"batch_id": 1}, "textbook=True"),
        ({}, flips(1, 1), {}, "batch_id"),
        ({}, table("X", "edge"), {"batch_id": 1}, '(?s)"edge".*new state'),
        ({}, flips(1, 1), {"batch_id": 1, "fade": 2}, "fade"),
        ({}, flips(1, 1), {"fade": 0.5}, "one period.*`batch_id`"),
    ],
)
def test_what_cannot_be_updated_is_refused(fitted, cases, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.update(bnspark.fit(COIN, flips(3, 2), **fitted), cases, **options)


def test_a_batch_counts_once(tmp_path):
    first = bnspark.fit(COIN, flips(3, 2), out=tmp_path / "first")
    for _ in range(2):
        apart = bnspark.update(first, flips(1, 0), batch_id="monday", out=tmp_path / "apart")
        in_place = bnspark.update(tmp_path / "first", flips(1, 0), batch_id="monday", out=tmp_path / "first")
        assert counts(apart) == counts(in_place) == [[4, 2]]


def test_guessed_counts_that_new_cases_contradict_ask_for_a_refit(tmp_path):
    blank = bnspark.sample(PAIR, 2_000).set_column(0, "A", pa.nulls(2_000))
    bnspark.fit(network(*({**each, "table": None} for each in PAIR["variables"])), blank, out=tmp_path)
    before = (tmp_path / "model.json").read_bytes()
    with pytest.raises(bnspark.RefusedError, match=r"mostly inferred(?s:.*)Fit again"):
        bnspark.update(tmp_path, bnspark.sample(PAIR, 2_000, seed=1), batch_id=1, out=tmp_path)
    assert (tmp_path / "model.json").read_bytes() == before


@pytest.mark.parametrize("seed", range(8))
def test_inferred_counts_that_were_right_are_kept(seed):
    model = bnspark.fit(GRASS, bnspark.sample(GRASS, 20_000, missing_rate=0.5, seed=seed))
    result = bnspark.update(model, bnspark.sample(GRASS, 2_000, seed=99 - seed), batch_id=1)
    assert_same_tables(result.model, bnspark.load(GRASS), 0.06)


def test_hidden_states_keep_their_meaning_when_their_shares_change_places():
    def classes(share):
        items = ({"name": n, "states": [0, 1], "parents": ["H"], "table": [[0.9, 0.1], [0.1, 0.9]]} for n in "ABCD")
        return network({"name": "H", "states": ["p", "q"], "table": [[share, 1 - share]]}, *items)

    first = bnspark.fit("[H][A|H][B|H][C|H][D|H]", bnspark.sample(classes(0.7), 2_000), hidden="H=2")
    model = bnspark.update(first, bnspark.sample(classes(0.1), 18_000, seed=1), batch_id=1).model
    assert_allclose(model.table("H"), [[0.16, 0.84]], atol=0.02)
    assert_allclose(model.table("A"), [[0.9, 0.1], [0.1, 0.9]], atol=0.03)


class TestGrowingTable:
    @pytest.fixture
    def update(self, tmp_path):
        write(tmp_path / "table" / "day=1" / "part.parquet", flips(3, 2))
        bnspark.fit(COIN, tmp_path / "table", out=tmp_path / "model", **self.WAY)
        return lambda cases="table", **options: bnspark.update(
            tmp_path / "model", tmp_path / cases, **({"out": tmp_path / "model"} | self.WAY | options)
        )

    WAY = {"engine": "local"}  # noqa: RUF012

    def test_only_new_files_are_read(self, update, tmp_path):
        write(tmp_path / "table" / "day=2" / "part.parquet", flips(4, 1))
        assert (counts(result := update()), result.run["cases"]) == ([[7, 3]], 5)
        before = (tmp_path / "model" / "model.json").read_bytes()
        write(tmp_path / "table" / "day=3" / "empty.parquet", flips(0, 0))
        assert update().run["unchanged"]
        assert (tmp_path / "model" / "model.json").read_bytes() == before
        assert json.loads((tmp_path / "model" / "run.json").read_text())["status"] == "converged"
        assert counts(update(out=tmp_path / "copy")) == bnspark.load(tmp_path / "copy")["X"].counts.tolist()

    def test_old_partitions_may_expire_and_the_table_may_move(self, update, tmp_path):
        write(tmp_path / "table" / "day=2" / "part.parquet", flips(1, 0))
        update()
        shutil.rmtree(tmp_path / "table" / "day=1")
        os.utime(tmp_path / "table" / "day=2" / "part.parquet", (0, 0))
        write(tmp_path / "table" / "day=3" / "part.parquet", flips(0, 1))
        assert counts(update(expired=True)) == [[4, 3]]
        write((tmp_path / "table").rename(tmp_path / "moved") / "day=4" / "part.parquet", flips(5, 0))
        assert counts(update("moved")) == [[9, 3]]

    def test_a_glob_may_name_only_the_new_files(self, update, tmp_path):
        write(tmp_path / "table" / "day=1" / "late.parquet", flips(1, 0))
        assert counts(update("table/*/{late,later}.parquet")) == [[4, 2]]

    @pytest.mark.parametrize("name", ["day=1/part.parquet", "day=1/compacted.parquet", "month=1/part.parquet"])
    def test_rewritten_files_are_refused(self, update, tmp_path, name):
        (tmp_path / "table" / "day=1" / "part.parquet").unlink()
        write(tmp_path / "table" / name, flips(4, 2))
        with pytest.raises(bnspark.InputError, match="old cases cannot be told from new"):
            update()
        assert counts(update(batch_id="all of it is new")) == [[7, 4]]

    def test_a_batch_that_was_taken_in_does_not_hide_a_late_file(self, update, tmp_path):
        for heads in (1, 2):
            write(tmp_path / "table" / "day=2" / f"{heads}.parquet", flips(heads, 0))
            result = update(batch_id="day 2")
        assert counts(result) == [[6, 2]]

    def test_a_late_file_does_not_fade_the_model_again(self, update, tmp_path):
        for heads in (1, 2):
            write(tmp_path / "table" / "day=2" / f"{heads}.parquet", flips(heads, 0))
            result = update(batch_id="day 2", fade=0.5)
        assert counts(result) == [[1.5 + 1 + 2, 1]]


@pytest.mark.parametrize(
    ("before", "after", "heads"),
    [
        ("1=a 2=b", "1=a 2=b 3=c", 3),
        ("1=a 2=b 3=c", "2=b 3=c 4=de", "given way"),  # The oldest expires, which looks no different.
        ("1=a 2=b 3=c", "merged=ab 3=c", "given way"),
        ("d1/h0/p=a d1/h1/p=b d2/h0/p=c", "d1/h2/p=ab d2/h0/p=c", "given way"),
        ("01/1=a 01/2=b 02/1=c", "01=ab 02/1=c", "given way"),
        ("a=a", "a=ab", "have grown"),
    ],
)
@pytest.mark.parametrize("moves", [False, True])
def test_what_may_happen_to_a_table(tmp_path, before, after, heads, moves):
    def lay_out(root, files):
        for name, letters in (each.split("=") for each in files.split()):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / f"{name}.csv").write_text("X,id\n" + "".join(f"h,{letter}\n" for letter in letters))
        return root

    model = bnspark.fit(COIN, lay_out(tmp_path / "table", before), engine="local")
    shutil.rmtree(tmp_path / "table")
    root = lay_out(tmp_path / ("moved" if moves and len(after) > 4 else "table"), after)
    if isinstance(heads, int):
        model = bnspark.update(model, root, engine="local")
        assert counts(model) == counts(bnspark.update(model, root, engine="local")) == [[heads, 0]]
        return
    with pytest.raises(bnspark.InputError, match=heads):
        bnspark.update(model, root, engine="local", batch_id="a scheduler always gives one")
    if heads == "given way":
        assert counts(bnspark.update(model, root, engine="local", expired=True)) == [[5, 0]]


def test_a_large_file_that_is_only_touched_is_not_new(tmp_path):
    (tmp_path / "all.csv").write_text("X\n" + "h\n" * 50_000)
    model = bnspark.fit(COIN, tmp_path, engine="local")
    os.utime(tmp_path / "all.csv", (0, 0))
    assert bnspark.update(model, tmp_path, engine="local", batch_id=1).run["unchanged"]


def test_a_day_without_the_weight_column_does_not_forget_it():
    weighted = pa.table({"X": ["h"], "n": [100]})
    model = bnspark.update(bnspark.fit(COIN, weighted, frequency_weight="n"), flips(0, 1), batch_id=1)
    assert counts(bnspark.update(model, weighted, batch_id=2)) == [[200, 1]]


def test_an_update_in_place_goes_on_after_its_limit_and_counts_its_cases_once(tmp_path):
    for day in range(2):
        write(tmp_path / "table" / f"{day}.parquet", bnspark.sample(GRASS, 500, missing_rate=0.4, seed=day))
    first = bnspark.fit(GRASS, tmp_path / "table" / "0.parquet", out=tmp_path / "model", engine="local")
    options = {"cases": tmp_path / "table", "out": tmp_path / "model", "engine": "local"}
    assert bnspark.update(tmp_path / "model", **options, max_iter=2).status == "max_iterations"
    with pytest.raises(bnspark.InputError, match="did not converge"):
        bnspark.update(tmp_path / "model", bnspark.sample(GRASS, 5), batch_id=1)
    finished = bnspark.update(tmp_path / "model", **options)
    assert (finished.run["resumed"], "before" in finished.model.intake) == (True, False)
    assert_same_tables(finished.model, bnspark.update(first, tmp_path / "table", engine="local").model, 1e-12)


def test_yesterdays_model_is_a_warm_start():
    graph = "[Cloudy][Sprinkler|Cloudy][Rain|Cloudy][Grass|Sprinkler:Rain]"
    cases = bnspark.sample(GRASS, 50_000, missing_rate=0.7)
    cold, yesterday = bnspark.fit(graph, cases), bnspark.fit(graph, cases[:49_500])
    warm = bnspark.fit(yesterday, cases, init="network")
    assert_same_tables(warm.model, cold.model, 3e-4)
    assert warm.iterations < cold.iterations
