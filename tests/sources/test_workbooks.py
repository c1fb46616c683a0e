import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.support.workbooks import ROWS, write_sheet, write_survey

EXTENSIONS = ["sav", "dta", "xpt", "xlsx"]


def fitted(path, **options):
    return bnspark.fit("[Smoker][Age]", path, cuts="Age=45", engine="local", **options)


def counts(result):
    return [list(zip(own.states, own.counts[0].tolist(), strict=True)) for own in result.model]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_labels_and_missing_codes(extension, tmp_path):
    path = write_survey(tmp_path / f"survey.{extension}")
    result = fitted(path)
    has_labels = extension in ("sav", "dta")
    smokers = [("yes", 1), ("no", 2), ("former", 0)] if has_labels else [("no", 2), ("yes", 1)]
    assert counts(result) == [smokers, [("(-inf, 45)", 2), ("[45, inf)", 2)]]
    assert result.model["Smoker"].label == (None if extension == "xlsx" else "Do you smoke?")
    bnspark.predict(result, path, impute=True, out=tmp_path / "out", engine="local")
    assert pq.read_table(tmp_path / "out")["Smoker"].to_pylist() == ["yes", "no", "no", "no"]


def test_missing_ranges_and_partial_labels(tmp_path):
    frame = pd.DataFrame({"Smoker": [1, 3, 5, 5], "Age": [30, 50, 998, 999]})
    labels = {"Smoker": {1: "never", 5: "always"}, "Age": {999: "refused"}}
    missing = {"Age": [{"lo": 990, "hi": 999}]}
    write = pytest.importorskip("pyreadstat").write_sav
    write(frame, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=missing)
    smokers, ages = counts(fitted(tmp_path / "a.sav"))
    assert smokers == [("never", 1), ("3", 1), ("always", 2)]
    assert [count for _, count in ages] == [1, 1]


@pytest.mark.parametrize(
    "rows",
    [
        [["Survey of 2024"], ["All regions"], [], *ROWS],
        [[], [], ROWS[0], [], *ROWS[1:3], [], [" "], *ROWS[3:], []],
        [["Survey"], *([None, *row] for row in ROWS)],
    ],
)
def test_titles_and_empty_rows_change_nothing(rows, tmp_path):
    clean, untidy = write_sheet(tmp_path / "clean.xlsx", a=ROWS), write_sheet(tmp_path / "untidy.xlsx", a=rows)
    assert counts(fitted(untidy)) == counts(fitted(clean))
    found = bnspark.structure(untidy, engine="local")
    assert (found.model.names, found.run["cases"]) == (("Age", "Smoker"), 4)


def test_sheets(tmp_path, caplog):
    path = write_sheet(tmp_path / "book.xlsx", notes=[["Read me"]], first=ROWS, second=ROWS[:3])
    assert fitted(path).run["cases"] == 4
    assert 'and not "notes", "second"' in caplog.text
    assert fitted(path, sheet="second").run["cases"] == 2
    with pytest.raises(bnspark.InputError, match='no sheet "third"'):
        fitted(path, sheet="third")


@pytest.mark.parametrize("extension", [*EXTENSIONS, "sas7bdat"])
def test_a_damaged_file_and_an_absent_library_are_named(extension, tmp_path, monkeypatch):
    pytest.importorskip("pyreadstat")
    path = tmp_path / f"survey.{extension}"
    path.write_text("Smoker,Age\n" * 200)
    with pytest.raises(bnspark.InputError, match=f"survey.{extension} cannot be read as"):
        fitted(path)
    for module in ("pyreadstat", "python_calamine"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(bnspark.InputError, match=r"bnspark\[files\]"):
        fitted(path)
