import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamkde.records import Roles

CLEAN = "size,town,label\n1.5,Lyon,a\n,Łódź,b\n-2.25,,a\n"
RECORDS = [
    {"size": 1.5, "town": "Lyon", "label": "a"},
    {"town": "Łódź", "label": "b"},
    {"size": -2.25, "label": "a"},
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
        ("l.5,Lyon,a", "line 46, column 'size': 'l.5' is not a number"),
        ("size,town,label", "line 46, column 'size'"),
    ],
)
def test_a_fault_names_its_line(read, blocks, row, message):
    before = 'Title\nsize,town,label\n1,"two\nlines",a\n\n' + "2,Lyon,b\n" * 40
    with pytest.raises(ValueError, match=message):
        read(f"{before}{row}\n3,Lyon,a\n")


def test_a_fault_past_the_limit_does_not_matter(read):
    assert read(CLEAN + "oops,Lyon,a\nshort\n", limit=3) == RECORDS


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
    assert read(",label\n0,a\n") == [{"column 1": 0, "label": "a"}]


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
