"""Cases in text and ORC files. Every engine must give the same."""

import gzip

import pyarrow as pa
import pyarrow.orc
import pytest

import bnspark
from tests.support.cases import network

NET = network({"name": "A"}, {"name": "B b", "states": ["x", "y, z"], "parents": ["A"]})
CLEAN = 'A,B b,note\n01,x,\n01,"y, z",plain\n2,x,"two\nlines"\n2,x,\n2,?,\n'
SPELLINGS = {
    "clean.csv": CLEAN.encode(),
    "windows.CSV": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "zipped.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "semicolons.csv": b"Survey, 2024;;\n;;\n\nb B;a;note\nx;01;\ny, z;01;\n\nx;2;caf\xe9\nx;2;\n;2;\n\n",
    "tabs.tsv": b"A\tB b\n01\tx\n01\ty, z\n2\tx\n2\tx\n2\tNA",
    "padded.data": b'A , B b\n 01, x\n01,"y, z"\n   \n2 ,x \n2,x\n2, ?\n',
    "genie.txt": b'"A" "B b"\n01 x\n01 "y, z"\n2 x\n2 x\n2 \n',
    "hugin.dat": b'#,A,B b\n1,01,#0\n1,01,"y, z"\n2,2,x\n1,2,N/A\n',
    "comments.dat": b'% made by hand\n#, A, B b\n1, "01", "x"\n  % more\n1,01,"y, z"\n2, "2", x\n1, 2, "N/A"\n',
    "netica.csv": b"IDnum,numcases,A,B b\n1,1,01,x\n2,1,01,#1\n3,2,2,x\n4,1,2,*\n",
    "netica.txt": b'\xef\xbb\xbf// ~->[CASE-1]->~\n NumCases A "B b" n\n1 01 x "a//b"\n1 01 #1 1\n2 2 x 1\n1 2 * 1\n',
    "listed.csv": b"Variables:,A,B b\n" + CLEAN.encode(),
    "prose.csv": CLEAN.replace("two\nlines", "Dear Sir,\nyes, no, maybe\nok, so, bye\n").encode(),
    **{
        f"named{number}.csv": CLEAN.replace("note", name).encode()
        for number, name in enumerate(["Say 'yes' now", '"say ""hi"" x"', "a;b;c;d"])
    },
    "unit.csv": b"A;B b;weight, kg\n01;x;1,5\n01;y, z;2\n2;x;\n2;x;\n2;;3",
    "netica.cas": b'// CASE-1\n/* a\nstamp */ NumCases  A\t"B b"\n1   01\tx // first\n1 01 #1\n\n2\t2\t x\n1 2 *\n',
}


@pytest.fixture
def fit():
    return lambda graph, path, **options: bnspark.fit(graph, path, engine="local", **options)


