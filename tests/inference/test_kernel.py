"""The kernels against enumeration of the joint."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from bnspark.inference.layout import make_layout
from bnspark.inference.merge import Merger, by_bucket
from bnspark.inference.pack import Block, Packer
from bnspark.inference.records import record_at, record_starts, records_in
from bnspark.inference.run import Runner
from bnspark.inference.split import Splitter
from bnspark.network import Network, Variable
from tests.support.oracle import enumerated, random_codes, random_network


def flat(network):
    return np.concatenate([variable.table.ravel() for variable in network])


def e_step(network, codes, weights=None, keep_barren=True, tables=None, table_bytes=1 << 20):
    layout = make_layout(network)
    tables = flat(network)[None] if tables is None else tables
    splitter, merger, runner = Splitter(layout, keep_barren), Merger(layout, table_bytes), Runner(layout, tables)
    weights = np.ones(codes.shape[1]) if weights is None else weights
    merged = [
        each for records, _ in splitter.split(np.ascontiguousarray(codes), weights) for each in merger.add(records)
    ]
    for records in [*merged, *merger.flush()]:
        for block, _ in Packer(layout).blocks(records):
            runner.run(Block.from_bytes(block.to_bytes(), layout))
    seen = splitter.counts > 0
    return runner.counts + splitter.counts, runner.log_likelihood + np.log(tables[:, seen]) @ splitter.counts[seen]


@pytest.mark.parametrize("keep_barren", [True, False])
@pytest.mark.parametrize("seed", range(100))
def test_counts_and_likelihood_equal_enumeration(seed, keep_barren):
    random = np.random.default_rng(seed)
    network = random_network(random, most=8)
    codes, weights = random_codes(network, random, 40), random.choice([0, 0.5, 1, 3], 40)
    expected, log_likelihood = enumerated(network, codes, weights, keep_barren)
    counts, found = e_step(network, codes, weights, keep_barren)
    np.testing.assert_allclose(counts[0], np.concatenate([each.ravel() for each in expected.values()]), 0, 1e-10)
    assert found[0] == pytest.approx(log_likelihood, abs=1e-10)


@pytest.mark.parametrize("sets", [2, 3, 5])
def test_sets_of_tables_in_one_pass_do_not_mix(sets):
    random = np.random.default_rng(sets)
    shape = random_network(np.random.default_rng(4), zeros=False)
    networks = [
        Network(
            tuple(
                Variable(v.name, v.states, v.parents, random.dirichlet(np.ones(len(v.states)), len(v.table)))
                for v in shape
            )
        )
        for _ in range(sets)
    ]
    codes = random_codes(shape, random, 50, 0.5)
    counts, found = e_step(shape, codes, tables=np.stack([flat(each) for each in networks]))
    for place, network in enumerate(networks):
        expected, log_likelihood = enumerated(network, codes)
        np.testing.assert_allclose(
            counts[place], np.concatenate([each.ravel() for each in expected.values()]), 0, 1e-10
        )
        assert found[place] == pytest.approx(log_likelihood, abs=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_row_order_and_a_full_table_change_nothing(seed):
    random = np.random.default_rng(seed)
    network = random_network(random, most=9)
    codes = random_codes(network, random, 20_000, 0.4)
    counts, log_likelihood = e_step(network, codes)
    others = e_step(network, codes[:, random.permutation(20_000)], table_bytes=2_000)
    np.testing.assert_allclose(others[0], counts, rtol=1e-9)
    np.testing.assert_allclose(others[1], log_likelihood, rtol=1e-9, atol=1e-9)


def merged_by_bucket(layout, partitions):
    """Merge each partition by itself, then each bucket. Yield the bucket, key and weight of every record left."""
    mergers = defaultdict(lambda: Merger(layout, 1 << 20))
    for codes in partitions:
        merger = Merger(layout)
        for records, _ in Splitter(layout, False).split(np.ascontiguousarray(codes), np.ones(codes.shape[1])):
            assert not list(merger.add(records))
        (distinct,) = merger.flush()
        for bucket, units in by_bucket(distinct):
            assert not list(mergers[bucket].add(records_in(units, layout)))
    for bucket, merger in mergers.items():
        (records,) = merger.flush()
        for start in record_starts(records):
            yield bucket, record_at(records, start)[1:].tobytes(), records.weights[start]


@pytest.mark.parametrize(
    ("sizes", "most_copies", "buckets"),
    [((15_000, 12_000, 3_000), 1, 256), ((200, 200, 200), 1, 1), ((20_000, 5_000, 200, 200), 2, 256)],
    ids=["crowded in all", "crowded in none", "crowded in some"],
)
def test_equal_fragments_from_different_partitions_are_merged(sizes, most_copies, buckets):
    children = [Variable(f"C{n}", tuple("abcd"), ("H",)) for n in range(7)]
    layout = make_layout(Network((Variable("H", ("0", "1")), *children)))
    codes = np.random.default_rng(0).integers(0, 4, (8, sum(sizes)), dtype=np.int16)
    codes[0] = -1
    left = list(merged_by_bucket(layout, np.split(codes, np.cumsum(sizes)[:-1], axis=1)))
    weights = Counter()
    for _, key, weight in left:
        weights[key] += weight
    assert sorted(weights.values()) == sorted(np.unique(codes, axis=1, return_counts=True)[1])
    assert max(Counter(key for _, key, _ in left).values()) <= most_copies
    assert len({bucket for bucket, _, _ in left}) == buckets


def test_a_hidden_chain_of_5000_variables_does_not_underflow():
    """A reading is as likely under either state, so the likelihood is 0.01 ** 2500 and the chain keeps its prior."""
    stay, variables = np.array([[0.9, 0.1], [0.1, 0.9]]), []
    for n in range(2500):
        variables += [
            Variable(f"H{n}", ("a", "b"), (f"H{n - 1}",) if n else (), stay if n else np.array([[0.5, 0.5]])),
            Variable(f"O{n}", ("x", "y"), (f"H{n}",), np.array([[0.01, 0.99], [0.01, 0.99]])),
        ]
    counts, log_likelihood = e_step(Network(tuple(variables)), np.array([[-1], [0]] * 2500, dtype=np.int16))
    assert log_likelihood[0] == pytest.approx(2500 * np.log(0.01), rel=1e-12)
    np.testing.assert_allclose(counts[0, -8:], [0.45, 0.05, 0.05, 0.45, 0.5, 0, 0.5, 0], atol=1e-10)


def test_a_parent_of_5000_children_does_not_underflow():
    rows = np.array([[0.3, 0.7], [0.7, 0.3]])
    children = [Variable(f"C{n}", ("x", "y"), ("H",), rows) for n in range(5001)]
    network = Network((Variable("H", ("a", "b"), (), np.array([[0.5, 0.5]])), *children))
    counts, log_likelihood = e_step(network, np.array([[-1], *[[n % 2] for n in range(5001)]], dtype=np.int16))
    assert log_likelihood[0] == pytest.approx(2500 * np.log(0.21) + np.log(0.5), rel=1e-12)
    np.testing.assert_allclose(counts[0, :2], [0.3, 0.7], atol=1e-10)


def test_tables_past_16_bits_equal_enumeration():
    random = np.random.default_rng(0)

    def variable(name, states, parents=(), rows=1):
        return Variable(name, tuple(map(str, range(states))), parents, random.dirichlet(np.ones(states), rows))

    network = Network((variable("A", 50), variable("B", 40), variable("C", 45, ("A", "B"), 2000)))
    assert make_layout(network).family_of.dtype == np.uint32
    codes = random_codes(network, random, 30, 0.5)
    expected, log_likelihood = enumerated(network, codes)
    counts, found = e_step(network, codes)
    np.testing.assert_allclose(counts[0], np.concatenate([each.ravel() for each in expected.values()]), 0, 1e-10)
    assert found[0] == pytest.approx(log_likelihood, abs=1e-10)


@pytest.mark.parametrize("through_messages", [False, True])
def test_a_state_that_many_children_speak_against_can_still_win(through_messages):
    rows, variables = np.array([[0.9, 0.1], [0.1, 0.9]]), [Variable("H", ("a", "b"), (), np.array([[0.5, 0.5]]))]
    codes = [[-1]]
    for n in range(800):
        if through_messages:
            variables.append(Variable(f"M{n}", ("a", "b"), ("H",), np.eye(2)))
            codes.append([-1])
        variables.append(Variable(f"C{n}", ("x", "y"), (f"M{n}" if through_messages else "H",), rows))
        codes.append([n >= 350])
    counts, log_likelihood = e_step(Network(tuple(variables)), np.array(codes, dtype=np.int16))
    assert log_likelihood[0] == pytest.approx(np.log(0.5) + 350 * np.log(0.1) + 450 * np.log(0.9), rel=1e-12)
    np.testing.assert_allclose(counts[0, :2], [0, 1], atol=1e-10)
