import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamkde.records import Roles

CLEAN = "size,town,label\n1.5,Lyon,a\n,Łódź,b\n-2.25,,a\n"
RECORDS = [
    {"size": 1.5, "town": "Lyon", "label": "a"},
    {"size": None, "town": "Łódź", "label": "b"},
    {"size": -2.25, "town": None, "label": "a"},
]
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("a\n", "a\n,,\n , , \n"),
    "title": "Sales by label, 2024\n\n" + CLEAN,
    "title that is the target": "label,,\n" + CLEAN,
    "padded cells": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("Lyon", ' "Lyon"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("label", "label,"),
    "trailing separator in the rows": CLEAN.replace("a\n", "a,\n"),
    "n/a": CLEAN.replace("\n,", "\nN/A,").replace(",,", ",n/a,"),
    "dash": CLEAN.replace("\n,", "\n-,"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_result(read, blocks, name):
    assert read(SAVED_AS[name]) == RECORDS


@pytest.mark.parametrize("name", ["title", "decimal commas", "trailing separators", "tabs"])
def test_the_header_is_found_without_a_target(read, name):
    assert read(SAVED_AS[name], Roles()) == RECORDS


def test_the_target_may_be_in_another_letter_case(read):
    assert read("A title\n" + CLEAN, Roles("LABEL")) == RECORDS


def test_another_encoding_is_named_by_an_option(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == RECORDS
    with pytest.raises(ValueError, match=r"line 3 is not UTF-8 text.*--encoding"):
        read(CLEAN.encode("cp1250"))
    with pytest.raises(ValueError, match="not the name of an encoding"):
        read(CLEAN, encoding="latin-99")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,Lyon", "line 46 has 2 cells where the header on line 2 has 3"),
        ("1,5,Lyon,a", "line 46 has 4 cells"),
        ('1,Lyon,"a', "line 46: a quote is opened and never closed"),
        ("inf,Lyon,a", "line 46, column 'size': 'inf' is not a finite number"),
        ("town,size,label", "line 46 is a second header, with the columns in another order"),
    ],
)
def test_a_fault_names_its_line(read, blocks, row, message):
    before = 'Title\nsize,town,label\n1,"two\nlines",a\n\n' + "2,Lyon,b\n" * 40
    with pytest.raises(ValueError, match=message):
        read(f"{before}{row}\n3,Lyon,a\n")


def test_a_fault_past_the_limit_does_not_matter(read):
    assert read(CLEAN + "inf,Lyon,a\nshort\n", limit=3) == RECORDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "there are no rows"),
        ("size,label\n", "there are no rows"),
        ("a,a,label\n1,2,x\n", "line 1: 2 columns are named 'a'"),
        ("size,lable\n1,x\n", "no column is named 'label'; did you mean 'lable'"),
        ("size,town\n1,Lyon\n2,label\n3,Oslo\n", "the columns are 'size', 'town'"),
        ("Title\na;b;c\n1;2;x\n3;4;y\n", "the columns are 'a', 'b', 'c'"),
    ],
)
def test_a_file_without_a_usable_table_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_column_without_a_name_keeps_its_values(read):
    assert read("label,\na,0\n") == [{"label": "a", "column 2": 0}]


@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
def test_the_index_that_pandas_wrote_is_left_out(read, name):
    assert read(f"{name},x,label\n0,5,a\n") == [{"x": 5, "label": "a"}]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("header", ["town,label\n", '"town","label"\n'])
def test_the_headers_of_joined_files_are_passed_over(read, blocks, mark, header):
    assert read(f"{mark}{header}Lyon,a\n" * 20) == [{"town": "Lyon", "label": "a"}] * 20


@pytest.mark.parametrize("units", ["kg,,-", "[kg],name,", "float,str,class"])
def test_a_row_of_units_is_passed_over(read, units):
    rows = read(f"size,town,label\n{units}\n" + "1,Lyon,a\n2,Oslo,b\n" * 3)
    assert [row["size"] for row in rows] == [1, 2] * 3


def test_a_first_row_with_a_word_among_numbers_is_no_row_of_units(read):
    assert read("size,label\nunknown,-\n" + "1,+\n2,-\n" * 3)[0] == {
        "size": "unknown",
        "label": "-",
    }


@pytest.mark.parametrize("target", ["label", "a", None])
def test_a_file_without_a_header_is_told_to_add_one(read, target):
    with pytest.raises(ValueError, match=r"line 1 looks like data.*add a first line"):
        read("5.1,3.5,a\n4.9,3.0,b\n4.7,3.2,a\n", Roles(target))


@pytest.mark.parametrize("target", ["label", None])
def test_names_may_be_numbers(read, target):
    assert read("2023,2024,label\n5,3,a\n", Roles(target)) == [{"2023": 5, "2024": 3, "label": "a"}]


def test_limits_are_named(read, monkeypatch):
    with pytest.raises(ValueError, match="20,001 columns, past the limit of 16,384"):
        read("x," * 20_000 + "label\n" + "1," * 20_000 + "a\n")
    monkeypatch.setattr("streamkde.files.formats.lines.MAX_BLANK_LINES", 1000)
    with pytest.raises(ValueError, match="more blank lines than the limit"):
        read(CLEAN + "\n" * 2000)


def test_a_quote_inside_a_cell_is_text(read, blocks):
    rows = read("part,label\n" + '5" disk,a\n' * 21)
    assert rows == [{"part": '5" disk', "label": "a"}] * 21


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.text('ab,;"\n \t', max_size=12).map("<{}>".format), min_size=1, max_size=30))
def test_whatever_the_csv_module_writes_comes_back(read, blocks, texts):
    file = io.StringIO()
    csv.writer(file).writerows([("label", "text"), *(("a", text) for text in texts)])
    assert [record["text"] for record in read(file.getvalue())] == texts


def test_names_may_be_positions(read):
    assert read("0,1\n0,1\n1,1\n5,0\n", Roles("1"))[-1] == {"0": 5, "1": 0}
