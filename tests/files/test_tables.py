import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jxcsf.files import read_inputs, read_series, read_table, write_csv

CLEAN = "size,Age in days,price\n1200.5,3,-0.25\n1.125,40,2000\n17,5,0.1\n"
X, Y = [[1200.5, 3], [1.125, 40], [17, 5]], [-0.25, 2000, 0.1]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        if isinstance(content, str):
            (path := tmp_path / "table.csv").write_bytes(content.encode())
            return path
        book = openpyxl.Workbook(write_only=True)
        for name, rows in content.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "table.xlsx")
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("jxcsf.files.sources._BLOCK_CELLS", 1)


SHEET = [["size", "Age in days", "price"], *([*x, y] for x, y in zip(X, Y, strict=True))]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("\n", " ,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Prices, by size, 2024\n\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "Exported,2024-01-31,\nTarget,price,\n" + CLEAN + "# the end\n",
        'size;age_in_days;PRICE\n"1.200,5";3;-0,25\n1,125;40;2 000\n17;5;0,1',
        '# size price\nsize "Age in days" price\n1200.5   3 -0.25\n 1.125 40 2000\n17 5 0.1 \n',
        {"Data": SHEET},
        {"Notes": [["Made in", 2024]], "Data": [["Title"], [], *([None, *row] for row in SHEET)]},
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, content):
    path = saved(content)
    inputs, target = read_table(path, "Price")
    assert (inputs.to_numpy().tolist(), target.tolist()) == (X, Y)
    ((block, _),) = read_inputs(path, ["AGE IN DAYS", "size"])
    assert block.to_numpy()[:, ::-1].tolist() == X


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,y\n", "no rows of numbers"),
        ("a,b,y\noops,1,2\n1,2,3\n4,5,6\n", "row 2, column 'a', holds 'oops'"),
        ("Title\n\na,y\n1,2\n\n3,\n4,5\n", "row 6, column 'y', is empty"),
        ("a,y\n1,2\n1_0,3\n4,5\n", "row 3, column 'a', holds '1_0'"),
        ("a,y\n1,2\n1e999,3\n", "row 3, column 'a', holds '1e999', which is too large"),
        ("a,y\n1,2\n#####,3\n4,5\n", "row 3, column 'a', holds '#####'"),
        ("a,y\n1,2\n3,4,5\n", "row 3 has more cells"),
        ("a,y\n" + "1,2\n" * 300 + "3,4,,5\n", "row 302 has more cells"),
        ('a,y,note\n1,2,\n3,4,"open\n5,6,\n', "quotation mark"),
        ("a;y\n1,234;1\n2,345;2\n", "decimals or thousands"),
        ("a,site,y\n1,n,2\n3,s,4\n", "row 2, column 'site', holds 'n'.* ignore='site'"),
        ("a,y\n1,2\noops,3\n", "row 3, column 'a', holds 'oops'"),
        ("a,y\n?,?\n1,2\n3,4\n", "row 2, column 'a', holds '[?]'"),
        ("a,a,y\n1,2,3\n", "two inputs are called 'a'"),
        ("a,y,y\n1,2,3\n", "2 columns are called 'y'"),
        ("a,yy\n1,2\n", "no column 'y'; did you mean 'yy'"),
        ("y\n1\n2\n", "no column to predict 'y' from"),
        ("a,y\n1,cat\n2,N/A\n3,dog\n", "row 3, column 'y', holds 'N/A', which marks a missing"),
        (",a,y\nx,1,2\ny,3,4\nTotal,4,6\n", "row 4, .* sums up the others"),
        ({"Data": [["a", "y"], [1, 2], ["#DIV/0!", 3], [4, 5]]}, "row 3, column 'a', holds '#ERR"),
    ],
)
@pytest.mark.filterwarnings("ignore:left out")
def test_what_is_wrong_or_ambiguous_is_named(saved, content, cause):
    with pytest.raises(ValueError, match=rf"table\.\w+: .*{cause}"):
        read_table(saved(content), "y")


def test_whatever_is_left_out_is_said(saved):
    with pytest.warns(UserWarning, match="left out 'column 1', 'note'"):
        inputs, _ = read_table(saved(",a,note,y\n0,1,ok,2\n1,3,ok,4\n"), "y")
    assert list(inputs) == ["a"]
    with pytest.warns(UserWarning, match="row 2 was taken for units"):
        assert read_table(saved("a,y\nkg/m3,MPa\n1,2\n"), "y")[1].to_dict() == {3: 2}
    book = saved({"Old": SHEET, "New": [["a", "price"], [1, 2], [3, 4]]})
    with pytest.warns(UserWarning, match=r"read sheet 'Old', not \['New'\]"):
        assert read_table(book, "price")[1].tolist() == Y
    assert read_table(book, "price", sheet="new")[1].tolist() == [2, 4]


