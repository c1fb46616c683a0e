"""How right the defaults are: on real tables beside scikit-learn and bnlearn, and against known networks."""

import os
import shutil
import sys
import time
from dataclasses import replace

import numpy as np
import pandas
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

import bnspark
from benchmarks.harness import NETWORKS, ROOT, WORK, cases, fit, line, network, timed, verdict, warm
from benchmarks.real_tables import Table, generate_tables, load_nhanes

SPLITS = 3
SEEDS = 10
BLANKED = ["BMI", "BPSysAve", "Diabetes", "Depressed", "HealthGen", "SleepTrouble"]


def judge(ratio: float, most: float) -> str:
    return f"{ratio:.3f} (at most {most:g}: {'met' if ratio <= most else 'MISSED'})"


def find_log_loss(probabilities: np.ndarray, states: np.ndarray, truth: pandas.Series) -> float:
    """A state that a peer has never seen gets one chance in a thousand."""
    is_true = np.asarray(truth)[:, None] == np.asarray(states)
    return float(-np.log(np.where(is_true.any(axis=1), (probabilities * is_true).sum(axis=1), 1e-3)).mean())


def score(model: bnspark.Result, held_out: pandas.DataFrame, target: str, **options: str) -> float:
    return bnspark.evaluate(model, held_out, target=target, **options)["models"][0]["log_loss"]


def to_codes(frame: pandas.DataFrame, bins: int) -> pandas.DataFrame:
    """For tools that need states. Many numbers are cut into bins of equal frequency."""
    codes = {}
    for name, column in frame.items():
        is_measured = column.dtype.kind in "if" and column.nunique() > 7
        numbered = pandas.factorize(pandas.qcut(column, bins, duplicates="drop") if is_measured else column, sort=True)
        codes[name] = numbered[0]
    return pandas.DataFrame(codes)


def ask_bnlearn(codes: pandas.DataFrame, size: int, target: str, task: str) -> float:
    """It learns from the first rows, and is scored on the others."""
    codes.rename(columns={target: "TARGET"}).to_csv(WORK / "codes.csv", index=False)
    return float(
        timed("Rscript", ROOT / "benchmarks/scripts/bnlearn_accuracy.R", WORK / "codes.csv", size, task).output
    )


def many_parents(table: Table) -> None:
    """On the complete cases, with the same three bins for every tool."""
    target = table.target
    codes = to_codes(table.cases[[*table.parents, target]].dropna(), bins=3)
    variables = [{"name": name, "states": list(range(codes[name].max() + 1))} for name in codes]
    variables[-1]["parents"] = table.parents
    for size in (size for size in (100, 300, 1_000, 10_000) if size < len(codes) - 100):
        losses = []
        for seed in range(SPLITS):
            shuffled = codes.sample(frac=1, random_state=seed)
            seen, held_out = shuffled[:size], shuffled[size:]
            dummies = pandas.get_dummies(shuffled[table.parents].astype(str)).to_numpy(float)
            tuned = GridSearchCV(
                LogisticRegression(max_iter=1_000),
                {"C": [0.03, 0.1, 0.3, 1, 3, 10]},
                scoring=lambda model, x, y: -find_log_loss(model.predict_proba(x), model.classes_, y),
                cv=KFold(5),
            ).fit(dummies[:size], seen[target])
            losses.append(
                [
                    score(bnspark.fit({"variables": variables}, seen), held_out, target),
                    find_log_loss(tuned.predict_proba(dummies[size:]), tuned.classes_, held_out[target]),
                    score(bnspark.fit({"variables": variables}, seen, virtual_count=1), held_out, target),
                    ask_bnlearn(shuffled, size, target, "family"),
                ]
            )
        ours, regression, added, bnlearn = np.mean(losses, axis=0)
        figures = f"{ours:.3f}", f"regression {regression:.3f}", f"add 1 {added:.3f}", f"bnlearn {bnlearn:.3f}"
        line(f"{table.name}, {size:,} cases", *figures, judge(ours / regression, 1.03))


