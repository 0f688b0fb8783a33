import zipfile
from datetime import datetime

import openpyxl
import pytest

from streamkde.files import Reader
from streamkde.records import Roles

TABLE = [["size", "when", "zip", "label"], [1.234, datetime(2024, 1, 31, 9), "01234", 1], [2]]
RECORDS = [
    {"size": 1.234, "when": "2024-01-31T09:00:00", "zip": "01234", "label": 1},
    {"size": 2, "when": None, "zip": None, "label": None},
]


@pytest.fixture
def read_book(tmp_path):
    def read_book(sheets, sheet=""):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            added = book.create_sheet(title)
            for row in rows:
                added.append(row)
        book.save(tmp_path / "book.xlsx")
        return list(Reader(f"{tmp_path}/book.xlsx{sheet}", Roles("label")).records())

    return read_book


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": TABLE},
        {"data": [["Sales"], [], *([None, *row] for row in TABLE), []]},
        {"notes": [["About", "these data"]], "data": TABLE},
    ],
)
def test_the_table_is_found(read_book, sheets):
    assert read_book(sheets) == RECORDS


def test_one_of_several_tables_has_to_be_named(read_book):
    sheets = {"May": TABLE[:2], "June": TABLE}
    with pytest.raises(ValueError, match=r"the sheets are 'May', 'June'; name one.*xlsx#May"):
        read_book(sheets)
    assert read_book(sheets, "#June") == RECORDS


def test_another_zip_archive_is_told_apart(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", "x,label\n1,a\n")
    with pytest.raises(ValueError, match="unpack it"):
        list(Reader(tmp_path / "data.zip"))
