"""Which lines of a text file are its header and its cases, and how other programs' habits are read."""

import csv
import io
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.support.cases import network


@pytest.fixture
def saved(tmp_path):
    def save(text, name="cases.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def fit(graph, path, **options):
    return bnspark.fit(graph, path, engine="local", **options)


def counts(result, name):
    return dict(zip(result.model[name].states, result.model[name].counts.sum(axis=0), strict=True))


def lines(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


@pytest.mark.parametrize("title", ["", "Rankings\n\n"])
@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("items", ["123", "abc"])
def test_values_that_are_also_the_columns_names(saved, items, has_id, title):
    random = np.random.default_rng(0)
    rows = [[items[2], *items[:2]], *(random.permutation(list(items)).tolist() for _ in range(199))]
    table = [["id", *items], *([number, *row] for number, row in enumerate(rows, 1))] if has_id else [items, *rows]
    result = fit("".join(f"[{item}]" for item in items), saved(title + lines(table)))
    for place, item in enumerate(items):
        assert counts(result, item) == Counter(row[place] for row in rows)


@pytest.mark.parametrize("header", ["id,Q1,Q2,Q3\n", "id,1,2,other\n"])
def test_a_case_never_stands_in_for_a_header_that_lacks_a_column(saved, header):
    with pytest.raises(bnspark.InputError, match="no column"):
        fit("[1][2][3]", saved(header + "7,3,1,2\n8,1,2,3\n9,2,3,1\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,A,B\n1,B,A\n", "two lines that could be its header"),
        ("x,y\nx,z\nA,B\nx,y\nx,z\n", 'no column "A"'),
        ("A,B\n" + "x,y,\n" * 200 + "x,y,z\n", '"z" after its last column'),
        ("A,B\n1,x,y\n2,x,z\n3,q,z\n", "name that column too"),
    ],
)
def test_a_doubtful_header_is_refused(saved, text, message):
    with pytest.raises(bnspark.InputError, match=message):
        fit("[A][B]", saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "A B \nx y \nx z \nq z \n",
        "A B\r\nx y \r\nx z\r\nq z   ",
        "A B \nx y\nx z\nq z\n",
        "A B\n  x   y\n  x   z\n  q   z\n",
        "A,B\nx,y,\nx,z,\nq,z,\n",
        "A;B;;\nx;y\nx;z\nq;z\n",
        "A,B,,\nx,y,,\nx,z,,note\nq,z,,\n",
        '"A" "B"\n"1" "x" "y"\n"2" "x" "z"\n"5" "q" "z"\n',
        '"A","B"\n"Mazda RX4","x","y"\n"Fiat","x","z"\n"Volvo","q","z"\n',
        "A B\n1 x y\n2 x z\n3 q z\n",
        "A\tB\nMazda RX4\tx\ty\nFiat\tx\tz\nVolvo\tq\tz\n",
        "Survey of A and B\nMay\n\nA;B\nx;y\nx;z\nq;z\n",
    ],
)
def test_lines_as_other_programs_write_them(saved, text):
    result = fit("[A][B]", path := saved(text, "cases.txt"))
    assert (counts(result, "A"), counts(result, "B")) == ({"q": 1, "x": 2}, {"y": 1, "z": 2})
    found = bnspark.diagnose(path, engine="local")
    assert (found["cases"], list(found["variables"])) == (3, ["A", "B"])


@pytest.mark.parametrize("columns", [["A"], ["A", "B"]])
def test_rows_without_values_are_cases(tmp_path, columns):
    frame = pd.DataFrame(dict.fromkeys(columns, (None, "x", None, None, "y", "x", None)))
    frame.to_csv(path := tmp_path / "cases.csv", index=False)
    graph = "".join(f"[{name}]" for name in columns)
    bnspark.predict(fit(graph, path), path, impute=True, out=tmp_path / "out", engine="local")
    assert pq.read_table(tmp_path / "out")["A"].to_pylist() == list("xxxxyxx")
    result = fit(graph, path, informative_missing="A")
    assert counts(result, "A_missing") == pytest.approx({"no": 3, "yes": 4})
    assert "withheld theirs: 4" in str(result)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_empty_line_is_a_case_only_inside_a_single_column(saved, end):
    assert fit("[A]", saved("A\n\nx\n\n\ny\n\n\n".replace("\n", end))).run["missing"] == {"A": 3}
    assert fit("[A]", saved("A,B\n\nx,1\n\n\ny,1\n\n\n".replace("\n", end))).run["cases"] == 2
    with pytest.raises(bnspark.InputError, match="no cases"):
        fit("[A]", saved("A" + end * 3))


@pytest.mark.parametrize("options", [{}, {"frequency_weight": "n"}, {"sampling_weight": "n"}, {"bins": "n=2"}])
def test_a_spreadsheets_padding_changes_no_table(saved, options):
    text, graph = "A,B,n\nx,y,1\nx,,2\n,z,3\nq,z,4\n", "[A][B|A]" + ("[n]" if "bins" in options else "")
    plain = fit(graph, saved(text), **options).model
    padded = fit(graph, saved(text.replace("\n", ",,\n\n") + ",,,,\n" * 500), **options).model
    for variable in plain:
        np.testing.assert_allclose(padded[variable.name].table, variable.table, atol=1e-4)


