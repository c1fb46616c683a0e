"""The three kinds of missingness, simulated without the product."""

import numpy as np
import pyarrow as pa

POLL = "[Vote][Paper|Vote][Issue|Vote]"


def noisy(random, values, error):
    return values ^ (random.random(len(values)) < error)


def named(values, states, is_missing=None):
    return pa.array(np.array(states)[values.astype(int)], mask=is_missing)


def lossy_sensor(rows, loss, seed):
    random = np.random.default_rng(seed)
    is_hot = random.random(rows) < 0.4
    columns = {
        "Site": random.choice(6, rows, p=[0.5, 0.3, 0.1, 0.05, 0.04, 0.01]),
        "Shift": random.integers(0, 3, rows),
    }
    readings = {name: pa.array(noisy(random, is_hot, 0.1), mask=random.random(rows) < loss) for name in ("S1", "S2")}
    return pa.table(columns | readings)


def backup_test(rows):
    """The second test is run only when the first is negative."""
    random = np.random.default_rng(0)
    is_ill = random.random(rows) < 0.2
    first, backup = noisy(random, is_ill, 0.15), noisy(random, is_ill, 0.05)
    tests = {"First": named(first, ["neg", "pos"]), "Backup": named(backup, ["neg", "pos"], first)}
    return pa.table({"Disease": named(is_ill, ["no", "yes"]), **tests, "Ward": random.integers(0, 4, rows)})


def exit_poll(rows, seed=0):
    """Red has 45% of the votes. Half of its voters keep silent, and a tenth of Blue's."""
    random = np.random.default_rng(seed)
    is_red = random.random(rows) < 0.45
    vote = named(is_red, ["Blue", "Red"], random.random(rows) < np.where(is_red, 0.5, 0.1))
    return pa.table({"Vote": vote, "Paper": noisy(random, is_red, 0.25), "Issue": noisy(random, is_red, 0.3)})
