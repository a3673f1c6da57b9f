"""Files as people save them: each gives the clean file's table, or a message with the cause."""

import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import cultivars as cv
from cultivars.cli.app import app
from cultivars.data import files

PLAIN = "date,a,b\n2020-01-31,1.5,-2\n2020-02-29,0.1,3\n2020-03-31,2.25,4\n"
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
DATES = pd.to_datetime(["2020-01-31", "2020-02-29", "2020-03-31"])
COLUMNS = {"a": [1.5, 0.1, 2.25], "b": [-2, 3, 4]}
ROWS = [["date", "a", "b"], *map(list, zip(DATES.date, *COLUMNS.values(), strict=True))]
NOTES = [["Source", "The bank"], ["Saved on", datetime.date(2024, 1, 5)]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cv.read_table(str(path), **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.XLSX")
        return tmp_path / "data.XLSX"

    return workbook


def dated(*dates):
    return "date,a,b\n{},1.5,-2\n{},0.1,3\n{},2.25,4\n".format(*dates)


def assert_plain(frame):
    assert frame.to_dict("list") == COLUMNS
    assert list(frame.index) == list(DATES)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r").strip(),
        PLAIN.replace(",", " , "),
        *(PLAIN.replace(",", mark) for mark in "\t;|"),
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        PLAIN.replace("\n", ",\n") + ",,,\n",
        PLAIN.replace("-2\n", "−2\n,,\n  \n"),
        PLAIN.replace(",", ",,"),
        "".join(f",{line}\n" for line in ["", *PLAIN.splitlines()]),
        "Title\n" + PLAIN,
        "2020\n" + PLAIN,
        "Output, real, adjusted\n" + PLAIN,
        "Output; real\n\n" + PLAIN,
        "Output, real, adjusted, in 2015 prices\n" + SEMICOLONS,
        "Title,,\nBase year,2015,\nSaved,2024-01-05,by me\n,,\n" + PLAIN,
        "sep=;\n" + SEMICOLONS,
        "Details,Values,Values\n" + PLAIN,
        PLAIN.replace("b\n", "b\n,percent,persons\n"),
        PLAIN.replace("b\n", "b\nUnits,%,-\n"),
        PLAIN + "Source: the bank,,\n",
        PLAIN + "\n1 Provisional, and subject to revision\n",
        f"```csv\n{PLAIN}```\n",
        "date,a,b\n" + "\n".join(PLAIN.splitlines()[:0:-1]),
        '"","date","a","b"\n"1","2020-01-31",1.5,-2\n"2","2020-02-29",.1,3\n"3","2020-03-31",2.25,4',
        "a,b,date\n1.5,-2,2020-01-31\n1e-1,3,2020-02-29\n2.25,4,2020-03-31\n",
        PLAIN.removeprefix("date"),
        dated("1/31/2020", "2/29/2020", "3/31/2020"),
        dated("31/01/2020", "29/02/2020", "31/03/2020"),
        dated("31.01.2020", "29.02.2020", "31.03.2020").replace("date", "Datum"),
        dated("31 Jan 2020", "29 Feb 2020", "31 Mar 2020"),
        dated('"January 31, 2020"', '"February 29, 2020"', '"March 31, 2020"'),
        dated(20200131, 20200229, 20200331),
        dated(*DATES.tz_localize("America/New_York")),
    ],
)
def test_forms_of_one_table_read_alike(read, content):
    assert_plain(read(content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows of data"),
        ("date,a\n", "no rows of data"),
        ("date a\nsoon 1\nlater 2\n", "Put commas, semicolons or tabs"),
        (PLAIN + "2020-04-30,1\n", "Line 5 has 2 cells"),
        (PLAIN + "2020-04-3", "Line 5 has 1 cells"),
        (PLAIN + "2020-04-30,1,200,5\n", "Line 5 has 4 cells"),
        ('a,note\n1,"open\n2,x\n3,y\n', "Line 2 cannot be split .* quotation marks"),
        (PLAIN + "Total,3.85,5\n", "Line 5 is a row of totals"),
        ("a,region\n1,x\n2,y\n3,Total\n", "Line 4 is a row of totals"),
        (PLAIN + "Average,1.3,1.7\n", "Line 5 has 'Average' in column 'date'"),
        (PLAIN.replace("b\n", "b\nTransform:,5,2\n"), "Line 2 has 'Transform:' in column 'date'"),
        (PLAIN + "\n" + PLAIN, "Line 6 has 'date' in column 'date'"),
        (PLAIN.replace("2020-02-29", ""), "Line 3 has nothing in column 'date'"),
        (PLAIN.replace("03-31", "04-31"), "Line 4 has '2020-04-31' in column 'date'"),
        (dated("2020Q3", "2020Q4", "2020Q5"), "Line 4 has '2020Q5'"),
        (dated("31.01.2020", "29.02.2020", "2020-03-31"), "Line 4 has '2020-03-31'"),
        (PLAIN.partition("\n")[2], "Line 1 holds numbers"),
        ("Title\n" + PLAIN.partition("\n")[2], "Line 2 holds numbers"),
        ("1,2\n3,4\nx,y\n5,6\n", "Line 1 holds numbers"),
        ("series,1990,1991\ngdp,1,2\ncpi,3,4\n", "transpose"),
        ("a,b\nkg,m\n1,2\n3,4\n", "Lines 1 and 2 could each hold the column names"),
        ("region,b\nNorth,about 1\nEast,2\nSouth,3\n", "Lines 1 and 2 could each"),
        ("a,b,c\n-,-,\n1,2,x\n3,4,y\n", "Line 2 has text in place of every number"),
        (",a,b\ndate,kg,m\n1990,1,2\n1991,3,4\n", "Lines 1 and 2 could each"),
        (PLAIN.replace(",b", ",a"), "More than one column is named 'a'"),
        (PLAIN.replace(",a", ","), "Column 2 has no name on line 1"),
        ("a\n1\n\n3\n", "Line 3 has no values"),
        ("a,b\n1,2\n,\n3,4\n", "Line 3 has no values"),
        ("a;b\n1.234;1\n2.345;2\n", "Line 2, column 'a': the mark in '1.234' may separate"),
        ("a;b\n1.234;1,5\n987;2,5\n", "'1.234' may separate thousands"),
        ("a\tb\n1,234\t1.5\n987\t2.5\n", "'1,234' may separate thousands"),
        ('a,b\n987,1\n"1,234",2\n', "Line 3, column 'a': the mark in '1,234'"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        (PLAIN.encode("utf-16-le"), "UTF-8"),
        ("é,b\n1,2\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(cv.DataError, match=rf"data\.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        'a,b\n"1,234",0.5\n987,"-1,234,567.25"\n',
        "a;b\n1.234;0,5\n987;-1.234.567,25\n",
        "a;b\n1\u00a0234;0,5\n987;-1\u202f234\u202f567,25\n",
        "a;b\n1'234;0.5\n987;-1'234'567.25\n",
        "a\tb\n1,234\t0.5\n987\t-1,234,567.25\n",
        'a,b\n1234,"0,5"\n987,"-1234567,25"\n',
    ],
)
def test_thousands_marks(read, content):
    assert read(content).to_dict("list") == {"a": [1234, 987], "b": [0.5, -1234567.25]}


@pytest.mark.parametrize(
    "content",
    ["a,b\n1.234,1\n", "a\tb\n1.234\t1\n", "a;b\n1.234;0.5\n", "a;b\n1,234;0,5\n", "a\n1.234\n"],
)
def test_three_decimals_are_not_thousands(read, content):
    assert read(content)["a"].item() == 1.234


@pytest.mark.parametrize(
    ("frequency", "form", "following"),
    [
        *(("QS", form, "1996Q1") for form in ("%YQ%q", "%Y-Q%q", "%Y:Q%q", "Q%q %Y")),
        *(("MS", form, "1992-01") for form in ("%Y-%m", "%YM%m", "%Y%m")),
        *(("MS", form, "1992-01-01") for form in ("%b %Y", "%B %Y", "%m/%d/%Y", "%d/%m/%Y")),
        ("QS", "%m/%d/%Y", "1996-01-01"),
        ("YS", "%Y", "2014"),
        ("ME", "%Y-%m-%d", "1992-01-31"),
        ("BME", "%d.%m.%Y", "1992-01-31"),
        ("B", "%Y-%m-%d", "1990-02-02"),
    ],
)
@pytest.mark.parametrize("name", ["date", "Zeit"])
def test_a_file_with_its_newest_row_first_is_ready_for_a_model(
    read, name, frequency, form, following
):
    name = "month" if form == "%Y%m" else name
    labels = pd.date_range("1990", periods=24, freq=frequency).to_period("D").strftime(form)
    values = np.random.default_rng(0).standard_normal(24)
    frame = read(pd.DataFrame({name: labels, "a": values})[::-1].to_csv(index=False))
    assert frame.to_dict("list") == {"a": list(values)}
    forecast = cv.BVAR(frame, order=1).fit(10, seed=0).forecast_frame(1)
    assert list(forecast.index.astype(str)) == [following]


@pytest.mark.parametrize("labels", [["01/01/2020", "01/02/2020", "01/03/2020"], ["1/1/60"] * 3])
def test_dates_with_two_readings_are_left_as_text(read, labels):
    assert list(read(dated(*labels)).index) == labels


@pytest.mark.parametrize("marker", ["", ".", "NA", "#N/A", "NaN", ":"])
@pytest.mark.parametrize("content", [PLAIN, SEMICOLONS])
def test_missing_values_keep_their_row(read, content, marker):
    frame = read(content.replace("0.1", marker).replace("0,1", marker))
    np.testing.assert_array_equal(frame["a"], [1.5, np.nan, 2.25])


@pytest.mark.parametrize(
    "content",
    [
        "a,b\nNA,NA\n1,2\n.,.\n",
        "a,b\nunknown,3\n1,2\n3,4\n",
        "a,b\n1,2\n3,4\nabc,def\n",
        "region,b\nNorth,\nEast,2\nSouth,\n",
        "date,a\n1990,\n1991,2\n1992,\n",
        "date,a\nJan-90,-\nFeb-90,2\nMar-90,\n",
        "a\n1\n2\nabc\n",
    ],
)
def test_first_and_last_rows_are_not_taken_for_notes(read, content):
    assert len(read(content)) == 3


def test_an_empty_row_is_skipped_where_order_does_not_matter(read):
    assert read("a,b\n1,2\n,\n3,4\n", time_series=False).to_numpy().tolist() == [[1, 2], [3, 4]]


def test_a_column_without_values_is_left_out_by_name(read):
    with pytest.warns(cv.CultivarsWarning, match="no values under 'c'"):
        assert_plain(read(PLAIN.replace("\n", ",NA\n").replace("b,NA", "b,c")))


def test_text_is_kept_as_written(read):
    frame = read('region,code,size,n\nNA,1_2,5%,1\nEU,0x1F,7,2\n"a,\nb",3,(2),3\n')
    expected = [["NA", "1_2", "5%", 1], ["EU", "0x1F", "7", 2], ["a,\nb", "3", "(2)", 3]]
    assert frame.to_numpy().tolist() == expected


def test_a_typo_stands_out_among_decimal_commas(read):
    assert list(read(SEMICOLONS.replace("0,1", "O,1"))["a"]) == ["1.5", "O,1", "2.25"]


def test_spellings_of_one_category_agree(read):
    frame = read("x,flag,e\u0301\n1,TRUE,e\u0301\n2,false,é\n3,True,é\n")
    assert frame.to_dict("list") == {"x": [1, 2, 3], "flag": [1, 0, 1], "é": ["é"] * 3}


@pytest.mark.parametrize("names", [["3M", "10Y"], ["M1", "Q2"], ["=1+1", "<b>"], ["1", "10"]])
def test_names_that_resemble_values(read, names):
    assert list(read(PLAIN.replace("a,b", ",".join(names)))) == names


def test_numbers_are_read_exactly(read, workbook):
    values = np.random.default_rng(0).standard_normal(6000)
    assert list(read("a\n" + "\n".join(map(str, values)))["a"]) == list(values)
    values = values[:50].round(12).tolist()
    assert list(cv.read_table(workbook(s=[["a"], *zip(values)]))["a"]) == values


@pytest.mark.parametrize("content", ["year,a\n1990,5\n1991,7\n", "a,Year\n5,1990\n7,1991\n"])
def test_years_become_the_index(read, content):
    assert read(content).to_dict() == {"a": {1990: 5, 1991: 7}}


def test_a_later_column_named_time_is_data(read):
    assert list(read("a,time\n5,0.3\n7,0.1\n")["time"]) == [0.3, 0.1]


def test_periods_that_count_down_are_turned_round(read):
    assert list(read("period,a\n3,7\n2,5\n1,6\n")["a"]) == [6, 5, 7]


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"notes": NOTES, "data": ROWS, "more": NOTES},
        {"data": [[None, *row] for row in [["Title"], [], *ROWS[:2], [], *ROWS[2:], ["Source"]]]},
        {"data": [ROWS[0], *ROWS[:0:-1]]},
        {"data": [[str(cell).replace(".", ",") for cell in row] for row in ROWS]},
        {"data": [*ROWS[:3], ["2020-03-31", "2.25", 4]]},
    ],
)
def test_workbooks(workbook, sheets):
    assert_plain(cv.read_table(workbook(**sheets)))