def test_columns_without_names_pass_through_apart(saved, tmp_path):
    path = saved("A,,\nx,one,two\n")
    bnspark.predict(fit("[A]", path), path, impute=True, out=tmp_path / "out", engine="local")
    assert list(pq.read_table(tmp_path / "out").to_pylist()[0].values()) == ["x", "one", "two"]


@pytest.mark.parametrize(
    "labels", [range(1, 101), range(3), range(500, 0, -7), np.repeat(range(50), 2), [4, 90, 17]], ids=str
)
def test_row_numbers_are_never_taken_for_hugins_counts(saved, labels):
    path = saved("#,A\n" + lines([label, "x"] for label in labels), "cases.dat")
    with pytest.raises(bnspark.InputError, match='frequency_weight="#"'):
        fit("[A]", path)
    assert fit("[A]", path, frequency_weight="#").run["cases"] == sum(labels)
    assert fit("[A]", path.rename(path.with_suffix(".csv"))).run["cases"] == len(labels)


def test_hugins_counts_and_comments_stay(saved):
    text = "%made by hand\n% A, B\n#,A\n30,x\n% the rest\n70,y\n"
    assert counts(fit("[A]", saved(text, "cases.dat")), "A") == {"x": 30, "y": 70}


def test_text_that_starts_with_a_percent_sign_is_not_lost(saved):
    with pytest.raises(bnspark.InputError, match=r'"%low,y".*extension \.csv'):
        fit("[A][B]", saved("A,B\nhigh,y\n%low,y\n", "cases.dat"))
    assert list(bnspark.diagnose(saved("%fat,B\n1,y\n", "cases.dat"), engine="local")["variables"]) == ["%fat", "B"]


QUOTED = ['5" pipe', '5"', '"', '5", steel', 'say "hi", ok', '"two"\nlines', 'a\\"b', "C:\\dir\\", "plain"]


@pytest.mark.parametrize("is_escaped", [True, False])
def test_quotes_that_are_escaped_or_doubled(saved, is_escaped):
    rows = [(one, other) for one in QUOTED for other in QUOTED]
    if is_escaped:  # As Spark writes them.
        escaped = {text: '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in QUOTED if '"' in text}
        text = lines([escaped.get(value, value) for value in row] for row in rows)
    else:
        csv.writer(stream := io.StringIO()).writerows(rows)
        text = stream.getvalue()
    result = fit("[A][B]", saved("A,B\n" + text))
    assert counts(result, "A") == counts(result, "B") == dict.fromkeys(QUOTED, len(QUOTED))


@pytest.mark.parametrize("options", [{}, {"bins": "X=4"}, {"cuts": "X=50"}])
@pytest.mark.parametrize("rows", [200, 3_000])
def test_a_decimal_comma_is_named(saved, options, rows):
    path = saved("X;Y\n" + "".join(f"{number},025;a\n" for number in range(rows)))
    with pytest.raises(bnspark.InputError, match=r'comma, such as "\d+,025"'):
        fit("[X]", path, **options)


def test_infinity_falls_in_the_outer_bins(saved):
    path = saved("X\n-inf\n-Infinity\n1\n3\ninf\nInf\n+inf\n")
    assert fit("[X]", path, cuts="X=2").model["X"].counts.tolist() == [[3, 4]]
    assert fit("[X]", saved("X\n1\n3\ninf\n"), cuts="X=2", missing="inf").run["missing"] == {"X": 1}
    french = network({"name": "X", "states": ["inf", "sup"]})
    assert counts(fit(french, saved("X\n1\n3\ninf\n"), cuts="X=2"), "X") == {"inf": 2, "sup": 1}


def test_columns_of_one_name_pass_through_apart(saved, tmp_path):
    path = saved("note,A,note,B\nfirst,a,second,x\n")
    model = fit("[A][B|A]", path)
    bnspark.predict(model, path, target="B", out=tmp_path / "out", engine="local")
    found = pq.read_table(tmp_path / "out", columns=["note", "note_2"])
    assert found.to_pylist() == [{"note": "first", "note_2": "second"}]
    with pytest.raises(bnspark.InputError, match="more than one column"):
        bnspark.predict(model, saved("A,A,B\na,a,x\n"), target="B", out=tmp_path / "other", engine="local")


def test_a_row_of_units_is_no_case(saved):
    rows = "1,1\n2,3\n" * 20
    path = saved("W,H\nkg,cm\n" + rows)
    with pytest.raises(bnspark.InputError, match=r'missing=\["W=kg", "H=cm"\]'):
        fit("[W][H|W]", path)
    assert counts(fit("[W][H|W]", path, missing=["W=kg", "H=cm"]), "W") == {"1": 20, "2": 20}
    assert counts(fit("[W][H|W]", path, missing=["W=", "H="]), "W") == {"1": 20, "2": 20, "kg": 1}
    assert counts(fit("[W][H|W]", saved("W,H\n" + ("3+,5+\n" + rows) * 2)), "W") == {"1": 40, "2": 40, "3+": 2}