def learned_graph(table: Table) -> float:
    """bnspark and boosting take the table as it is. For bnlearn it is binned, and missing is a state."""
    target = table.target
    known = table.cases.dropna(subset=[target])
    size = min(8_000, len(known) * 2 // 3)
    losses = []
    for seed in range(SPLITS):
        shuffled = known.sample(frac=1, random_state=seed)
        seen, held_out = shuffled[:size], shuffled[size:]
        features = shuffled.drop(columns=target)
        features = features.astype({name: "category" for name, own in features.items() if own.dtype.kind not in "if"})
        boosted = HistGradientBoostingClassifier(learning_rate=0.05, max_iter=500, early_stopping=True, random_state=0)
        boosted.fit(features[:size], seen[target])
        losses.append(
            [
                score(bnspark.structure(seen), held_out, target, unknown="missing"),
                find_log_loss(boosted.predict_proba(features[size:]), boosted.classes_, held_out[target]),
                ask_bnlearn(to_codes(shuffled, bins=4), size, target, "graph"),
            ]
        )
    ours, boosting, bnlearn = np.mean(losses, axis=0)
    figures = f"{ours:.3f}", f"boosting {boosting:.3f}", f"bnlearn {bnlearn:.3f}", f"{ours / boosting:.3f}"
    line(f"{table.name}, {size:,} cases", *figures)
    return ours / boosting


def without_tables(model: bnspark.Model) -> bnspark.Network:
    return bnspark.Network(tuple(replace(variable, table=None) for variable in model))


def divergence(name: str) -> list[float]:
    """The Kullback-Leibler divergence from the truth, as a share of that of adding 1."""
    truth = bnspark.load(network(name))
    graph = without_tables(truth)
    many = bnspark.fit(graph, bnspark.sample(truth, 100_000, seed=SEEDS), estimate="ml").model
    joints = [many[own.name].counts.sum(axis=1, keepdims=True) / 100_000 * own.table for own in truth]

    def diverge(model: bnspark.Model) -> float:
        tables = zip(joints, truth, model, strict=True)
        return sum(joint[joint > 0] @ np.log(true.table / own.table)[joint > 0] for joint, true, own in tables)

    ratios = []
    for missing in (0.0, 0.2):
        for size in (200, 1_000, 5_000):
            totals = np.zeros(2)
            for seed in range(SEEDS):
                sample = bnspark.sample(truth, size, missing_rate=missing, seed=seed)
                with np.errstate(divide="ignore"):
                    totals += [diverge(bnspark.fit(graph, sample, virtual_count=a).model) for a in (None, 1)]
            ratios.append(totals[0] / totals[1])
    line(name, *(f"{ratio:.2f}" for ratio in ratios))
    return ratios


def query_coverage(name: str, size: int, missing: float) -> None:
    """Of random questions with up to two findings. Probabilities from 1% to 99% count."""
    truth = bnspark.load(network(name))
    random = np.random.default_rng(0)
    covered = []
    for seed in range(40):
        sample = bnspark.sample(truth, size, missing_rate=missing, seed=seed)
        model = bnspark.fit(without_tables(truth), sample, intervals=True).model
        for case in bnspark.sample(truth, 3, seed=1_000 + seed).to_pylist():
            target, *others = random.choice(truth.names, 3, replace=False).tolist()
            given = {other: case[other] for other in others[: random.integers(3)]}
            ends = bnspark.query(model, target, given=given)["interval"][target]
            answers = truth.query(target, given).items()
            covered += [ends[state][0] <= p <= ends[state][1] for state, p in answers if 0.01 < p < 0.99]
    line(f"{name}, {size:,} cases, {missing:.0%} missing", f"{np.mean(covered):.1%} of {len(covered)} answers")


def imputation() -> None:
    table = load_nhanes().sample(4_000, random_state=0)
    random = np.random.default_rng(0)
    blanked = table.assign(**{name: table[name].mask(random.random(len(table)) < 0.3) for name in BLANKED})
    blanked.to_csv(WORK / "blanked.csv", index=False)
    started = time.perf_counter()
    model = bnspark.structure(blanked)
    learned = time.perf_counter()
    drawn = bnspark.predict(model, blanked, impute=True, draws=20)
    seconds = time.perf_counter() - learned
    theirs, share = map(
        float, timed("Rscript", ROOT / "benchmarks/scripts/mice.R", WORK / "blanked.csv").output.split()
    )
    line("20 draws", f"{seconds:.2f} s", f"mice {theirs:.1f} s", verdict(theirs / seconds, 10))
    line("learning the graph for them", f"{learned - started:.1f} s")
    shares = (frame["Diabetes"].dropna().eq("Yes").mean() for frame in (table, drawn))
    line("share with diabetes", "true {:.1%}, drawn {:.1%}".format(*shares), f"mice {share:.1%}")
    is_blanked = blanked["BMI"].isna() & table["BMI"].notna()
    filled = bnspark.predict(model, blanked, impute=True)["BMI"]
    others = table.drop(columns="BMI").assign(**{name: blanked[name] for name in BLANKED[1:]})
    is_seen = blanked["BMI"].notna()
    boosted = HistGradientBoostingRegressor(learning_rate=0.05, early_stopping=True, random_state=0)
    guesses = boosted.fit(others[is_seen], table["BMI"][is_seen]).predict(others[is_blanked])
    ours, boosting = (np.sqrt(((own - table["BMI"][is_blanked]) ** 2).mean()) for own in (filled[is_blanked], guesses))
    line("error of the filled BMI", f"{ours:.2f}", f"boosting {boosting:.2f}", judge(ours / boosting, 1.07))


def cost() -> None:
    """Whole processes on the local engine, where the prior's share of the time is largest. The best of three."""
    warm()
    for name, size, missing, most in (
        ("alarm", 10_000_000, 0.2, 1.1),
        ("munin", 1_000, 0.0, 2),
        ("munin", 1_000, 0.2, 2),
    ):
        graph = WORK / f"{name}-graph.json"
        bnspark.convert(without_tables(bnspark.load(network(name))), graph, overwrite=True)
        data = cases(network(name), size, missing)
        ways = ([], ["--virtual-count", 1])
        runs = [[fit("command", graph, data, "--engine", "local", *way).seconds for way in ways] for _ in range(3)]
        learned, added = np.min(runs, axis=0)
        figures = f"{learned:.1f} s", f"add 1 {added:.1f} s", judge(learned / added, most)
        line(f"{name}, {size:,} cases, {missing:.0%} missing", *figures)


def parents_part() -> None:
    for table in generate_tables():
        many_parents(table)


def graphs_part() -> None:
    line("mean ratio to boosting", judge(np.mean([learned_graph(table) for table in generate_tables()]), 1.03))


def divergence_part() -> None:
    names = os.environ.get("NETWORKS", "").split() or sorted(own.name.split(".")[0] for own in NETWORKS.glob("*.bif*"))
    line("cases, complete and then 20% missing", "200, 1,000 and 5,000")
    ratios = np.array([divergence(name) for name in names])
    line("geometric mean; largest", judge(np.exp(np.log(ratios).mean()), 0.75), judge(ratios.max(), 1.1))


def coverage_part() -> None:
    for name, size, missing in (("insurance", 200, 0.0), ("alarm", 200, 0.2), ("hepar2", 500, 0.0)):
        query_coverage(name, size, missing)


PARTS = {
    "parents": ("Held-out log-loss of a child of 6 to 8 parents", parents_part),
    "graphs": ("Held-out log-loss from a learned graph", graphs_part),
    "divergence": ("Divergence from the true network, as a share of that of adding 1", divergence_part),
    "coverage": ("Coverage of the 95% intervals of queries", coverage_part),
    "imputation": ("Imputation on 4,000 rows of NHANES", imputation),
    "cost": ("What learning the prior adds to a fit", cost),
}


def main() -> None:
    """PARTS and NETWORKS in the environment pick some of them."""
    if not shutil.which("Rscript"):
        sys.exit("This section needs Rscript on the path, with bnlearn and mice: conda-forge has r-bnlearn and r-mice.")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in os.environ.get("PARTS", "").split() or PARTS:
        title, part = PARTS[name]
        print(f" {title}", flush=True)
        part()
