"""Right answers on real tables, with no options beyond those that state the question."""

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta

import bnspark
from tests.support.cases import network
from tests.support.neighbours import blanked_survey, shuffled_survey
from tests.support.public import public

RISKS = ["qsmk", "sex", "race", "age", "education", "smokeintensity", "exercise"]
BINS = {"age": 4, "smokeintensity": 3}
OF_THE_DEATHS = beta.ppf([0.025, 0.975], 318.5, 1_311.5)  # Jeffreys's interval for 318 of 1,629.


def child_of(parents, child):
    return network(*({"name": name} for name in parents), {"name": child, "parents": parents})


def ask_about_death(graph, **options):
    result = bnspark.fit(graph, pandas.read_csv(public("real/nhefs.csv.gz")), bins=BINS, intervals=True, **options)
    answer = bnspark.query(result, "death")
    return answer["posterior"]["death"]["1"], answer["interval"]["death"]["1"]


def test_a_rare_outcome_with_seven_parents_keeps_its_share():
    """The graph takes the parents to be independent, which moves the share a little."""
    share, ends = ask_about_death(child_of(RISKS, "death"))
    assert share == pytest.approx(318 / 1_629, abs=0.007)
    assert_allclose(ends, OF_THE_DEATHS, atol=0.008)


def test_a_saturated_model_gives_the_binomial_interval():
    names = [*RISKS, "death"]
    graph = network(*({"name": name, "parents": names[:place]} for place, name in enumerate(names)))
    share, ends = ask_about_death(graph, estimate="ml")
    assert share == pytest.approx(318 / 1_629)
    assert_allclose(ends, OF_THE_DEATHS, atol=0.002)


@pytest.mark.parametrize(("cases", "of_regression"), [(500, 0.357), (8_000, 0.344)])
def test_diabetes_is_predicted_as_well_as_by_logistic_regression(cases, of_regression):
    graph = child_of(["Age", "BMI", "BPSysAve", "Race1", "Education", "PhysActive", "Gender"], "Diabetes")
    cuts = {"Age": [40, 60], "BMI": [25, 30], "BPSysAve": [130]}
    losses = []
    for seed in range(3):
        table = pandas.read_parquet(public("real/nhanes_adults.parquet")).sample(frac=1, random_state=seed)
        result = bnspark.fit(graph, table[:cases], cuts=cuts)
        losses.append(bnspark.evaluate(result, table[cases:], target="Diabetes")["models"][0]["log_loss"])
    assert np.mean(losses) < 1.03 * of_regression


def test_latent_classes_have_the_shares_that_polca_finds():
    graph = "[H][PURPOSE|H][ACCURACY|H][UNDERSTA|H][COOPERAT|H]"
    classes = bnspark.fit(graph, pandas.read_csv(public("real/gss82.csv")), hidden="H=3", intervals=True).model["H"]
    published = np.array([[0.621, 0.207, 0.172]])
    assert_allclose(classes.table, published, atol=0.025)
    assert ((classes.lower < published) & (published < classes.upper)).all()


def test_the_dead_stay_dead():
    visits = pandas.read_csv(public("sequences/cav.csv"))
    visits["year"] = visits["years"].round().astype(int)
    by_year = visits.groupby(["PTNUM", "year"])["state"].last().unstack().loc[:, :3].add_prefix("Y")
    states = {"states": [1, 2, 3, 4]}
    rows = [[0.25] * 4] * 3 + [[0, 0, 0, 1]]
    years = ({"name": f"Y{year}", "parents": [f"Y{year - 1}"], "table": rows, **states} for year in (1, 2, 3))
    model = bnspark.fit(network({"name": "Y0", **states}, *years), by_year).model
    assert model.query("Y2", {"Y1": 4}) == {"1": 0, "2": 0, "3": 0, "4": 1}
    assert model.query("Y3", {"Y1": 4})["4"] == 1
    assert model.query("Y2", {"Y1": 1})["1"] > 0.7


def test_a_learned_graph_predicts_diabetes_nearly_as_well_as_boosting():
    losses = []
    for seed in range(3):
        table = pandas.read_parquet(public("real/nhanes_adults.parquet")).iloc[:, :22].sample(frac=1, random_state=seed)
        result = bnspark.structure(table[:8_000])
        losses.append(bnspark.evaluate(result, table[8_000:], target="Diabetes")["models"][0]["log_loss"])
    assert np.mean(losses) < 1.03 * 0.320


def test_a_filled_bmi_is_nearly_as_close_as_that_of_boosting():
    cases, _ = blanked_survey()
    whole = shuffled_survey(np.random.default_rng(0))
    filled = bnspark.predict(bnspark.structure(cases), cases, impute=True)
    errors = (filled["BMI"] - whole["BMI"])[cases["BMI"].isna()].dropna()
    assert len(errors) > 1_000
    assert np.sqrt((errors**2).mean()) < 1.07 * 6.43
