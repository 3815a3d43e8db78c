import numpy as np
import pandas as pd
import pytest

from jxcsf.files import bin_trace, read_series, read_trace

VALUES = [1200.5, -3.25, 17.0]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="series.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(("name", "width"), [("1s", 1.0), ("500ms", 0.5), ("100ms", 0.1)])
@pytest.mark.parametrize("column", ["bytes", "packets"])
def test_the_bellcore_trace_gives_the_reference_bins(shared_data, name, width, column):
    table = shared_data / f"bellcore_pAug89_{name}.csv"
    series = read_series(shared_data / "BC-pAug89-first-252s.TL", column, bin_width=width)
    np.testing.assert_array_equal(series, pd.read_csv(table)[column])
    pd.testing.assert_series_equal(series, read_series(table, column), check_names=False)


@pytest.mark.parametrize(
    "text",
    [
        "t,load\n0,1200.5\n1,-3.25\n2,17\n",
        "\ufeffT;LOAD\r\n0;1200,5\r\n1;-3,25\r\n2;17\r\n",
        "Site 4, hall B\n\ntime\tload\n0\t1,200.50\n\n1\t\u22123.25\n\t\n2\t17\n",
        'Export,,\nload,time,\n"1.200,5",0,\n,,\n"-3,25",1,\n17,2,\n',
        "# a comment\n  0   1200.5 \n  1  -3.25\n  2   1.7e1",
        "0 1200,5\n1 -3,25\n2 17\n",
        "0,1200.5\n1,-3.25\n2,17\n",
        "time,load\n2,17\n1,-3.25\n0,1200.5\n",
        "A title\nload\n1200.5\n\n-3.25\n17\n",
        "load\n1200,5\n-3,25\n17\n",
        "load\n1 200,5\n-3,25\n17\n",
        "1200.5\n-3.25\n17\n",
        "month,site,load\nJan 2024,a,1200.5\nFeb 2024,a,-3.25\nMar 2024,a,17\n",
    ],
)
def test_a_series_reads_the_same_however_it_was_saved(saved, text):
    assert read_series(saved(text)).tolist() == VALUES


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", '"%B %d, %Y"']
)
def test_dates_in_any_spelling(saved, spelling):
    days = pd.date_range("2024-01-11", periods=3)
    rows = [f"{day:{spelling}},{value}" for day, value in zip(days, VALUES, strict=True)]
    series = read_series(saved("\n".join(["Date,load", *rows])))
    assert (series.index.tolist(), series.tolist()) == (days.tolist(), VALUES)


def test_a_date_and_a_time_in_separate_columns(saved):
    text = "day,hour,v\n2024-01-01,22:00,1\n2024-01-01,23:00,2\n2024-01-02,00:00,3\n"
    assert read_series(saved(text)).index[-1] == pd.Timestamp("2024-01-02")


AMBIGUOUS_DATES = "date,v\n01/01/2024,1\n01/02/2024,2\n01/03/2024,3\n"
GAP = "t,v\n0,1\n1,2\n3,3\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        ("t,v\n0,1\n1,n/a\n2,3\n", "row 3, column 'v', holds 'n/a'"),
        ("t,v\n0,1\n1,\n2,3\n", "row 3, column 'v', is empty"),
        ('v\n""\n1\n2\n', "row 2, column 'v', is empty"),
        ("v\nNaN\n1\n2\n", "row 2, column 'v', holds 'NaN'"),
        ("v\n12 kB\n1\n2\n", "row 2, column 'v', holds '12 kB'"),
        ("t,v\n0,1\n1,2\nTotal,3\n", "row 4, column 't', holds 'Total'"),
        ("t,v\n0,1\n1,2,5\n2,3\n", "row 3 has more cells"),
        ("t;v\n0;1.234\n1;2.345\n", "decimals or thousands"),
        (AMBIGUOUS_DATES, "dayfirst"),
        (GAP, r"unevenly spaced, most of all from 1.0 to 3.0 \(row 4\)"),
        ("t,v\n0,1\n1,2\n1,3\n", "row 4 repeats"),
        ("t,in,out\n0,1,2\n1,2,3\n", "any of 'in', 'out'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(saved, text, cause):
    with pytest.raises(ValueError, match=f"series.csv: .*{cause}"):
        read_series(saved(text))


def test_options_settle_what_the_file_does_not(saved):
    assert read_series(saved("t;v\n0;1.234\n1;2.345\n"), decimal=",").tolist() == [1234, 2345]
    assert read_series(saved(AMBIGUOUS_DATES), dayfirst=True).index[1].month == 2
    assert read_series(saved(GAP), allow_gaps=True).tolist() == [1, 2, 3]
    assert read_series(saved("t,In,Out\n0,1,2\n1,2,3\n"), "out").tolist() == [2, 3]
    with pytest.raises(ValueError, match="did you mean 'load'"):
        read_series(saved("t,load\n0,1\n"), "laod")
    path = saved("t,débit\n0,1\n1,2\n", encoding="cp1252")
    assert read_series(path, encoding="cp1252").name == "débit"
    with pytest.raises(ValueError, match="not utf-8 text"):
        read_series(path)


def test_bins_are_half_open_and_the_unfinished_one_is_dropped(saved):
    trace = read_trace(saved("0.05 10\n0.1 20\n0.3 40\n0.41 80\n", "small.tl"))
    assert bin_trace(trace, 0.1).tolist() == [10, 20, 0, 40]
    assert read_series(saved("t,v\n0,1\n1,2\n2,4\n3,8\n"), bin_width=2).tolist() == [3, 12]
    with pytest.raises(ValueError, match="there must be 1 to 10,000,000"):
        bin_trace(trace, 1e-12)
    with pytest.raises(ValueError, match="row 2 is earlier"):
        read_trace(saved("0.2 10\n0.1 20\n", "small.tl"))
