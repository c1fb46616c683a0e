"""Small files of SPSS, Stata, SAS and Excel."""

import pandas as pd
import pytest

ROWS = [["Smoker", "Age"], ["yes", 30], ["no", 41.5], ["no", 50], [None, 62]]


def write_sheet(path, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)  # Its first sheet is empty.
    return path


def write_survey(path):
    """The cases of `ROWS`. Where the format has labels, the codes order them yes, no, former."""
    if path.suffix == ".xlsx":
        return write_sheet(path, cases=ROWS)
    library = pytest.importorskip("pyreadstat")
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    labels = {1: "yes", 2: "no", 3: "former"}
    keywords = {"column_labels": {"Smoker": "Do you smoke?"}}
    if path.suffix == ".sav":
        keywords |= {"variable_value_labels": {"Smoker": labels | {9: "refused"}}, "missing_ranges": {"Smoker": [9]}}
        library.write_sav(frame.assign(Smoker=[1, 2, 2, 9]), path, **keywords)
    elif path.suffix == ".dta":
        keywords["variable_value_labels"] = {"Smoker": labels | {"a": "refused"}}
        library.write_dta(frame.assign(Smoker=[1, 2, 2, "a"]), path, missing_user_values={"Smoker": ["a"]}, **keywords)
    else:
        library.write_xport(frame, path, **keywords)
    return path
