"""Intervals from multiple imputation, by Rubin's rules, on simulated cases whose truth is known."""

import numpy as np
import pyarrow as pa
import scipy.stats

import bnspark

DRAWS = 20
# Z is a fair coin, X depends on Z, and Y on X.
X_GIVEN_Z = np.array([0.25, 0.65])
Y_GIVEN_X = np.array([0.2, 0.55])
SHARE = np.mean(X_GIVEN_Z * Y_GIVEN_X[1] + (1 - X_GIVEN_Z) * Y_GIVEN_X[0])
LOG_ODDS_RATIO = np.diff(np.log(Y_GIVEN_X / (1 - Y_GIVEN_X)))[0]


def is_covered(truth, estimates, variances):
    between = (1 + 1 / DRAWS) * estimates.var(ddof=1)
    total = variances.mean() + between
    freedom = (DRAWS - 1) * (total / between) ** 2
    return abs(estimates.mean() - truth) <= scipy.stats.t.ppf(0.975, freedom) * np.sqrt(total)


def find_coverage(runs, rows=500, **options):
    """Of the share of Y, and of the log odds ratio of X and Y. Half of Y is missing, by Z, and a quarter of X."""
    covered = []
    for seed in range(runs):
        random = np.random.default_rng(seed)
        z = random.integers(0, 2, rows)
        x = 1 * (random.random(rows) < X_GIVEN_Z[z])
        y = 1 * (random.random(rows) < Y_GIVEN_X[x])
        lacks_x, lacks_y = random.random(rows) < 0.25, random.random(rows) < 0.35 + 0.3 * z
        cases = pa.table({"Z": z, "X": pa.array(x, mask=lacks_x), "Y": pa.array(y, mask=lacks_y)})
        model = bnspark.fit("[Z][X|Z][Y|X]", cases, **options)
        found = bnspark.predict(model, cases, impute=True, draws=DRAWS, seed=seed)
        cells = 4 * found["draw"].to_numpy() + 2 * found["X"].to_numpy() + found["Y"].to_numpy()
        counts = np.bincount(cells).reshape(DRAWS, 4)
        shares = counts[:, 1::2].sum(axis=1) / rows
        covered.append(
            [
                is_covered(SHARE, shares, shares * (1 - shares) / rows),
                is_covered(LOG_ODDS_RATIO, np.log(counts) @ [1, -1, -1, 1], (1 / counts).sum(axis=1)),
            ]
        )
    return np.mean(covered, axis=0)
