"""Public tables of real cases, each with a variable to predict."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas
import statsmodels.api as statsmodels
from sklearn import datasets

from benchmarks.harness import DATA


class Table(NamedTuple):
    name: str
    cases: pandas.DataFrame
    target: str
    parents: list[str]  # six to eight of its other columns


def load_nhanes() -> pandas.DataFrame:
    return pandas.read_parquet(DATA / "real/nhanes_adults.parquet").iloc[:, :22]


def generate_tables() -> Iterator[Table]:
    """The default prior was tuned on the first three, and on none of the others."""
    yield Table(
        "nhanes", load_nhanes(), "Diabetes", ["Age", "BMI", "BPSysAve", "Race1", "Education", "PhysActive", "Gender"]
    )
    parents = ["qsmk", "sex", "race", "age", "education", "smokeintensity", "exercise"]
    at_baseline = ["marital", "ht", "wt71", "smokeyrs", "alcoholfreq", "active", "cholesterol", "income", "death"]
    yield Table("nhefs", pandas.read_csv(DATA / "real/nhefs.csv.gz")[parents + at_baseline], "death", parents)
    adult = pandas.read_csv(DATA / "cases/adult.data.gz", skipinitialspace=True, na_values="?").drop(columns="fnlwgt")
    yield Table("adult", adult, "Salary", ["age", "education-num", "marital-status", "relationship", "sex", "race"])

    titanic = pandas.read_csv(DATA / "cases/titanic_train.csv").drop(columns=["PassengerId", "Name", "Ticket", "Cabin"])
    yield Table("titanic", titanic, "Survived", ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare"])
    votes = pandas.read_csv(DATA / "cases/house-votes-84.data", skipinitialspace=True, na_values="?")
    yield Table("house votes", votes, "Class", list(votes.columns[[1, 3, 5, 7, 9, 11, 12]]))
    election = pandas.read_csv(DATA / "cases/election.csv")
    yield Table("election", election, "VOTE3", ["MORALG", "CARESG", "LEADG", "MORALB", "CARESB", "LEADB"])
    fair = statsmodels.datasets.fair.load_pandas().data
    yield Table("fair", fair.assign(affairs=fair["affairs"] > 0), "affairs", list(fair.columns[:7]))
    anes = statsmodels.datasets.anes96.load_pandas().data.drop(columns="logpopul")
    yield Table("anes96", anes, "vote", ["selfLR", "ClinLR", "DoleLR", "age", "educ", "income"])
    rand = statsmodels.datasets.randhie.load_pandas().data
    parents = ["lncoins", "idp", "lpi", "fmde", "physlm", "disea", "hlthg", "hlthf"]
    yield Table("randhie", rand.assign(mdvis=rand["mdvis"] > 0), "mdvis", parents)
    cancer = datasets.load_breast_cancer(as_frame=True).frame
    yield Table("breast cancer", cancer, "target", list(cancer.columns[:7]))
    diabetes = datasets.load_diabetes(as_frame=True).frame
    diabetes["target"] = diabetes["target"] > diabetes["target"].median()
    yield Table("diabetes", diabetes, "target", ["age", "sex", "bmi", "bp", "s1", "s3", "s5"])