def test_a_number_cell_is_never_thousands(workbook):
    frame = cv.read_table(workbook(s=[["a", "b"], [1.234, "1.234,5"], [2.345, "7,5"]]))
    assert frame.to_dict("list") == {"a": [1.234, 2.345], "b": [1234.5, 7.5]}


def test_of_error_cells_only_na_is_missing(workbook):
    frame = cv.read_table(workbook(s=[*ROWS, [datetime.date(2020, 4, 30), "#N/A", "#REF!"]]))
    assert np.isnan(frame["a"].iloc[-1])
    assert frame["b"].iloc[-1] == "#REF!"


def test_a_sheet_is_not_guessed(workbook):
    path = workbook(notes=NOTES, old=ROWS[:3], new=ROWS)
    with pytest.raises(cv.DataError, match=r"sheets 'old', 'new' may each .* --sheet"):
        cv.read_table(path)
    with pytest.raises(cv.DataError, match=r"no sheet 'New'\. Choose among .*'new'"):
        cv.read_table(path, sheet="New")
    assert_plain(cv.read_table(path, sheet="new"))


def test_a_workbook_is_faulted_by_its_own_rows_and_columns(workbook):
    rows = [[], ["Title"], *([None, *row] for row in ROWS)]
    with pytest.raises(cv.DataError, match="Row 7 is a row of totals"):
        cv.read_table(workbook(s=[*rows, [None, "Total", 1, 2]]))
    with pytest.raises(cv.DataError, match="Column 6 has no name on row 3"):
        cv.read_table(workbook(s=[*rows[:-1], [*rows[-1], None, "check"]]))
    with pytest.raises(cv.DataError, match="workbook is empty"):
        cv.read_table(workbook())


