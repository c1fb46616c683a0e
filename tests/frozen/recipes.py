"""The cases behind the frozen models. `random.Random.random` gives the same numbers in every Python."""

import os
from random import Random

import pyarrow as pa
from pyarrow.fs import FileSystem

GRAPH = "[A][B|A][C|A][D|A]"
MADE_UP_FOLDER = "/made/up"  # Stands for the folder in which the models were learned.
DAYS = {1: 200, 2: 9_000, 3: 300}  # The rows of each day's file. The second is over 64 KB, and the third is new.
WRITTEN_AT = 1_700_000_000


def rows(count, seed, loss=0.0):
    """A, and three noisy copies of it."""
    chance = Random(seed).random
    for _ in range(count):
        is_yes = chance() < 0.4
        values = [is_yes, *(is_yes != (chance() < error) for error in (0.1, 0.2, 0.15))]
        yield [None if chance() < loss else "yn"[not value] for value in values]


def cases(count, seed, loss=0.0):
    return pa.table(dict(zip("ABCD", zip(*rows(count, seed, loss), strict=True), strict=True)))


def text(count, seed, loss=0.0):
    lines = (",".join(value or "?" for value in row) for row in rows(count, seed, loss))
    return "\n".join(["A,B,C,D", *lines, ""]).encode()


def write_day(folder, day):
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"day-{day}.csv"
    file.write_bytes(text(DAYS[day], seed=day))
    os.utime(file, (WRITTEN_AT, WRITTEN_AT))


def put_cases(endpoint):
    """Put the cases of the interrupted fit on an S3 server, and give their URI."""
    options = f"endpoint_override={endpoint}&scheme=http&region=us-east-1&allow_bucket_creation=true"
    uri = f"s3://dummy:dummy@frozen/cases.csv?{options}"
    filesystem, path = FileSystem.from_uri(uri)
    filesystem.create_dir("frozen")
    with filesystem.open_output_stream(path) as stream:
        stream.write(text(400, seed=0, loss=0.4))
    return uri


def with_ages(table):
    chance = Random(0).random
    return table.append_column("Age", pa.array(round(20 + 40 * chance() + 15 * (a == "y")) for a in _first(table)))


def with_weights(table):
    return table.append_column("w", pa.array(3.0 if a == "y" else 0.5 for a in _first(table)))


def with_a_withheld(table):
    chance = Random(0).random
    kept = [None if chance() < (0.5 if a == "y" else 0.1) else a for a in _first(table)]
    return table.set_column(0, "A", pa.array(kept))


def _first(table):
    return table["A"].to_pylist()