def saved(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def assert_clean(result):
    assert (result.model["A"].states, result.run["cases"]) == (("01", "2"), 5)
    assert result.model["B b"].counts.tolist() == [[1, 1], [2, 0]]


class TestFormats:
    def test_files_are_matched_by_name(self, fit, tmp_path):
        saved(tmp_path / "A=01" / "0.csv", b'B b\nx\n"y, z"\n')
        saved(tmp_path / "1.csv", b"A,B b\n2,x\n")
        saved(tmp_path / "2.tsv", b"B b\tA\nx\t2\n\t2\n")
        saved(tmp_path / "header-only.csv", b"A,B b")
        saved(tmp_path / "empty.csv", b"")
        assert_clean(fit(NET, tmp_path, separator=None))

    def test_a_short_row_is_an_error_with_its_place(self, fit, tmp_path):
        with pytest.raises(bnspark.InputError, match=r"cases\.csv: row 2 below the header has 1 field,.*has 2"):
            fit(NET, saved(tmp_path / "cases.csv", b"A,B b\n1,x\n2\n"))

    def test_orc(self, fit, tmp_path):
        pyarrow.orc.write_table(pa.table({"A": ["01", "01"], "B b": ["x", "y, z"]}), tmp_path / "0.orc")
        pyarrow.orc.write_table(pa.table({"B b": ["x", "x", None], "A": ["2"] * 3}), tmp_path / "1.orc")
        assert_clean(fit(NET, tmp_path))


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_as_people_save_it(fit, tmp_path, name):
    assert_clean(fit(NET, saved(tmp_path / name, SPELLINGS[name])))


def test_the_format_and_separator_can_be_named(fit, tmp_path):
    path = saved(tmp_path / "export", SPELLINGS["tabs.tsv"].replace(b"\t", b"|"))
    assert_clean(fit(NET, path, format="csv", separator="|"))


def test_one_column_may_have_a_space_in_its_name(fit, tmp_path):
    assert fit("[my column]", saved(tmp_path / "one.csv", b"my column\na b\n")).model["my column"].states == ("a b",)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("long.csv", b"A,B b\n1,x,3\n", "row 1 below the header has 3 fields"),
        ("wide.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("latin.csv", b"A,B b\ncaf\xe9,x\n", 'column "A" of .* is not UTF-8'),
        ("headless.csv", b"1,x\n2,x\n", 'no column "A"'),
        ("open.csv", b'B b,A\nx,"1\nx,2\n', "quote"),
        ("inch.csv", b'A,B b,n\n1,x,"5 inch\n2,x,ok', "never closed"),
        ("early.csv", b'A,B b,n\r"1,x,5\r2,x,ok\r', "never closed"),
        ("inches.csv", b'A,B b,n\n1,x,"12 inch\n2,x,ok\n1,x,5" nail\n', "lines read as rows"),
        ("ditto.tsv", b'A\tB b\tn\n1\tx\t"\n2\tx\t"\n', "lines read as rows"),
        ("joined.csv", b"A,B b\n1,?\n\xef\xbb\xbfB b,A\n?,2\n", "header"),
        ("odd.csv", b"A,B b\n1,x,\xe9\n", "row 1 below the header has 3 fields"),
        ("twice.csv", b"A,B b\n1,?\nA,B b\n2,?\n", "header"),
        ("summed.csv", b"A,B b,n\n1,x,2\nTotal,,2\n,,\n", "row of totals"),
        ("empty.csv", b"\n", "no cases"),
        ("cut.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read as text"),
        *(
            ("uncertain.cas", b'A "B b"\n1 ' + finding + b"\n", '"B b" has the finding')
            for finding in (b"{x, y}", b"{x .8, y .2}", b"~{x}", b"[0, 10]", b"5+-2", b">3", b"#2")
        ),
        ("likelihood.dat", b"A,B b\n1,(0.2 0.8)\n", '"B b" has the finding'),
    ],
)
def test_a_message_names_the_cause(fit, tmp_path, name, data, message):
    with pytest.raises(bnspark.InputError, match=message):
        fit(NET, saved(tmp_path / name, data), unknown="missing")


def test_a_file_without_any_wanted_column_adds_no_empty_cases(fit, tmp_path):
    saved(tmp_path / "a.csv", CLEAN.encode())
    saved(tmp_path / "README.txt", b"About\nthese\n")
    with pytest.raises(bnspark.InputError, match=r"README\.txt has none of the columns"):
        fit(NET, tmp_path, absent="missing")


def test_netica_cases_name_states_by_title_number_or_place(fit, tmp_path):
    nodes = """node A {discrete=FALSE; states=(high,mid,low); levels=(30,20,10,0); parents=();};
    node B {discrete=TRUE; states=(u,v); statetitles=("Up there","v"); levels=(7,9); parents=();};"""
    graph = saved(tmp_path / "net.dne", f"bnet N {{ {nodes} }};".encode())
    model = fit(graph, saved(tmp_path / "cases.cas", b'A B\n#0 "Up there"\n#0 7\n25 9\n5 u\n')).model
    assert dict(zip(model["A"].states, model["A"].counts[0], strict=True)) == {"high": 3, "mid": 0, "low": 1}
    assert model["B"].counts.tolist() == [[3, 1]]


@pytest.mark.parametrize("table", ["plain", "env=prod"])
def test_a_table_folder_is_found_through_a_link(fit, tmp_path, table):
    (tmp_path / table / "_delta_log").mkdir(parents=True)
    (tmp_path / "link").symlink_to(saved(tmp_path / table / "day=1" / "0.parquet", b"").parent)
    for path in (tmp_path / table, tmp_path / "link"):
        with pytest.raises(bnspark.InputError, match="delta-spark"):
            fit(NET, path)


def test_mixed_formats_are_refused(fit, tmp_path):
    saved(tmp_path / "a.csv", CLEAN.encode())
    saved(tmp_path / "b.parquet", b"")
    with pytest.raises(bnspark.InputError, match="mix formats"):
        fit(NET, tmp_path)


def test_a_dry_run_reports_and_writes_nothing(fit, tmp_path):
    path = saved(tmp_path / "cases.csv", b"a,B b\n1,x\n1,why\n?,x\n1,why\n")
    graph = network(*NET["variables"], {"name": "H", "states": ["h"]})
    result = fit(graph, path, hidden="H", dry_run=True, out=tmp_path / "out")
    assert result.run["variables"]["B b"] == {
        "column": "B b",
        "seen": ["x"],
        "unseen": ["y, z"],
        "missing": 0.5,
        "unknown": {"why": 2},
        "markers": {},
    }
    assert (result.run["variables"]["A"]["column"], result.run["fragments"]) == ("a", 1)
    assert '"why" (2)' in str(result)
    assert not (tmp_path / "out").exists()