FRAME = pd.DataFrame(COLUMNS, DATES.rename("date"))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME[::-1].rename_axis(None),
        FRAME.reset_index(),
        FRAME.assign(date=DATES),
        FRAME.reset_index().set_axis([7, 3, 5]).convert_dtypes(),
        FRAME.reset_index().astype({"date": "str"}).astype({"date": "category"}),
        FRAME.assign(a=[decimal.Decimal(str(value)) for value in COLUMNS["a"]]),
    ],
)
def test_parquet(read, frame):
    assert_plain(read(frame.to_parquet(), "data.parquet"))


def test_parquet_periods_and_other_writers(read, tmp_path):
    pd.testing.assert_frame_equal(
        read(FRAME.to_period("M").to_parquet(), "a.pq"), FRAME.to_period("M")
    )
    pl.DataFrame({"day": list(DATES.date), **COLUMNS}).write_parquet(tmp_path / "b.parquet")
    assert_plain(cv.read_table(tmp_path / "b.parquet"))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("data.xlsx", {}, "cannot be opened as a workbook"),
        ("data.parquet", {}, "cannot be opened as Parquet"),
        ("data.csv", {"sheet": "a"}, "not a workbook"),
    ],
)
def test_a_file_of_another_kind(read, name, options, cause):
    with pytest.raises(cv.DataError, match=cause):
        read(PLAIN, name, **options)


def test_a_file_past_the_limit_is_not_opened(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(files.MOST_MEGABYTES * 10**6 + 1)
    with pytest.raises(cv.DataError, match=f"over {files.MOST_MEGABYTES} MB"):
        cv.read_table(tmp_path / "big.csv")


def test_a_command_takes_a_sheet(workbook, tmp_path):
    values = np.random.default_rng(0).standard_normal((30, 2)).round(3)
    pd.DataFrame(values, columns=["y", "x"]).to_csv(tmp_path / "data.csv", index=False)
    book = workbook(other=ROWS, wanted=[["y", "x"], *values.tolist()])

    def regress(*arguments):
        arguments = ["regress", *map(str, arguments), "y ~ x", "--seed", "1"]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    refused = regress(book, "--out", tmp_path / "out")
    assert (refused.exit_code, refused.stdout, "--sheet" in refused.stderr) == (1, "", True)
    assert not (tmp_path / "out").exists()
    chosen, clean = regress(book, "--sheet", "wanted"), regress(tmp_path / "data.csv")
    assert chosen.exit_code == 0
    assert chosen.stdout.replace("data.XLSX", "data.csv") == clean.stdout
