import numpy as np
import pandas as pd
import pytest

from cultivars.data.files import read_table
from cultivars.exceptions import DataError

PLAIN = "date,a,b\n2020-01-31,1.5,-2\n2020-02-29,0.1,3\n2020-03-31,2.25,4\n"
DATES = ["2020-01-31", "2020-02-29", "2020-03-31"]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


def dated(*dates):
    return "date,a,b\n{},1.5,-2\n{},0.1,3\n{},2.25,4\n".format(*dates)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", " , "),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace("\n", ",\n") + ",,,\n",
        PLAIN.replace("-2\n", "−2\n,,\n  \n"),
        '"","date","a","b"\n"1","2020-01-31",1.5,-2\n"2","2020-02-29",.1,3\n"3","2020-03-31",2.25,4',
        "a,b,date\n1.5,-2,2020-01-31\n1e-1,3,2020-02-29\n2.25,4,2020-03-31\n",
        dated("1/31/2020", "2/29/2020", "3/31/2020"),
        dated("31/01/2020", "29/02/2020", "31/03/2020"),
        dated("31.01.2020", "29.02.2020", "31.03.2020"),
        dated("31 Jan 2020", "29 Feb 2020", "31 Mar 2020"),
    ],
)
def test_forms_of_one_table_read_alike(read, content):
    frame = read(content)
    assert frame.to_dict("list") == {"a": [1.5, 0.1, 2.25], "b": [-2, 3, 4]}
    assert list(frame.index) == list(pd.to_datetime(DATES))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows of data"),
        ("date,a\n", "no rows of data"),
        ("Title\n" + PLAIN, "Line 2 has 3 cells, but line 1, which starts with 'Title'"),
        (PLAIN + "2020-04-30,1\n", "Line 5 has 2 cells"),
        (PLAIN + "2020-04-30,1,200,5\n", "Line 5 has 4 cells"),
        (PLAIN + "Total,3.85,5\n", "Line 5 is a row of totals"),
        (PLAIN + "Average,1.3,1.7\n", "Line 5 has 'Average' in column 'date'"),
        (PLAIN.replace("2020-02-29", ""), "Line 3 has nothing in column 'date'"),
        (PLAIN.partition("\n")[2], "Line 1 holds numbers"),
        (PLAIN.replace(",b", ",a"), "More than one column is named 'a'"),
        (PLAIN.replace(",a", ","), "Column 2 has no name"),
        ("a\n1\n\n3\n", "Line 3 has no values"),
        ("a,b\n1,2\n,\n3,4\n", "Line 3 has no values"),
        ("a;b\n1.234;1\n2.345;2\n", "'1.234' may separate thousands"),
        ("a;b\n1.234;1,5\n987;2,5\n", "'1.234' may separate thousands"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        (PLAIN.encode("utf-16-le"), "UTF-8"),
        ("é,b\n1,2\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_dates_with_two_readings_are_left_as_text(read):
    labels = ["01/01/2020", "01/02/2020", "01/03/2020"]
    assert list(read(dated(*labels)).index) == labels


@pytest.mark.parametrize("marker", ["", ".", "NA", "#N/A", "NaN"])
def test_missing_values_keep_their_row(read, marker):
    np.testing.assert_array_equal(read(PLAIN.replace("0.1", marker))["a"], [1.5, np.nan, 2.25])


def test_text_is_kept_as_written(read):
    frame = read('region,code,size\nNA,1_2,"1,200"\nEU,3_4,7\n')
    assert frame.to_numpy().tolist() == [["NA", "1_2", "1,200"], ["EU", "3_4", "7"]]


def test_numbers_are_read_exactly(read):
    values = np.random.default_rng(0).standard_normal(200)
    assert list(read("a\n" + "\n".join(map(str, values)))["a"]) == list(values)


@pytest.mark.parametrize("content", ["year,a\n1990,5\n1991,7\n", "a,Year\n5,1990\n7,1991\n"])
def test_years_become_the_index(read, content):
    assert read(content).to_dict() == {"a": {1990: 5, 1991: 7}}


def test_a_later_column_named_time_is_data(read):
    assert list(read("a,time\n5,0.3\n7,0.1\n")["time"]) == [0.3, 0.1]
