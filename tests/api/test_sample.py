import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.support.oracle import joint, random_network

MODEL = random_network(np.random.default_rng(4))


@pytest.mark.parametrize("seed", range(8))
def test_cases_follow_the_joint(seed):
    model = random_network(np.random.default_rng(seed), most=5)
    expected, cases = 100_000 * joint(model), bnspark.sample(model, 100_000, seed=seed)
    found = np.zeros(expected.shape)
    np.add.at(found, tuple(column.combine_chunks().indices.to_numpy() for column in cases.columns), 1)
    assert (np.abs(found - expected) <= 5 * np.sqrt(expected) + 2 * (expected > 0)).all()


def test_the_missing_rate_blanks_the_same_cases():
    whole, holed = (bnspark.sample(MODEL, 20_000, missing_rate=rate).to_pandas() for rate in (0, 0.3))
    assert holed.isna().to_numpy().mean() == pytest.approx(0.3, abs=0.01)
    assert holed.fillna(whole).equals(whole)


def test_files_hold_the_same_cases_as_plain_text(tmp_path):
    bnspark.sample(MODEL, 600_001, seed=3, missing_rate=0.1, out=tmp_path / "cases", engine="local")
    written = pq.read_table(tmp_path / "cases")
    assert set(written.schema.types) == {pa.string()}
    assert written.equals(bnspark.sample(MODEL, 600_001, seed=3, missing_rate=0.1).cast(written.schema))
    assert not written[:1000].equals(written[250_000:251_000])


def test_only_earlier_output_is_replaced_and_only_when_asked(tmp_path):
    out = tmp_path / "cases"
    bnspark.sample(MODEL, 5, out=out, engine="local")
    with pytest.raises(bnspark.InputError, match="overwrite=True"):
        bnspark.sample(MODEL, 6, out=out, engine="local")
    bnspark.sample(MODEL, 7, out=out, overwrite=True, engine="local")
    assert (pq.read_table(out).num_rows, [path.name for path in tmp_path.iterdir()]) == (7, ["cases"])
    pq.write_table(pq.read_table(out), tmp_path / "real.parquet")
    with pytest.raises(bnspark.InputError, match="did not write"):
        bnspark.sample(MODEL, 8, out=tmp_path / "real.parquet", overwrite=True, engine="local")
    (out / "notes.txt").touch()
    with pytest.raises(bnspark.InputError, match=r"notes\.txt"):
        bnspark.sample(MODEL, 8, out=out, overwrite=True, engine="local")


def test_a_network_without_tables_is_refused():
    with pytest.raises(bnspark.InputError, match='"A" has no table'):
        bnspark.sample("[A]", 5)