def test_columns_can_be_chosen_and_names_can_be_numbers(saved):
    path = saved("id,400,500,t,T,y\n# 1,1,2,3,4,5\n# 2,TRUE,7,8,9,10\n")
    assert read_table(path, "y", ignore=["ID"])[0]["400"].tolist() == [1, 1]
    assert read_table(path, "500", inputs=["T", "t"])[0].to_numpy().tolist() == [[4, 3], [9, 8]]
    with pytest.raises(ValueError, match="'t' and 'T' would both be column 't'"):
        next(read_inputs(saved("t,y\n1,2\n"), ["t", "T"]))
    with pytest.raises(ValueError, match="its 3 inputs in order and no others, but it has 2"):
        next(read_inputs(saved("1,2\n3,4\n"), 3))


def test_a_title_may_be_longer_than_the_table(saved):
    assert read_table(saved("New\nmixes\nof today\na,y\n1,2\n"), "y")[1].tolist() == [2]
    ((block, _),) = read_inputs(saved("Title\na\n1\n  \n2\n"), ["a"])
    assert block.a.to_dict() == {3: 1, 5: 2}


def test_labels_are_whole_numbers_or_text_as_typed(saved):
    assert read_table(saved("a,y\n1,1\n2,1.0\n3,-2\n"), "y", labels=True)[1].tolist() == [1, 1, -2]
    assert read_table(saved("a,y\n1,07\n2,7\n"), "y", labels=True)[1].tolist() == ["07", "7"]
    with pytest.warns(UserWarning, match="'yes', 'Yes' are taken as different"):
        assert read_table(saved("a,y\n1,None\n2,yes\n3,Yes\n"), "y")[1].iloc[0] == "None"


def test_the_decimal_mark_holds_across_columns_and_blocks(saved, small_blocks):
    assert read_table(saved("a;y\n1,234;0,5\n"), "y")[0].a.tolist() == [1.234]
    assert read_table(saved("a\ty\n1.234\t0,5\n"), "y")[0].a.tolist() == [1234]
    blocks = list(read_inputs(saved("a\tb\n1.000,5\t0\n" + "1.234\t0\n" * 450), ["a"]))
    assert [len(block) for block, _ in blocks] == [199, 200, 52]
    assert blocks[-1][0].a.to_dict().popitem() == (452, 1234)
    # A workbook's numbers are exact, whatever the text beside them suggests.
    book = saved({"Data": [["a", "y"], [1.234, "0,5"]]})
    assert [read_table(book, "y", decimal=mark)[0].a[2] for mark in (None, ",")] == [1.234] * 2


def test_a_workbook_of_dates_is_a_series(saved):
    days = pd.date_range("2024-01-01", periods=3)
    series = read_series(saved({"Data": [["day", "load"], *zip(days, Y, strict=True)]}))
    assert series.to_dict() == dict(zip(days, Y, strict=True))


@pytest.mark.parametrize(
    ("limit", "value", "content", "cause"),
    [
        ("files.sources.MAX_COLUMNS", 2, CLEAN, "3 columns, and the limit is 2"),
        ("files.sources.MAX_LINE_LENGTH", 9, CLEAN, "limit of 9 characters"),
        ("files.sources.MAX_WORKBOOK_BYTES", 9, {"Data": SHEET}, "save the sheet as CSV"),
        ("files.cells.MAX_ROWS", 2, CLEAN, "limit of 2 rows"),
        ("files.cells.MAX_ROWS", 1, CLEAN, "some 4 rows, and the limit is 1"),
        ("memory.host_memory", lambda: 9, CLEAN, "GB of memory, .* take a sample of the rows"),
    ],
)
def test_limits(saved, monkeypatch, limit, value, content, cause):
    monkeypatch.setattr(f"jxcsf.{limit}", value)
    with pytest.raises(ValueError, match=cause):
        read_table(saved(content), "price")


def test_a_broken_workbook_is_named(saved):
    path = saved({"Data": SHEET})
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=re.escape("table.xlsx: the file is not a whole .xlsx")):
        read_table(path, "price")


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    labels = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\tx", "-1.5", "-", "a=b"]
    write_csv(pd.DataFrame({"=name": labels, "n": -np.arange(9) / 3}), file := io.BytesIO())
    written = pd.read_csv(io.BytesIO(file.getvalue()))
    assert written["'=name"].tolist() == [f"'{label}" for label in labels[:6]] + labels[6:]
    np.testing.assert_allclose(written.n, -np.arange(9) / 3, rtol=1e-15)
