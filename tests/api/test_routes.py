"""Names, values and options are read alike by every route."""

import numpy as np
import pandas
import pytest

import bnspark
from bnspark.cli import run

CASES = pandas.DataFrame({0: [1, 1, 1, 2], 1: [1, 1, 2, 2]})


@pytest.mark.parametrize("number", [int, str, np.int64, np.uint8])
def test_names_and_states_that_are_numbers(number):
    zero, one, two = map(number, range(3))
    model = bnspark.fit("[0][1|0]", CASES, estimate="ml").model
    expected = pytest.approx({"1": 2 / 3, "2": 1 / 3})
    for given in ({zero: one}, {zero: 1.0}, pandas.Series({zero: one}), CASES.iloc[0, :1]):
        assert model.query(one, given) == expected
        assert model.query([one], given)["1"] == expected
        assert bnspark.query(model, one, given=given)["posterior"]["1"] == expected
        assert model.probability(one, two, given) == pytest.approx(1 / 3)
        assert model.evidence_probability(given) == pytest.approx(3 / 4)
        assert model.most_probable(given) == {"1": "1"}
    assert bnspark.query(model, zero)["posterior"].keys() == {"0"}
    assert (model.markov_blanket(zero), model.are_independent(zero, one)) == (["1"], False)
    assert model.table(zero).tolist() == [[0.75, 0.25]]
    assert bnspark.evaluate(model, CASES, target=zero)["models"][0]["accuracy"] == 0.75


def test_numpy_values_in_options():
    options = {"map": {0: {np.int64(1): "low", np.float64(2): "high"}}, "missing": {1: np.int64(2)}}
    model = bnspark.fit("[0][1]", CASES, virtual_count=1, **options).model
    assert (model[0].states, model[1].states) == (("high", "low"), ("1",))
    assert model.probability(0, 1) == model.probability(0, "low") == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    "command",
    [
        lambda **options: bnspark.fit("[0][1|0]", CASES, **options),
        lambda **options: bnspark.structure(CASES, **options),
        lambda **options: bnspark.evaluate("[0][1|0]", CASES, folds=2, **options),
        lambda **options: bnspark.sensitivity("[0][1|0]", CASES, withheld="0=1", **options),
    ],
)
def test_two_priors_are_refused(command):
    with pytest.raises(bnspark.InputError, match="`virtual_count` and `ess` each set"):
        command(ess=3, virtual_count=2)


@pytest.mark.parametrize(
    ("command", "absent"),
    [("structure", "--hidden --fixed --learn --prior-strength"), ("diagnose", "--iterate --seed")],
)
def test_help_lists_only_options_that_are_used(command, absent, capsys):
    run([command, "--help"])
    words = set(capsys.readouterr().out.split())
    assert "--exclude" in words
    assert not words & set(absent.split())


@pytest.mark.parametrize("option", [{"ess": 3}, {"virtual_count": 0}, {"estimate": "ml"}, {"restarts": 2}])
def test_options_of_a_refit_are_refused_without_folds(option):
    with pytest.raises(bnspark.InputError, match="no effect without `folds`"):
        bnspark.evaluate(bnspark.fit("[0][1|0]", CASES), CASES, **option)
