import polars as pl
import pytest

from evifuse.io.tables.read import read_table
from evifuse.io.tables.table import TableError

CLEAN = "label,a.x,b\n01,1.5,2\nNA,,-4e1\nyes,3,0\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "|", " , "]),
        *(CLEAN.replace("\n", ending) for ending in ["\r\n", "\r", "\n\n", "\n  \n", "\n,,\n"]),
        *(CLEAN.replace(",,", f",{mark},") for mark in ["?", "NA", "NaN", "null"]),
        "\ufeff" + CLEAN,
        "\n,,\n" + CLEAN.rstrip(),
        CLEAN.replace("label,a.x,b", ' LABEL, "A.x",B '),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",0\n", ",0,\n"),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(read, text):
    table = read(text).without_empty_rows()
    assert table.text(table.find("label"), "label").to_list() == ["01", "NA", "yes"]
    readings = table.numbers([table.find("a.x"), table.find("b")])
    assert readings.rows() == [(1.5, 2), (None, -40), (3, 0)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3\n", "row 4: 1 cells, where the table has 2"),
        ("a,b\n1,2,3\n", "row 2: 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "row 3: .*quotation"),
        ("a,b,a\n1,2,3\n", "more than one column is named 'a'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not text"),
        ("a,b\n1,2\n\n3,x\n4,y\n", r"row 4, column 'b': 'x' is not .*first of 2"),
        ("a,b\n1,2\n1,hot\n", "row 3, column 'b': 'hot' is not a number"),
        ('a,b\n1,"1,234"\n', "row 2, column 'b'.*ambiguous"),
        ("a;b\n1.234;1,5\n", "row 2, column 'a': '1.234' is ambiguous"),
    ],
)
def test_bad_files_name_the_place_and_the_cause(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content).numbers(["a", "b"])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2,0\n3,4,1\n", 2),
        (",NA,cat\n1,2,cat\n3,4,dog\n", 3),
        ("1,?,cat\n3,4,dog\n5,6,cat\n", 3),
        ("2020-01-01T10:00,1,0\n2020-01-01T11:00,2,1\n", 2),
        ("400,410,label\n3,4,dog\n5,6,cat\n", 2),
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(read, text, rows):
    assert read(text).cells.height == rows


def test_a_name_comes_before_a_position(read):
    table = read("x,1,T,t,^.*$\n1,2,3,4,5\n")
    assert [table.find(column) for column in ["1", "3", "t", " X"]] == ["1", "T", "t", "x"]
    assert table.numbers([table.find("^.*$")]).rows() == [(5,)]
    with pytest.raises(TableError, match="no column '6'"):
        table.find("6")


def test_agrees_with_polars_on_a_real_table(shared):
    path = shared / "data" / "breast_cancer_wisconsin.csv"
    expected = pl.read_csv(path).drop("label").cast(pl.Float64)
    assert read_table(path).numbers(expected.columns).equals(expected)
